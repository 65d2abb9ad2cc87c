"""Closes one agent's pane and removes its worktree.

Whatever only that worktree had is kept, and so is an unmerged branch; `git paw undo BRANCH` brings it all back.
"""

from argparse import ArgumentParser, Namespace

from paw.cli import context, removal_output, targets
from paw.errors import PawError, UsageError
from paw.ops import lifecycle
from paw.state.model import SUPERVISOR


def configure(parser: ArgumentParser) -> None:
    targets.add_options(parser)
    parser.add_argument("--keep-worktree", action="store_true", help="leave the worktree and the branch on disk")
    parser.add_argument("-f", "--force", action="store_true", help="remove it despite uncommitted changes")


def run(args: Namespace) -> int:
    if not args.agent and not args.children:
        raise UsageError("name the agent to remove")
    project, caller = context.find()
    if args.agent == SUPERVISOR and all(agent.branch != SUPERVISOR for agent in project.agents.all()):
        raise PawError("the supervisor is not an agent; `git paw stop` ends the whole session")
    agents = targets.chosen(project, caller, args)
    report = lifecycle.remove(project, caller, agents, args.force, args.keep_worktree)
    gone = [removed.agent for removed in report.removed]
    removal_output.say(args, report, f"Removed {', '.join(agent.label for agent in gone) or 'no agent'}.")
    return 1 if report.starred and not gone else 0
