"""Launches an agent's CLI again, in its own conversation. A queued agent stops waiting and starts."""

from argparse import ArgumentParser, Namespace

from paw.cli import targets, terminal
from paw.errors import UsageError
from paw.session import launch
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    targets.add_options(parser)
    parser.add_argument("--background", action="store_true", help="do not attach, which is also the default")


def run(args: Namespace) -> None:
    project = Project.find()
    if not (args.agent or args.children or project.agent_here()):
        raise UsageError("name the agent to restart; `git paw start` recovers a whole session")
    outcome = launch.restart(project, targets.chosen(project, args, "restart"))
    for warning in outcome.warnings:
        terminal.warn(warning)
    names = [agent.branch for agent in outcome.agents]
    terminal.answer(args, {"restarted": names}, f"Restarted {', '.join(names) or 'no agent'}.")
