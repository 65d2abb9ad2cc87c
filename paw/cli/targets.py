"""The agents that a command is to act on."""

from argparse import ArgumentParser, Namespace
from typing import Any

from paw.cli import options
from paw.ops import agents
from paw.ops.operation import Operation
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project


def add_options(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    add_children_option(parser)


def add_children_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--children", action="store_true", help="also the agents that it added; with no AGENT, only this one's"
    )
    options.add_json(parser)


def chosen(project: Project, caller: Caller, args: Namespace, wanted: Operation[..., Any]) -> list[Agent]:
    """List the agents that AGENT and --children stand for, in a call of this operation."""
    return family(project, caller, args.agent, args.children, wanted)


def family(
    project: Project, caller: Caller, name: str | None, with_children: bool, wanted: Operation[..., Any]
) -> list[Agent]:
    """List an agent, and its descendants if they are asked for. With no name, list only the caller's descendants."""
    agent = wanted.find(project, caller, name)
    if not with_children:
        return [agent]
    children = agents.children(project, caller, agent)
    return [agent, *children] if name else children
