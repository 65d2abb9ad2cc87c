"""Shows everything that an agent has changed since its base, uncommitted work and new files included."""

import os
from argparse import ArgumentParser, Namespace

from paw.cli import absent_hosts, context, file_names, options, terminal
from paw.ops import agents, changes


def configure(parser: ArgumentParser) -> None:
    parser.set_defaults(intermixed=True)
    options.add_agent(parser, optional=True)
    parser.add_argument("paths", metavar="PATH", nargs="*", help="only these files and folders; put -- before them")
    parser.add_argument("--since-review", action="store_true", help="only its own changes since your last review")
    parser.add_argument("--stat", action="store_true", help="only the files, and how much each changed")
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    agent = agents.find(project, caller, args.agent)
    absent_hosts.warn(project, [agent], "this is the last of its work that arrived")
    paths = [file_names.from_top(project, agent, name) for name in args.paths]
    if args.json:
        terminal.emit(changes.summary(project, caller, agent, not args.stat, args.since_review, paths))
        return
    colour = terminal.interactive() and not os.getenv("NO_COLOR")
    text = changes.diff(project, caller, agent, args.stat, colour, args.since_review, paths)
    if text:
        terminal.page(text.encode())
        return
    where = " there" if paths else ""
    since = "your last review" if args.since_review else agent.base
    terminal.progress(f"{agent.branch} has changed nothing{where} since {since}.")
