"""Shows everything that an agent has changed since its base, uncommitted work and new files included."""

import os
from argparse import ArgumentParser, Namespace

from paw.cli import context, options, terminal
from paw.ops import agents, changes


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    parser.add_argument("--stat", action="store_true", help="only the files, and how much each changed")
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    agent = agents.find(project, caller, args.agent)
    if args.json:
        terminal.emit(changes.summary(project, caller, agent, patch=not args.stat))
        return
    colour = terminal.interactive() and not os.getenv("NO_COLOR")
    text = changes.diff(project, caller, agent, args.stat, colour)
    if text:
        terminal.page(text.encode())
    else:
        terminal.progress(f"{agent.branch} has changed nothing since {agent.base}.")
