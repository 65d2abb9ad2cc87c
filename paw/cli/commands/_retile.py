"""Run by tmux when a client arrives in the session, leaves it or changes size."""

from argparse import ArgumentParser, Namespace

from paw.panes import layout
from paw.system.tmux import Tmux


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("socket")
    parser.add_argument("session")


def run(args: Namespace) -> None:
    layout.retile(Tmux(args.socket), args.session, only_if_resized=True)
