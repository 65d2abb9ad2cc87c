"""The agents that a command is to act on."""

from argparse import ArgumentParser, Namespace

from paw.cli import options
from paw.state import caller
from paw.state.model import Agent
from paw.state.project import Project


def add_options(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    parser.add_argument(
        "--children", action="store_true", help="also the agents that it added; with no AGENT, only this one's"
    )
    options.add_json(parser)


def chosen(project: Project, args: Namespace, action: str) -> list[Agent]:
    agent = (not args.agent and caller.worker(project)) or project.agent(args.agent)
    children = caller.descendants(project, agent.id) if args.children else []
    agents = children if args.children and not args.agent else [agent, *children]
    caller.require_authority(project, agents, action)
    return agents


def require_whole_session(project: Project, action: str) -> None:
    if caller.worker(project):
        caller.require_owner(project, f"{action} the whole session")
