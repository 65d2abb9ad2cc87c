"""Trial merges whose objects go into a store of their own, which can be thrown away whole."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from paw.system.git import INERT, Git, setting

Span = tuple[int, int]  # first and last line
Pair = tuple[str, str]
_MERGE = ("merge-tree", "--stdin", "--messages", "--allow-unrelated-histories")
_EXACT_DIFF = ("diff", "-U0", "--inter-hunk-context=0", "--histogram", "--no-color", "--no-ext-diff", "--no-textconv")
_CHANGED_NAMES = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@.*\n((?:[-+\\].*\n?)*)", re.MULTILINE)


class Clash(NamedTuple):
    """One path that does not merge."""

    path: str
    kind: str  # git's word for it, such as contents or modify/delete
    blobs: tuple[str, str, str] = ("", "", "")  # the common ancestor's, and each side's


class Merge(NamedTuple):
    tree: str
    clashes: Sequence[Clash] = ()


class _Hunk(NamedTuple):
    start: int  # the ancestor's lines that it replaces, counted from 0, up to but without `end`
    end: int
    digest: int  # of its text
    lines: Span  # in the side's own file

    def is_same_edit(self, other: "_Hunk") -> bool:
        return self.start == other.start and self.end == other.end and self.digest == other.digest


class Store:
    """Reads the repository's objects and writes its own. Whatever `folder` held is discarded."""

    def __init__(self, git: Git, common: Path, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        self._objects = folder / "objects"
        (self._objects / "info").mkdir(parents=True)
        self._borrowed: set[Path] = set()
        self.borrow(common)

        settings_in_use = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        large_files = setting("lfs.storage", str(self._objects / "lfs"), settings_in_use)
        self.git = git.with_env({"GIT_OBJECT_DIRECTORY": str(self._objects), **large_files})
        self._merges: dict[Pair, Merge] = {}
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

    def merges(self, pairs: Sequence[Pair]) -> dict[Pair, Merge]:
        """Merge each pair of commits, in one run of git. Earlier results are reused."""
        new = [pair for pair in dict.fromkeys(pairs) if pair not in self._merges]
        if new:
            asked = "".join(f"{one} {other}\n" for one, other in new)
            words = iter(self.git.names(*INERT, *_MERGE, input=asked))
            for pair in new:
                self._merges[pair] = _next_merge(words)
        return {pair: self._merges[pair] for pair in pairs}

    def keep(self, commits: set[str]) -> None:
        """Forget the merges of all other commits."""
        self._merges = {pair: merge for pair, merge in self._merges.items() if commits.issuperset(pair)}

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


def _next_merge(words: Iterator[str]) -> Merge:
    """Read one result of `git merge-tree --stdin`: a status, a tree, the unmerged files and the messages."""
    clean = next(words) == "1"
    tree = next(words)
    blobs = _read_unmerged(words)
    kinds = _read_conflict_kinds(words)
    if clean:
        return Merge(tree)
    clashes = []
    for path in sorted(blobs or kinds):  # some conflicts over a renamed folder leave no file unmerged
        ancestor, one, other = blobs.get(path, ["", "", ""])
        clashes.append(Clash(path, kinds.get(path, "contents"), (ancestor, one, other)))
    return Merge(tree, clashes)


def _read_unmerged(words: Iterator[str]) -> dict[str, list[str]]:
    """Return, by path, the blob at each of the three stages."""
    blobs: dict[str, list[str]] = {}
    for entry in words:
        if not entry:
            break
        facts, _, path = entry.partition("\t")
        _, blob, stage = facts.split()
        stages = blobs.setdefault(_unsuffixed(path), ["", "", ""])
        stages[int(stage) - 1] = blob
    return blobs


def _read_conflict_kinds(words: Iterator[str]) -> dict[str, str]:
    """Return, by path, the kind of the first conflict that git's messages name it in."""
    kinds: dict[str, str] = {}
    for count in words:
        if not count:
            break
        paths = [_unsuffixed(next(words)) for _ in range(int(count))]
        conflict = re.fullmatch(r"CONFLICT ?\((.*)\)", next(words))
        next(words)  # the same, as a sentence
        if conflict:
            for path in paths:
                kinds.setdefault(path, conflict[1])
    return kinds


def _unsuffixed(path: str) -> str:
    """Undo git's renaming of a file that is in a folder's way to `name~commit`."""
    return re.sub(r"~[0-9a-f]{40,64}(_\d+)?$", "", path)
