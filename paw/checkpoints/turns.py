"""Routine checkpoints, which let `undo --to` return to the end of any recent turn."""

import time
from contextlib import suppress

from paw.checkpoints import checkpoints, saved
from paw.checkpoints.checkpoints import Checkpoint
from paw.state.model import Agent
from paw.state.project import Project
from paw.worktree import snapshot
from paw.worktree.snapshot import Snapshot

QUIET_SECONDS = 20.0  # stands for the end of a turn where a CLI has no hooks
FREE_BYTES = 1 << 20
BYTES_PER_SECOND = 10_000  # beyond that, so a large file that keeps changing cannot fill the repository


def save(project: Project, agent: Agent, seen: Snapshot) -> float:
    """Checkpoint what differs from the last one. Return 0, or how many seconds to wait and then ask again."""
    earlier = checkpoints.listed(project, agent.id)
    if earlier:
        last = earlier[0]
        if _is_unchanged(last, seen):
            return 0
        wait = _seconds_to_wait(agent, last, seen)
        if wait > 0:
            return wait
    elif seen.head == agent.start and not seen.changed:
        return 0
    saved.save_copies(project, agent, checkpoints.TURN, snapshot.of(project, agent))
    return 0


def _is_unchanged(last: Checkpoint, seen: Snapshot) -> bool:
    if seen.head != last.head:
        return False
    if last.files and seen.changed:
        return seen.tree == last.tree
    return not last.files and not seen.changed


def _seconds_to_wait(agent: Agent, last: Checkpoint, seen: Snapshot) -> float:
    """Return how long the files that have changed since the last checkpoint must wait, going by their size."""
    new_bytes = 0
    for name in seen.changed:
        with suppress(OSError):
            facts = (agent.worktree / name).lstat()
            if facts.st_ctime > last.at:
                new_bytes += facts.st_size
    due = last.at + (new_bytes - FREE_BYTES) / BYTES_PER_SECOND
    return due - time.time()
