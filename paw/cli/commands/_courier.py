"""Delivers queued prompts in a session that has no broker, and ends when none is left to deliver."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

from paw.delivery import loop
from paw.state.project import Project
from paw.system.files import Busy


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> None:
    project = Project.find()
    # A courier that is on its way out may have missed the newest message, so wait a moment for its place.
    with suppress(Busy), project.lock("courier", timeout=3):
        loop.stand_in(project)
