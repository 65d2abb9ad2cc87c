"""A view of the repository's objects with none of the person's local settings, as a fresh clone has.

git has no switch for info/attributes or for the repository's config. So merges run in an empty repository
that shares only the object store, and whose only files are the `.gitattributes` of one commit.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.state.project import Project
from paw.system import files, trees
from paw.system.git import Git, setting

_NO_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_ATTR_NOSYSTEM": "1",
    **setting("core.attributesFile", os.devnull, 0),
}


class Conflict(NamedTuple):
    files: Sequence[str]  # none where the histories are unrelated


class FreshClone:
    def __init__(self, project: Project, folder: Path) -> None:
        self.project = project
        self._folder = folder
        self._real = trees.as_stored(project.git)
        self._is_partial = any(project.common.glob("objects/pack/*.promisor"))

        empty = trees.as_stored(Git(folder, _NO_SETTINGS))
        object_format = project.git("rev-parse", "--show-object-format")
        empty("init", "--quiet", "--template=", f"--object-format={object_format}")
        if (project.common / "shallow").exists():
            shutil.copy(project.common / "shallow", folder / ".git/shallow")
        self.git = empty.with_env({"GIT_OBJECT_DIRECTORY": str(project.common / "objects")})
        self._attributes_of = self.git("hash-object", "-t", "tree", os.devnull)

    def merge(self, ours: str, theirs: str) -> str | Conflict:
        """Return the tree that `git merge THEIRS` would make with `ours` checked out."""
        self.use_attributes_of(ours)
        if self._is_partial:  # only the real repository can fetch the files that the merge will read
            for sides in (f"{ours}...{theirs}", f"{theirs}...{ours}"):
                self._real.run("diff", "--shortstat", "--no-ext-diff", "--no-textconv", sides, "--")
        result = self.git.run("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
        if not result.out:
            if self.git.ask("merge-base", ours, theirs):
                raise PawError(f"git could not merge it: {result.err.strip()}")
            return Conflict(())
        tree, *conflicted = result.out.split("\0")
        if result.code:
            return Conflict(sorted(set(filter(None, conflicted))))
        return tree

    def use_attributes_of(self, tree: str) -> None:
        """Make git read the `.gitattributes` files of this tree or commit."""
        changes = trees.changes(self.git, self._attributes_of, tree, "--", ":(glob)**/.gitattributes")
        wanted = {}
        for _, new in changes:
            if not is_unsafe_path(new.path):
                wanted[new.path] = trees.text(self._real, new) if new.mode in trees.FILES else ""
        for path, text in wanted.items():
            files.write(self._folder / path, text)
        self._attributes_of = tree


def is_unsafe_path(path: str) -> bool:
    """Say whether git would refuse to check a file out under this name."""
    return any(part in ("", ".", "..", ".git") for part in path.lower().split("/"))


@contextmanager
def opened(project: Project) -> Iterator[FreshClone]:
    with tempfile.TemporaryDirectory(prefix="paw-merge-") as folder:
        yield FreshClone(project, Path(folder))
