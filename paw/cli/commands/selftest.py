"""Starts, grows, shrinks and stops a session with its own repository, HOME, tmux server and port."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

from paw.cli import terminal
from paw.doctor import selftest
from paw.errors import PawError
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> None:
    root = None
    with suppress(PawError):
        root = Project.find().root
    passed = selftest.run(root, terminal.progress)
    text = "selftest passed" if passed else "selftest skipped: tmux not available"
    terminal.answer(args, {"selftest": "passed" if passed else "skipped"}, text)
