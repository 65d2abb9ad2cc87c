"""Hosts the broker, in the window that `start` opens for it."""

from argparse import ArgumentParser, Namespace

from paw.broker import host
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> None:
    host.serve(Project.find())
