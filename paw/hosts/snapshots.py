"""Turns what each worktree holds now into a commit, so that the radar compares commits and reads no files.

The commits lie in a throwaway object store that belongs to one process, so they are not put in the database.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.link import records, snapshots
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees
from paw.system.git import Git
from paw.worktree import snapshot
from paw.worktree.snapshot import Snapshot


class Contents(NamedTuple):
    """A worktree's files, and the commits that they build on."""

    tree: str
    parents: Sequence[str]


class Side(NamedTuple):
    """A worktree's present work, as one side of a merge."""

    commit: str
    seen: Snapshot
    merging: Sequence[str] = ()  # the commits that an unfinished merge is bringing in


def reported_side(project: Project, agent: Agent, store: Git) -> Side | None:
    """Return the last snapshot that a remote agent's host has sent, and let `store` read it."""
    shot = records.shots(project).get(agent.id)
    if not agent.host or not shot or not shot.commit:
        return None
    snapshots.lend(project, agent.host, store)
    return Side(shot.commit, snapshot.from_shot(shot), shot.merging)


class Snapshots:
    """Remembers the last look at each worktree, by its owner's id, so that the next costs only what has changed."""

    def __init__(self, project: Project, store: Git, folder: Path) -> None:
        self.sides: dict[str, Side] = {}
        self.unread: dict[str, str] = {}  # why the last look failed
        self._project = project
        self._store = store
        self._folder = folder
        self._cameras: dict[str, snapshot.Camera] = {}

    def look(self, owner: str, path: str) -> None:
        """Take a snapshot. A worktree that cannot be read keeps its last one, and is named in `unread`."""
        worktree = Path(path)
        self.unread.pop(owner, None)
        agent = self._project.agents.get(owner)
        if agent and agent.host:
            self._read_report(agent)
            return
        if not worktree.exists():
            self.sides.pop(owner, None)
            return
        for _ in range(2):  # a file that changes while git reads it fails the first try
            try:
                self.sides[owner] = self._take(owner, worktree)
            except (PawError, OSError) as error:
                self.unread[owner] = str(error)
            else:
                self.unread.pop(owner, None)
                return

    def _read_report(self, agent: Agent) -> None:
        side = reported_side(self._project, agent, self._store)
        self.sides.pop(agent.id, None)
        if side:
            self.sides[agent.id] = side
        shot = records.shots(self._project).get(agent.id)
        if shot and shot.unreadable:
            self.unread[agent.id] = shot.unreadable

    def forget(self, owner: str) -> None:
        self.sides.pop(owner, None)
        self.unread.pop(owner, None)
        self._cameras.pop(owner, None)
        shutil.rmtree(snapshot.camera_folder(self._folder, owner), ignore_errors=True)

    def _take(self, owner: str, worktree: Path) -> Side:
        seen = self._camera(owner, worktree).take()
        merging = snapshot.merging(worktree)  # these count, or resolving a conflict would clear nothing
        last = self.sides.get(owner)
        if last and last.seen.head == seen.head and last.seen.tree == seen.tree and last.merging == merging:
            return last._replace(seen=seen)
        if not seen.changed and not merging:
            return Side(seen.head, seen, merging)
        commit = trees.commit(self._store, seen.tree, [seen.head, *merging])
        return Side(commit, seen, merging)

    def _camera(self, owner: str, worktree: Path) -> snapshot.Camera:
        if owner not in self._cameras:
            folder = snapshot.camera_folder(self._folder, owner)
            folder.mkdir(parents=True, exist_ok=True)
            brokers_folder = snapshot.camera_folder(snapshot.broker_folder(self._project), owner)
            self._cameras[owner] = snapshot.Camera(worktree, folder, self._store.env, brokers_folder)
        return self._cameras[owner]
