"""Closes agents' panes and removes their worktrees.

Whatever only a worktree had is kept, and so is an unmerged branch; `git paw undo BRANCH` brings it all back.
With --landed, the checkpoints of merged work go too, unless they hold the only copy of something.
"""

from argparse import ArgumentParser, Namespace

from paw.cli import context, removal_output, targets, terminal
from paw.errors import PawError, UsageError
from paw.ops import lifecycle
from paw.state.model import SUPERVISOR


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("agents", metavar="AGENT", nargs="*", help="branches, ids or names")
    parser.add_argument("--landed", action="store_true", help="every agent whose work is merged, here or on a remote")
    targets.add_children_option(parser)
    parser.add_argument("--keep-worktree", action="store_true", help="leave the worktree and the branch on disk")
    parser.add_argument("-f", "--force", action="store_true", help="remove it despite uncommitted changes")


def run(args: Namespace) -> int:
    if not (args.agents or args.children or args.landed):
        raise UsageError("name the agent to remove, or use --landed")
    project, caller = context.find()
    if SUPERVISOR in args.agents and all(agent.branch != SUPERVISOR for agent in project.agents.all()):
        raise PawError("the supervisor is not an agent; `git paw stop` ends the whole session")
    agents = []
    for name in args.agents:
        agents += targets.family(project, caller, name, args.children, lifecycle.remove)
    if args.children and not args.agents:
        agents += targets.family(project, caller, None, args.children, lifecycle.remove)
    if args.landed:
        from paw.ops import land  # only this flag needs all the code of landing

        landed = land.landed(project, caller, progress=terminal.progress)
        report = lifecycle.remove(project, caller, [*agents, *landed], args.force, args.keep_worktree)
        report = land.clear_away(project, caller, report, landed)
    else:
        report = lifecycle.remove(project, caller, agents, args.force, args.keep_worktree)
    gone = [removed.agent for removed in report.removed]
    removal_output.say(args, report, f"Removed {', '.join(agent.label for agent in gone) or 'no agent'}.")
    return 1 if report.starred and not gone else 0
