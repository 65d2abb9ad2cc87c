"""Shows everything that an agent has changed since its base, uncommitted work and new files included."""

import os
from argparse import ArgumentParser, Namespace

from paw.cli import options, terminal
from paw.radar import changes
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    parser.add_argument("--stat", action="store_true", help="only the files, and how much each changed")
    options.add_json(parser)


def run(args: Namespace) -> None:
    project = Project.find()
    agent = project.agent(args.agent)
    if args.json:
        terminal.emit(changes.summary(project, agent, patch=not args.stat))
    elif text := changes.diff(project, agent, args.stat, terminal.interactive() and not os.getenv("NO_COLOR")):
        terminal.page(text.encode())
    else:
        terminal.progress(f"{agent.branch} has changed nothing since {agent.base}.")
