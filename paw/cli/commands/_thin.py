"""Deletes, in the background, the files of removed worktrees that are held elsewhere."""

from argparse import ArgumentParser, Namespace

from paw.checkpoints import saved
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> None:
    saved.thin_all(Project.find())
