"""Brings a running session over to this version of git-paw. The agents' CLIs go on undisturbed."""

import paw
from paw.delivery import services
from paw.panes import live, windows
from paw.progress import quietly
from paw.session import launch, machine
from paw.state import upgrade
from paw.state.project import Project


def replace_older(project: Project) -> None:
    """Replace the broker, the dashboard and the scripts that lead hooks and helpers to git-paw."""
    with project.lock(upgrade.LOCK), project.lock():
        if not upgrade.is_due(project.session) or machine.elsewhere(project):
            return
        # First, or the new broker would find its own session due.
        project.update_session(version=paw.__version__)
        here = live.look(project)
        if here.home:
            if any(view.agent.host for view in here.views):  # these have no panes here to keep the session open
                windows.Opener(project, here).hold_open()
            services.close_broker(project, here)
            services.close(here, live.DASHBOARD)
            if live.look(project).home:
                launch.converge(project, [], quietly)
