"""Gives an agent a name to go by. Its branch, worktree and id stay."""

from argparse import ArgumentParser, Namespace

from paw.cli import context, options, terminal
from paw.ops import naming


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser)
    parser.add_argument("name", metavar="NAME", help="letters, digits, and . _ - after the first")
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    agent = naming.rename(project, caller, args.agent, args.name)
    terminal.answer(args, {"branch": agent.branch, "name": agent.name}, f"{agent.branch} now goes by {agent.name}.")
