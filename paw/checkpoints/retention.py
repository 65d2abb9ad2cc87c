"""Which checkpoints may expire. One that holds the only copy of some work never does; the person deletes it."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from paw.checkpoints import checkpoints, saved
from paw.checkpoints.checkpoints import TURN, Checkpoint
from paw.state.project import Project
from paw.system import disk
from paw.system.text import counted, listed
from paw.worktree import worktrees

KEEP_SECONDS = 14 * 24 * 3600
MAX_TURNS = 100  # of routine checkpoints, for each agent
_CHECKED_REWRITES = ("rebase", "sync")  # the branch went on from these with the same work


class OnlyCopy(NamedTuple):
    checkpoint: Checkpoint
    what: str
    bytes: int  # beside the commit


def expire(project: Project, now: float | None = None) -> None:
    """Delete the checkpoints that are old or too many, unless they hold the only copy of something."""
    every = checkpoints.listed(project)
    turns: Counter[str] = Counter()
    due = []
    for checkpoint in every:
        if checkpoint.reason == TURN:
            turns[checkpoint.agent_id] += 1
        too_many = checkpoint.reason == TURN and turns[checkpoint.agent_id] > MAX_TURNS
        if too_many or (now or time.time()) - checkpoint.at > KEEP_SECONDS:
            due.append(checkpoint)
    needed = _unique_work(project, due, every)
    saved.delete(project, [checkpoint for checkpoint in due if checkpoint.id not in needed])
    worktrees.empty_trash(project)


def only_copies(project: Project) -> list[OnlyCopy]:
    """List the checkpoints that will never expire, newest first. A worktree's own latest turn is not one."""
    every = checkpoints.listed(project)
    live = {worktrees.identity(project, agent.worktree) for agent in project.agents.all()} - {""}
    candidates = [one for one in every if one.reason != TURN or one.worktree_id not in live]
    work = _unique_work(project, candidates, every)
    return [
        OnlyCopy(checkpoint, listed(work[checkpoint.id]), disk.size([saved.folder(project, checkpoint)]))
        for checkpoint in candidates
        if checkpoint.id in work
    ]


def _unique_work(project: Project, asked: Sequence[Checkpoint], every: Sequence[Checkpoint]) -> dict[str, list[str]]:
    """Describe, by checkpoint id, the work that is nowhere else. `every` is newest first."""
    superseded = _superseded(every)
    current = [checkpoint for checkpoint in asked if checkpoint.id not in superseded]
    unreferenced = _unreferenced(project, [commit for one in current for commit in _own_commits(one)])
    found = {}
    for checkpoint in current:
        work = [*checkpoint.kept, *checkpoint.git_state]
        if checkpoint.files or checkpoint.staged or checkpoint.autostashes:
            work.append(counted(checkpoint.files or 1, "uncommitted change"))
        work += [f"the commit {commit[:7]}" for commit in _own_commits(checkpoint) if commit in unreferenced]
        if saved.is_unsorted(project, checkpoint):
            work.append("files that are still being sorted")
        elif not checkpoint.manifest:
            place = saved.folder(project, checkpoint)
            work += [path.name for name in saved.FILE_FOLDERS for path in place.glob(f"{name}/*")]
        if work:
            found[checkpoint.id] = work
    return found


def _superseded(every: Sequence[Checkpoint]) -> set[str]:
    """Find the checkpoints that were put back, and the turns after which the same worktree was seen again."""
    superseded = set()
    seen_later: set[tuple[str, str | None]] = set()
    for checkpoint in every:
        went_on = (checkpoint.agent_id, checkpoint.worktree_id) in seen_later
        if checkpoint.restored or (checkpoint.reason == TURN and went_on):
            superseded.add(checkpoint.id)
        if checkpoint.worktree_id != "":
            seen_later.add((checkpoint.agent_id, checkpoint.worktree_id))
            seen_later.add((checkpoint.agent_id, None))  # format 1 does not say which worktree it saw
    return superseded


def _own_commits(checkpoint: Checkpoint) -> list[str]:
    """List the commits that a checkpoint may be the last to keep."""
    if checkpoint.reason in _CHECKED_REWRITES or checkpoint.agent_id == checkpoints.CHECKOUT:
        return []
    commits = {checkpoint.head, checkpoint.tip or checkpoint.head}
    if checkpoint.merged:
        commits.discard(str(checkpoint.tip))
    return sorted(commits)


def _unreferenced(project: Project, commits: Sequence[str]) -> set[str]:
    if not commits:
        return set()
    elsewhere = ("--not", "--branches", "--tags", "--remotes")
    return set(project.git("rev-list", "--stdin", *elsewhere, input="\n".join(commits) + "\n").split())
