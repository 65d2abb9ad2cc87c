"""Keeps one attempt, and removes its rivals with their branches.

Each rival is checkpointed first, uncommitted work included; `git paw undo BRANCH` brings it back.
Nothing lands until `git paw land`.
"""

from argparse import ArgumentParser, Namespace

from paw.cli import context, options, removal_output, terminal
from paw.ops import attempts


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    agent, report = attempts.pick(project, caller, args.agent, progress=terminal.progress)
    headline = f"Picked {agent.branch} for {agent.group}."
    if not agent.work.landed:
        headline += " To land it: git paw land" if agent.work.done_tip else " Once it is done: git paw land"
    removal_output.say(args, report, headline, picked=agent.branch, group=agent.group)
    if report.starred and not report.removed and not args.json:
        terminal.say(headline)
