"""Shows every agent, those that need you first, and steers them. Press ? in it for the keys."""

import time
from argparse import ArgumentParser, Namespace

from paw.cli import context, terminal
from paw.errors import PawError
from paw.ops import dashboard

YIELD_SECONDS = 3


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> None:
    project, caller = context.find()
    project.require_session()
    if not terminal.interactive():
        raise PawError("the dashboard needs a person at a terminal; `git paw list` prints the same rows")
    steering = dashboard.enter(project, caller)
    # Loading blessed and asking git would take a core from the launch that opened this pane.
    deadline = time.monotonic() + YIELD_SECONDS
    while project.holder() and time.monotonic() < deadline:
        print("git-paw dashboard", end="\r", flush=True)
        time.sleep(0.15)
    from paw.dashboard import app

    app.run(project, steering)
