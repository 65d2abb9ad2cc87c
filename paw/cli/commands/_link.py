"""Keeps the connection to one host."""

from argparse import ArgumentParser, Namespace

from paw.relay import hub
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("host")


def run(args: Namespace) -> None:
    hub.serve(Project.find(), args.host)
