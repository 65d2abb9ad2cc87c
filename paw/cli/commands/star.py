"""Protects an agent from `remove` and `purge`."""

from argparse import ArgumentParser, Namespace

from paw.cli import options, terminal
from paw.state import caller
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    options.add_json(parser)


def run(args: Namespace, starred: bool = True) -> None:
    project = Project.find()
    agent = project.agent(args.agent)
    caller.require_authority(project, [agent], "star")
    project.agents.update(agent.id, starred=starred)
    text = f"{'Starred' if starred else 'Unstarred'} {agent.label}."
    terminal.answer(args, {"branch": agent.branch, "starred": starred}, text)
