"""Run by git-paw's tmux keys."""

from argparse import ArgumentParser, Namespace

from paw.cli import context
from paw.ops import panes


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("repository")
    parser.add_argument("target", choices=("dashboard", "next"))
    parser.add_argument("client")


def run(args: Namespace) -> None:
    project, caller = context.find(args.repository)
    go = panes.to_dashboard if args.target == "dashboard" else panes.to_next_in_need
    go(project, caller, args.client)
