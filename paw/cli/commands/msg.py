"""Sends and reads messages: on topics, which readers pull, and to agents, which are told."""

from argparse import ArgumentParser

from paw.broker.sharing.messages import msg_verbs
from paw.cli import held_comments, options, sharing


def configure(parser: ArgumentParser) -> None:
    verb = options.verbs(parser)
    made = msg_verbs(sharing.adapted(verb))
    for name in ("sub", "inbox"):
        made[name].add_argument("-F", "--follow", action="store_true", help="keep showing new messages")
    held_comments.configure(verb("jail", None, "Review the PR comments that were held back from agents"))
