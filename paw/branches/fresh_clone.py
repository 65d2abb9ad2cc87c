"""A view of the repository's objects with none of the person's local settings, as a fresh clone has.

git has no switch for info/attributes or for the repository's config. So merges run in an empty repository
that shares only the object store, and whose only files are the `.gitattributes` of one commit.
`land` and the radar both merge here, so they agree on what conflicts.
"""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from paw.branches import merge_results
from paw.branches.merge_results import Merge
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


Pair = tuple[str, str]


class Conflict(NamedTuple):
    files: Sequence[str]  # none where the histories are unrelated
    merge: Merge = Merge("")
    unsettled: str = ""  # why `[land.regenerate]` did not settle it, if that was tried
    log: str | None = None


class FreshClone:
    def __init__(self, project: Project, folder: Path, store: Git | None = None) -> None:
        """`folder` is empty. `store` is the repository's git with another object directory, to use in its place."""
        self.project = project
        self._folder = folder
        self._real = trees.as_stored(store or project.git)
        self._is_partial = any(project.common.glob("objects/pack/*.promisor"))

        empty = trees.as_stored(Git(folder, _NO_SETTINGS))
        object_format = project.git("rev-parse", "--show-object-format")
        empty("init", "--quiet", "--template=", f"--object-format={object_format}")
        (folder / ".git/shallow").symlink_to(project.common / "shallow")
        objects = self._real.env.get("GIT_OBJECT_DIRECTORY", str(project.common / "objects"))
        self.git = empty.with_env({"GIT_OBJECT_DIRECTORY": objects})
        self._attributes_of = self.git("hash-object", "-t", "tree", os.devnull)
        self._alike = {self._attributes_of}  # the trees and commits that are known to have the same attributes
        self._attributes: dict[str, str] = {}  # the text of each file, by path
        self._changes: dict[Pair, list[trees.Change]] = {}

    def merge(self, ours: str, theirs: str) -> str | Conflict:
        """Return the tree that `git merge THEIRS` would make with `ours` checked out."""
        self.use_attributes_of(ours)
        self._fetch_files(ours, theirs)
        result = self.git.run("merge-tree", "--write-tree", "--messages", "-z", ours, theirs)
        if not result.out:
            if self.git.ask("merge-base", ours, theirs):
                raise PawError(f"git could not merge it: {result.err.strip()}")
            return Conflict(())
        merge = merge_results.read(iter(result.out.split("\0")), clean=not result.code)
        if result.code:
            return Conflict([clash.path for clash in merge.clashes], merge)
        return merge.tree

    def merge_pairs(self, pairs: Sequence[Pair]) -> list[Merge]:
        """Merge each pair of commits in one run of git, by the attributes that are in use."""
        for pair in pairs:
            self._fetch_files(*pair)
        asked = "".join(f"{one} {other}\n" for one, other in pairs)
        words = iter(self.git.names("merge-tree", "--stdin", "--messages", "--allow-unrelated-histories", input=asked))
        merges = []
        for _ in pairs:
            status = next(words)
            merges.append(merge_results.read(words, clean=status == "1"))
        return merges

    def use_attributes_of(self, tree: str) -> int:
        """Make git read the `.gitattributes` files of this tree or commit, and return a hash of them."""
        if tree not in self._alike:
            self._write_attributes(tree)
        return hash(frozenset(self._attributes.items()))

    def changes(self, before: str, after: str) -> list[trees.Change]:
        """List what differs between two trees or commits, with renames. git is asked once, so give ids and no refs."""
        if (before, after) not in self._changes:
            self._changes[before, after] = trees.changes(self.git, before, after, "-M")
        return self._changes[before, after]

    def note_changes(self, before: str, after: str, changes: Sequence[trees.Change]) -> None:
        """Learn from all that differs between two trees, which may spare `use_attributes_of` asking git."""
        names = {os.path.basename(entry.path) for change in changes for entry in change}
        if before in self._alike and ".gitattributes" not in names:
            self._alike.add(after)

    def _write_attributes(self, tree: str) -> None:
        changes = trees.changes(self.git, self._attributes_of, tree, "--", ":(glob)**/.gitattributes")
        wanted = {}
        for _, new in changes:
            if not is_unsafe_path(new.path):
                wanted[new.path] = trees.text(self._real, new) if new.mode in trees.FILES else ""
        for path, text in wanted.items():
            files.write(self._folder / path, text)
            self._attributes[path] = text
            if not text:
                del self._attributes[path]
        self._attributes_of = tree
        self._alike = {tree}

    def _fetch_files(self, ours: str, theirs: str) -> None:
        """In a partial clone, get the files that a merge will read. Only the real repository can fetch them."""
        if self._is_partial:
            for sides in (f"{ours}...{theirs}", f"{theirs}...{ours}"):
                self._real.run("diff", "--shortstat", "--no-ext-diff", "--no-textconv", sides, "--")


def is_unsafe_path(path: str) -> bool:
    """Say whether git would refuse to check a file out under this name."""
    return any(part in ("", ".", "..", ".git") for part in path.lower().split("/"))


@contextmanager
def opened(project: Project) -> Iterator[FreshClone]:
    with tempfile.TemporaryDirectory(prefix="paw-merge-") as folder:
        yield FreshClone(project, Path(folder))
