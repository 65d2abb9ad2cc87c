"""Hosts the broker, in the window that `start` opens for it."""

from argparse import ArgumentParser, Namespace

from paw.broker import process
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> None:
    process.serve(Project.find())
