"""Launches an agent's CLI again, in its own conversation. A queued agent starts; one that was cut off goes on."""

from argparse import ArgumentParser, Namespace

from paw.cli import context, launching, targets, terminal
from paw.errors import UsageError
from paw.ops import lifecycle
from paw.state.model import SUPERVISOR


def configure(parser: ArgumentParser) -> None:
    targets.add_options(parser)
    parser.add_argument("--background", action="store_true", help="do not attach")


def run(args: Namespace) -> None:
    project, caller = context.find()
    if not args.agent and not args.children and caller.member == SUPERVISOR:
        raise UsageError("name the agent to restart; `git paw start` recovers a whole session")
    restarted = lifecycle.restart(project, caller, targets.chosen(project, caller, args, lifecycle.restart))
    terminal.warn_all(restarted.warnings)
    names = [agent.branch for agent in restarted.agents]
    lines = [f"Restarted {', '.join(names) or 'no agent'}."]
    for told in restarted.continued:
        lines.append(f"{told.branch} had been cut off, and is told to continue: {told.summary}")
    terminal.answer(args, {"restarted": names}, "\n".join(lines))
    launching.go_to(project, caller, args, restarted.agents)
