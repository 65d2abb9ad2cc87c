"""Replaces the broker and scripts of a session that an older git-paw started."""

from argparse import ArgumentParser, Namespace

from paw.session import upgrading
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> None:
    upgrading.replace_older(Project.find(upgrading=True))
