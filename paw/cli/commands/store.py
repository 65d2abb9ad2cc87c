"""Keeps text documents that agents share, and that outlive the session."""

from argparse import SUPPRESS, ArgumentParser

from paw.broker.sharing.documents import store_verbs
from paw.cli import options, sharing


def configure(parser: ArgumentParser) -> None:
    # These may also stand before the verb. They have names of their own, or the verb's defaults would replace them.
    parser.add_argument("--shared", dest="shared_first", action="store_true", help=SUPPRESS)
    parser.add_argument("--repo", dest="repo_first", metavar="DIR", help=SUPPRESS)
    made = store_verbs(sharing.adapted(options.verbs(parser)))
    for verb in made.values():
        verb.add_argument("--repo", metavar="DIR", help="use the store of this repository")
    made["list"].add_argument("-a", "--all", action="store_true", help="every repository's, and the shared one")
