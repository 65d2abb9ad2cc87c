"""Says which of an agent's files have changed: from the file system here, or from the snapshots that its host sends."""

from typing import Protocol

from paw.errors import PawError
from paw.link import records, snapshots
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.watch import Tree


class FileWatch(Protocol):
    def changed_files(self) -> list[str]:
        """List the files that have changed since the last call."""

    def close(self) -> None:
        """Stop watching."""


class LocalFiles:
    def __init__(self, agent: Agent) -> None:
        self._tree = Tree(agent.worktree)

    def changed_files(self) -> list[str]:
        tree = self._tree
        change = tree.poll()
        if not change:
            return []
        # Where a tree is swept and not watched, a changed folder is the only sign of a deleted file.
        return [path for path in change.paths if tree.slow or not (tree.root / path).is_dir()]

    def close(self) -> None:
        self._tree.close()


class ReportedFiles:
    """What changed while the host was out of reach counts once it is back."""

    def __init__(self, project: Project, agent: Agent) -> None:
        self._project = project
        self._agent = agent
        self._last = self._snapshot() or agent.start

    def changed_files(self) -> list[str]:
        before = self._last
        self._last = self._snapshot() or before
        if self._last == before:
            return []
        store = snapshots.store(self._project, str(self._agent.host))
        try:
            return store.names("diff-tree", "-r", "-z", "--name-only", "--no-renames", before, self._last)
        except PawError:  # the store has been compacted, and has let the older one go
            shot = records.shots(self._project).get(self._agent.id)
            return list(shot.changed) if shot else []

    def close(self) -> None:
        """Do nothing, since nothing is held."""

    def _snapshot(self) -> str:
        shot = records.shots(self._project).get(self._agent.id)
        return shot.commit if shot else ""
