"""Shows all that is known about an agent; inside a worktree, about that worktree's."""

from argparse import ArgumentParser, Namespace

from paw.cli import context, options, terminal
from paw.mail import board
from paw.ops import agents
from paw.status import listing, wording


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    agent = agents.find(project, caller, args.agent)
    _, found = listing.survey(project, lambda other: other.id == agent.id)
    [status] = listing.with_tokens(found, listing.tokens(project))
    task = project.tasks.get(agent.id)
    document = status.as_full_json() | {
        "repo": project.name,
        "repo_path": str(project.root),
        "prompt": task and task.prompt,
        "spec_id": agent.spec_id,
        "children": [other.id for other in project.agents.all() if other.parent == agent.id],
        "collisions": [one for one in board.collisions(project).all() if agent.branch in one.branches],
    }
    terminal.answer(args, document, "\n".join(wording.described(project, status)))
    if status.reply.unread and not args.json:
        agents.mark_read(project, caller, agent, status.reply.text)
