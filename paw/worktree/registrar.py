"""Registers the new worktrees of one launch with git.

`git worktree add` cannot run beside itself, so for many agents it is most of a launch. Usually it only writes four
small files, which gitrepository-layout(5) describes. So git registers the first worktree, and if that gave exactly
those files, the rest are written the same way. Anything else, such as a reftable or a sparse checkout, is left to git.
"""

import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from paw.state.project import Project

_EMPTY_AT_FIRST = {"logs", "refs"}  # git makes these folders when it needs them


class Registrar:
    """`new_branches` have only just been made, so no worktree has them. Callers take turns."""

    def __init__(self, project: Project, new_branches: Collection[str] = ()) -> None:
        self._project = project
        self._new_branches = new_branches
        self._model: Path | None = None  # a worktree that git registered with just the usual files

    def add(self, path: Path, branch: str) -> None:
        """Register a worktree, without checking it out."""
        if self._is_like_model(path, branch) and self._write(path, branch):
            return
        self._project.git("worktree", "add", "--quiet", "--no-checkout", "--", path, branch)
        if self._new_branches and self._is_usual(path, branch):
            self._model = path

    def _admin(self, path: Path) -> Path:
        return self._project.common / "worktrees" / path.name

    def _files(self, path: Path, branch: str) -> dict[str, str]:
        return {"HEAD": f"ref: refs/heads/{branch}\n", "commondir": "../..\n", "gitdir": f"{path}/.git\n"}

    def _pointer(self, path: Path) -> bytes:
        return os.fsencode(f"gitdir: {self._admin(path)}\n")

    def _is_usual(self, path: Path, branch: str) -> bool:
        admin = self._admin(path)
        if (path / ".git").read_bytes() != self._pointer(path):
            return False
        found = {entry.name: entry for entry in admin.iterdir() if entry.name not in _EMPTY_AT_FIRST}
        usual = self._files(path, branch)
        if found.keys() != usual.keys():
            return False
        return all(found[name].read_bytes() == os.fsencode(text) for name, text in usual.items())

    def _is_like_model(self, path: Path, branch: str) -> bool:
        """Say whether git would do the same here. It changes an odd name, and numbers one that is taken."""
        if not self._model or path.parent != self._model.parent or branch not in self._new_branches:
            return False
        is_plain_name = re.fullmatch(r"\w[\w-]*", path.name, re.ASCII)
        return bool(is_plain_name) and not os.path.lexists(path) and not self._admin(path).exists()

    def _write(self, path: Path, branch: str) -> bool:
        """Write the files, so that git sees all or none. Return False if git would give them other permissions."""
        assert self._model
        draft = self._project.common / "git-paw-worktree-draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        if draft.stat().st_mode != self._admin(self._model).stat().st_mode:
            draft.rmdir()
            return False
        for name, text in self._files(path, branch).items():
            (draft / name).write_bytes(os.fsencode(text))
        path.mkdir()
        (path / ".git").write_bytes(self._pointer(path))
        draft.rename(self._admin(path))
        return True
