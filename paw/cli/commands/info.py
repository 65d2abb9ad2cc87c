"""Shows all that is known about an agent; inside a worktree, about that worktree's."""

from argparse import ArgumentParser, Namespace

from paw.cli import context, options, terminal
from paw.ops import agents, listing


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    agent = agents.find(project, caller, args.agent)
    details = listing.details(project, caller, agent)
    terminal.answer(args, details.document, "\n".join(details.lines))
    if details.reply.unread and not args.json:
        agents.mark_read(project, caller, agent, details.reply.text)
