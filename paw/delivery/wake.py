"""Sees to it that queued mail has someone to deliver it. A running broker costs the caller next to nothing."""

from paw.panes import live
from paw.state.project import Project


def ensure(project: Project) -> None:
    if project.session and not live.broker_pid(project):
        from paw.delivery import services

        services.ensure_delivery(project, live.look(project))
