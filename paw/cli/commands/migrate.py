"""Hands an agent's conversation to another CLI.

The agent keeps its branch, worktree and uncommitted work. The new CLI reads a written record of the
conversation. If it does not start, the old one is put back.
"""

from argparse import ArgumentParser, Namespace
from functools import partial

from paw.cli import context, launching, options, terminal
from paw.ops import lifecycle


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser)
    parser.add_argument("--cli", metavar="CLI", required=True, help="the CLI that takes over")
    parser.add_argument("-m", "--model", help="the model to ask it for (default: its own choice)")
    launching.add_background(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    progress = partial(launching.progress, args)
    old, new = lifecycle.migrate(project, caller, args.agent, args.cli, args.model, progress)
    state = new.activity.state
    text = f"{new.label} has moved from {old.cli} to {new.cli}."
    if state == "waiting":
        text += f" It is waiting for you: git paw attach {new.argument}"
    document = {"branch": new.branch, "from": old.cli, "cli": new.cli, "model": new.model, "state": state}
    terminal.answer(args, document, text)
    launching.go_to(project, caller, args, [new])
