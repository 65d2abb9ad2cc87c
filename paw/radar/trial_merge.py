"""Trial merges whose objects go into a store of their own, which can be thrown away whole."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from paw.branches.fresh_clone import FreshClone, Pair
from paw.branches.merge_results import Clash, Merge
from paw.state.project import Project
from paw.system.git import INERT, setting

Span = tuple[int, int]  # first and last line
_EXACT_DIFF = ("diff", "-U0", "--inter-hunk-context=0", "--histogram", "--no-color", "--no-ext-diff", "--no-textconv")
_CHANGED_NAMES = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@.*\n((?:[-+\\].*\n?)*)", re.MULTILINE)


class _Hunk(NamedTuple):
    start: int  # the ancestor's lines that it replaces, counted from 0, up to but without `end`
    end: int
    digest: int  # of its text
    lines: Span  # in the side's own file

    def is_same_edit(self, other: "_Hunk") -> bool:
        return self.start == other.start and self.end == other.end and self.digest == other.digest


class Store:
    """Reads the repository's objects and writes its own. Whatever `folder` held is discarded."""

    def __init__(self, project: Project, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        self._project = project
        self._objects = folder / "objects"
        (self._objects / "info").mkdir(parents=True)
        self._borrowed: set[Path] = set()
        self.borrow(project.common)

        settings_in_use = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        large_files = setting("lfs.storage", str(self._objects / "lfs"), settings_in_use)
        self.git = project.git.with_env({"GIT_OBJECT_DIRECTORY": str(self._objects), **large_files})
        self._merges: dict[tuple[Pair, int], Merge] = {}  # by the commits, and the hash of the attributes
        self._hunks = lru_cache(512)(self._read_hunks)
        self.differing = lru_cache(512)(self._differing)

    def borrow(self, common: Path) -> None:
        """Read this repository's objects too."""
        if common in self._borrowed:
            return
        with open(self._objects / "info/alternates", "ab") as file:
            file.write(os.fsencode(common / "objects") + b"\n")
        self._borrowed.add(common)

    def size(self) -> int:
        return sum(path.stat().st_blocks * 512 for path in self._objects.rglob("*"))

    def merges(self, pairs: Mapping[Pair, str]) -> dict[Pair, Merge]:
        """Merge each pair of commits as `land` would, by the attributes of the tree that is given for it.

        Earlier results are reused, and the pairs that share their attributes take one run of git.
        """
        by_tree: dict[str, list[Pair]] = {}
        for pair, tree in pairs.items():
            by_tree.setdefault(tree, []).append(pair)
        found = {}
        for tree, group in by_tree.items():
            attributes = self._clone.use_attributes_of(tree)
            new = [pair for pair in group if (pair, attributes) not in self._merges]
            if new:
                for pair, merge in zip(new, self._clone.merge_pairs(new), strict=True):
                    self._merges[pair, attributes] = merge
            for pair in group:
                found[pair] = self._merges[pair, attributes]
        return found

    def keep(self, commits: set[str]) -> None:
        """Forget the merges of all other commits."""
        for pair, attributes in list(self._merges):
            if not commits.issuperset(pair):
                del self._merges[pair, attributes]

    @cached_property
    def _clone(self) -> FreshClone:
        folder = self._objects.with_name("clone")
        folder.mkdir(exist_ok=True)
        return FreshClone(self._project, folder, self.git)

    def lines(self, clash: Clash) -> tuple[list[Span], list[Span]]:
        """Say where the two sides' edits meet, numbered as in each side's own file."""
        if not all(clash.blobs) or clash.kind != "contents":
            return [], []
        ancestor, one, other = clash.blobs
        our_lines = set()
        their_lines = set()
        for ours, theirs in _touching(self._hunks(ancestor, one), self._hunks(ancestor, other)):
            if not ours.is_same_edit(theirs):
                our_lines.add(ours.lines)
                their_lines.add(theirs.lines)
        return sorted(our_lines), sorted(their_lines)

    def _read_hunks(self, old: str, new: str) -> list[_Hunk]:
        patch = self.git(*INERT, *_EXACT_DIFF, old, new) + "\n"
        hunks = []
        for old_start, old_count, new_start, new_count, text in _HUNK.findall(patch):
            removed = int(old_count or 1)
            added = int(new_count or 1)
            # A hunk that removes nothing is numbered by the line before it.
            start = int(old_start) - 1 if removed else int(old_start)
            first = max(int(new_start), 1)
            last = first + max(added - 1, 0)
            hunks.append(_Hunk(start, start + removed, hash(text), (first, last)))
        return hunks

    def _differing(self, one: str, other: str) -> frozenset[str]:
        return frozenset(self.git.names(*INERT, *_CHANGED_NAMES, one, other))


def _touching(ours: Sequence[_Hunk], theirs: Sequence[_Hunk]) -> Iterator[tuple[_Hunk, _Hunk]]:
    """Pair the hunks that overlap or merely touch, which git also counts as a conflict. Both lists are in order."""
    first = 0
    for hunk in ours:
        while first < len(theirs) and theirs[first].end < hunk.start:
            first += 1
        for index in range(first, len(theirs)):
            if theirs[index].start > hunk.end:
                break
            yield hunk, theirs[index]
