"""What `remove` and `purge` say about the work that they saved and the branches that they kept."""

import shlex
from argparse import Namespace

from paw.cli import terminal
from paw.session.removed import Removed, Report
from paw.system.text import byte_size, counted, listed


def say(args: Namespace, report: Report, headline: str, **more: object) -> None:
    """Report a removal. `more` has further fields for the JSON."""
    for warning in report.warnings:
        terminal.warn(warning)
    if args.json:
        starred = [agent.branch for agent in report.starred]
        terminal.emit({**more, "removed": [_described(one) for one in report.removed], "starred": starred})
        return
    for removed in report.removed:
        _say_one(removed)
    for agent in report.starred:
        terminal.say(f"Left {agent.branch} alone: it is starred (`git paw unstar {shlex.quote(agent.label)}`).")
    if report.removed or not report.starred:
        terminal.say(headline)


def _say_one(removed: Removed) -> None:
    agent = removed.agent
    name = shlex.quote(agent.branch)
    verdict = removed.branch
    kept = removed.kept
    if removed.stays:
        terminal.say(f"The worktree of {agent.branch} stays at {agent.place}: {removed.stays}")
    if verdict and verdict.delete:
        terminal.say(f"Deleted branch {verdict.branch} (was {verdict.tip[:7]})")
    elif verdict:
        terminal.say(f"Kept branch {verdict.branch} at {verdict.tip[:7]} ({verdict.detail})")
        terminal.say(f"  resume it with: git worktree add {shlex.quote(verdict.path)} {name}")
        terminal.say(f"  discard it with: git branch {'-d' if verdict.in_head else '-D'} {name}")
    if removed.unsaved:
        count = counted(len(removed.unsaved), "uncommitted change")
        terminal.say(f"Saved {count} of {agent.branch} in checkpoint {removed.checkpoint}: {listed(removed.unsaved)}")
    if removed.off_branch:
        terminal.say(f"Saved commit {removed.off_branch[:7]}, which was checked out instead of {agent.branch}")
    if kept.names or kept.git_state:
        what = listed([*kept.git_state, *kept.names], 5)
        where = f" on {agent.host}" if agent.host else ""
        terminal.say(f"Kept {byte_size(kept.bytes)}{where} that only the worktree of {agent.branch} had: {what}")
    if removed.unsaved or removed.off_branch or kept.names or kept.git_state:
        terminal.say(f"  `git paw undo {name}` brings it all back; `git paw forget {name}` deletes it")
    elif removed.checkpoint and verdict and (removed.discarded or not verdict.delete):
        terminal.say(f"  bring it all back with: git paw undo {name}")


def _described(removed: Removed) -> dict[str, object]:
    verdict = removed.branch
    kept = removed.kept
    return {
        "branch": removed.agent.branch,
        "tip": verdict and verdict.tip,
        "branch_deleted": bool(verdict and verdict.delete),
        "detail": verdict and verdict.detail,
        "checkpoint": removed.checkpoint,
        "unsaved": removed.unsaved,
        "moved_aside": [f"{kept.folder}/{name.rstrip('/')}" for name in kept.names],
        "kept": [*kept.git_state, *kept.names],
        "kept_bytes": kept.bytes,
        "worktree_stays": bool(removed.stays),
    }
