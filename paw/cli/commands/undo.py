"""Restores an agent's branch and worktree from a checkpoint, even after remove or purge.

What is there now is checkpointed first, so an undo can itself be undone.
"""

import shlex
import time
from argparse import ArgumentParser, Namespace

from paw.cli import absent_hosts, context, options, terminal
from paw.errors import UsageError
from paw.ops import checkpoints
from paw.session import undo
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system.text import age, counted, listed


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--list", action="store_true", help="list the checkpoints, newest first")
    how.add_argument("--to", metavar="ID", help="the checkpoint (default: the newest that differs)")
    how.add_argument("--land", action="store_true", help="take back the last landing")
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    if args.list:
        _list(project, caller, args)
    elif args.land:
        from paw.cli import land_output

        land_output.undo_landing(project, caller, args)
    else:
        _restore(project, caller, args)


def _restore(project: Project, caller: Caller, args: Namespace) -> None:
    if not args.agent:
        branches = dict.fromkeys(one.branch for one in checkpoints.listed(project, caller))
        names = listed(list(branches)) or "none"
        raise UsageError(f"name the branch to restore, as in `git paw undo BRANCH`; those with checkpoints: {names}")
    restored = checkpoints.restore(project, caller, args.agent, args.to)
    terminal.warn_all(restored.warnings)
    document = {"restored": restored.checkpoint, "replaced": restored.before, "dropped_commits": restored.dropped}
    terminal.answer(args, document, _described(restored))


def _described(restored: undo.Restored) -> str:
    checkpoint = restored.checkpoint
    name = shlex.quote(checkpoint.branch)
    origin = f"checkpoint {checkpoint.id} ({checkpoint.reason})"
    place = f"{restored.host}:{checkpoint.path}" if restored.host else checkpoint.path
    lines = [f"Restored {checkpoint.branch} in {place} from {origin}."]
    if restored.dropped:
        count = counted(len(restored.dropped), "commit")
        lines.append(f"That took {count} off the branch: {listed(restored.dropped, 3)}")
    if restored.before:
        lines.append(f"To take this back: git paw undo {name} --to {restored.before.id}")
    if checkpoint.on is None:  # format 1 kept these, but not the operation that they belong to
        for commit in checkpoint.autostashes:
            lines.append(f"To get back the edits that git had stashed: git stash apply {commit}")
    if not restored.in_session:
        lines.append(f"To put an agent on it: git paw add {name}")
    return "\n".join(lines)


def _list(project: Project, caller: Caller, args: Namespace) -> None:
    found = checkpoints.listed(project, caller, args.agent)
    absent_hosts.warn(project, project.agents.all(), "the checkpoints there are left out")
    if args.json or not found:
        terminal.answer(args, {"checkpoints": found}, "No checkpoints.")
        return
    rows = []
    for one in found:
        when = f"{age(time.time() - one.at)} ago"
        rows.append((one.id, one.branch, when, one.reason, one.head[:7], one.files))
    terminal.table(("ID", "BRANCH", "WHEN", "REASON", "COMMIT", "UNCOMMITTED"), rows)
