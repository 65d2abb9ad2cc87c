"""Sends a notification through the back end that `[notifications]` names."""

from argparse import ArgumentParser, Namespace

from paw.cli import options, terminal
from paw.state import caller
from paw.state.project import Project
from paw.status import notify


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("text", metavar="MESSAGE", nargs="*", help="what to say; - is stdin")
    parser.add_argument("--title", default="git-paw", help="the heading (default: git-paw)")
    parser.add_argument(
        "--priority",
        choices=("low", "normal", "high"),
        default="normal",
        help="high also passes quiet hours and the hourly limit",
    )
    options.add_json(parser)


def run(args: Namespace) -> int:
    project = Project.find()
    caller.require_owner(project, "send notifications")
    message = options.text_from(" ".join(args.text) if args.text else None, None, "message")
    outcome = notify.send(project, message, args.title, args.priority)
    text = f"Sent through {outcome.backend}." if outcome.sent else f"Not sent: {outcome.reason}."
    terminal.answer(args, outcome, text)
    return int(outcome.reason == notify.UNSEEN)
