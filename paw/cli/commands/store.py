"""Keeps text documents that agents share, and that outlive the session."""

from argparse import ArgumentParser

from paw.broker.sharing.documents import store_verbs
from paw.cli import options, sharing


def configure(parser: ArgumentParser) -> None:
    made = store_verbs(sharing.adapted(options.verbs(parser)))
    for verb in made.values():
        verb.add_argument("--repo", metavar="DIR", help="use the store of this repository")
    made["list"].add_argument("-a", "--all", action="store_true", help="every repository's, and the shared one")
