"""Launches an agent's CLI again, in its own conversation. A queued agent starts; one that was cut off goes on."""

from argparse import ArgumentParser, Namespace

from paw.cli import targets, terminal
from paw.errors import UsageError
from paw.session import continuing, starting
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    targets.add_options(parser)
    parser.add_argument("--background", action="store_true", help="do not attach, which is also the default")


def run(args: Namespace) -> None:
    project = Project.find()
    if not (args.agent or args.children or project.agent_here()):
        raise UsageError("name the agent to restart; `git paw start` recovers a whole session")
    outcome = starting.restart(project, targets.chosen(project, args, "restart"))
    for warning in outcome.warnings:
        terminal.warn(warning)
    cut_off = [agent for agent in outcome.agents if agent.activity.interrupted]
    continued = continuing.go_on(project, cut_off) if cut_off else []
    names = [agent.branch for agent in outcome.agents]
    lines = [f"Restarted {', '.join(names) or 'no agent'}."]
    lines += [f"{told.branch} had been cut off, and is told to continue: {told.summary}" for told in continued]
    terminal.answer(args, {"restarted": names}, "\n".join(lines))
