"""What a removal did with each agent, for the command that asked for it to tell."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from paw.branches.merged import Verdict
from paw.checkpoints.shelving import Kept
from paw.errors import PawError
from paw.state.model import Agent
from paw.system.text import byte_size, listed


class Removed(NamedTuple):
    agent: Agent
    checkpoint: str | None = None
    unsaved: Sequence[str] = ()  # uncommitted files, now in the checkpoint
    kept: Kept = Kept()
    off_branch: str | None = None  # the commit that the worktree was on, if that was not its branch's
    branch: Verdict | None = None
    stays: str | None = None  # why its worktree was left where it is
    discarded: bool = False  # its branch was not merged, and only the checkpoint is to keep it


class Report(NamedTuple):
    removed: list[Removed]
    starred: Sequence[Agent] = ()  # left alone
    warnings: Sequence[str] = ()
    failures: Sequence[str] = ()  # why some agents are still there


def together(reports: Sequence[Report]) -> Report:
    """Join several reports into one."""
    return Report(
        removed=[removed for report in reports for removed in report.removed],
        starred=[agent for report in reports for agent in report.starred],
        warnings=[warning for report in reports for warning in report.warnings],
    )


def kept_notes(report: Report) -> list[str]:
    """Say in a line each what was kept, for a command that removes agents as a side effect."""
    notes = []
    for removed in report.removed:
        agent = removed.agent
        kept = removed.kept
        if removed.stays:
            notes.append(f"the worktree of {agent.branch} stays at {agent.place}: {removed.stays}")
        elif kept.names or kept.git_state:
            what = listed([*kept.git_state, *kept.names], 5)
            name = shlex.quote(agent.branch)
            notes.append(
                f"kept {byte_size(kept.bytes)} that only the worktree of {agent.branch} had: {what}; "
                f"`git paw undo {name}` brings it back, and `git paw forget {name}` deletes it"
            )
    return notes


def raise_failures(report: Report) -> None:
    """Raise if an agent is still there, and say which have gone all the same."""
    if not report.failures:
        return
    lines = list(report.failures)
    if report.removed:
        branches = listed([removed.agent.branch for removed in report.removed])
        lines.append(f"Removed {branches}; `git paw doctor --disk` shows what was kept.")
    raise PawError("\n".join(lines))
