"""Shows every agent, those that need you first, and steers them. Press ? in it for the keys."""

import time
from argparse import ArgumentParser, Namespace

from paw.cli import configured, context, terminal
from paw.errors import PawError
from paw.ops import dashboard
from paw.state.project import Project

YIELD_SECONDS = 3


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--all-repos", action="store_true", help="every repository that has a session")


def run(args: Namespace) -> None:
    if args.all_repos:
        project, caller = context.find_if_any()
        _require_person()
        dashboard.enter_everywhere(project, caller)
        from paw.dashboard import app

        app.run(None, configured.layers().settings.dashboard)
        return

    project, caller = context.find()
    project.require_session()
    _require_person()
    steering = dashboard.enter(project, caller)
    _await_launch(project)
    from paw.dashboard import app, picture

    app.run(picture.Repository(project, steering), project.config.dashboard)


def _require_person() -> None:
    if not terminal.interactive():
        raise PawError("the dashboard needs a person at a terminal; `git paw list` prints the same rows")


def _await_launch(project: Project) -> None:
    """Wait a moment: loading blessed and asking git would take a core from the launch that opened this pane."""
    deadline = time.monotonic() + YIELD_SECONDS
    while project.holder() and time.monotonic() < deadline:
        print("git-paw dashboard", end="\r", flush=True)
        time.sleep(0.15)
