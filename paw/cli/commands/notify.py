"""Sends a notification through the back end that `[notifications]` names."""

from argparse import ArgumentParser, Namespace

from paw.cli import context, options, terminal
from paw.ops import notify
from paw.status.notify import UNSEEN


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
    project, caller = context.find()
    notify.send.check(project, caller)
    message = options.text_from(" ".join(args.text) if args.text else None, None, "message")
    outcome = notify.send(project, caller, message, args.title, args.priority)
    text = f"Sent through {outcome.backend}." if outcome.sent else f"Not sent: {outcome.reason}."
    terminal.answer(args, outcome, text)
    return int(outcome.reason == UNSEEN)
