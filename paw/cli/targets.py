"""The agents that a command is to act on."""

from argparse import ArgumentParser, Namespace

from paw.cli import options, terminal
from paw.state import caller
from paw.state.model import Agent
from paw.state.project import Project, Relocated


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


def project_anywhere(take_over: bool = False) -> Project:
    """The caller's project, whose session is taken along first if the repository has been renamed."""
    try:
        return Project.find()
    except Relocated as moved:
        from paw.session import relocation

        require_whole_session(moved.project, "relink")
        terminal.progress(f"Relinking the session, which was at {moved.old.root}…")
        return relocation.follow(moved, take_over)


def require_whole_session(project: Project, action: str) -> None:
    if caller.worker(project):
        caller.require_owner(project, f"{action} the whole session")
