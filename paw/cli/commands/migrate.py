"""Hands an agent's conversation to another CLI.

The agent keeps its branch, worktree and uncommitted work. The new CLI reads a written record of the
conversation. If it does not start, the old one is put back.
"""

from argparse import ArgumentParser, Namespace
from functools import partial

from paw.cli import launching, options, terminal
from paw.session import migrate
from paw.state import caller
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser)
    parser.add_argument("--cli", metavar="CLI", required=True, help="the CLI that takes over")
    parser.add_argument("-m", "--model", help="the model to ask it for (default: its own choice)")
    parser.add_argument("--background", action="store_true", help="do not attach, which is also the default")
    options.add_json(parser)


def run(args: Namespace) -> None:
    project = Project.find()
    old = project.agent(args.agent)
    caller.require_authority(project, [old], "migrate")
    new = migrate.migrate(project, old, args.cli, args.model, partial(launching.progress, args))
    text = f"{new.label} has moved from {old.cli} to {new.cli}."
    if new.activity.state == "waiting":
        text += f" It is waiting for you: git paw attach {new.id}"
    document = {"branch": new.branch, "from": old.cli, "cli": new.cli, "model": new.model, "state": new.activity.state}
    terminal.answer(args, document, text)
