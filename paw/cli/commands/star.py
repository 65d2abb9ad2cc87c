"""Protects an agent from `remove` and `purge`."""

from argparse import ArgumentParser, Namespace

from paw.cli import context, options, terminal
from paw.ops import agents


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    options.add_json(parser)


def run(args: Namespace, starred: bool = True) -> None:
    project, caller = context.find()
    agent = agents.star(project, caller, args.agent, starred)
    verb = "Starred" if starred else "Unstarred"
    terminal.answer(args, {"branch": agent.branch, "starred": starred}, f"{verb} {agent.label}.")
