"""Routine checkpoints, which let `undo --to` return to the end of any recent turn."""

import time
from contextlib import suppress

from paw.checkpoints import checkpoints, saved
from paw.state.model import Agent
from paw.state.project import Project
from paw.worktree import snapshot
from paw.worktree.snapshot import Snapshot

QUIET_SECONDS = 20.0  # stands for the end of a turn where a CLI has no hooks
FREE_BYTES = 1 << 20
BYTES_PER_SECOND = 10_000  # beyond that, so a large file that keeps changing cannot fill the repository


def save(project: Project, agent: Agent, seen: Snapshot) -> float:
    """Checkpoint what differs from the last one. Returns 0, or how many seconds to wait and then ask again."""
    last = next(iter(checkpoints.listed(project, agent.id)), None)
    head, tree = (last.head, last.tree if last.files else None) if last else (agent.start, None)
    if (seen.head, seen.tree if seen.changed else None) == (head, tree):
        return 0
    if last:
        fresh = 0
        for name in seen.changed:
            with suppress(OSError):
                found = (agent.worktree / name).lstat()
                fresh += found.st_size if found.st_ctime > last.at else 0
        if (wait := last.at + (fresh - FREE_BYTES) / BYTES_PER_SECOND - time.time()) > 0:
            return wait
    saved.save_copies(project, agent, checkpoints.TURN, snapshot.of(project, agent))
    return 0
