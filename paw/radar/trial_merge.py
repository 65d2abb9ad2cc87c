"""Trial merges whose objects go into a store of their own, which can be thrown away whole."""

import os
import re
import shutil
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from paw.system.git import INERT, Git, setting

Span = tuple[int, int]  # first and last line
Pair = tuple[str, str]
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
    digest: int
    lines: Span


class Store:
    """Reads the repository's objects and writes its own. Whatever `folder` held is discarded."""

    def __init__(self, git: Git, common: Path, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        self._objects = folder / "objects"
        (self._objects / "info").mkdir(parents=True)
        self.borrow(common)
        large = setting("lfs.storage", str(self._objects / "lfs"), int(os.environ.get("GIT_CONFIG_COUNT") or 0))
        self.env = {"GIT_OBJECT_DIRECTORY": str(self._objects), **large}
        self.git = git.with_env(self.env)
        self._merges: dict[Pair, Merge] = {}
        self._hunks = lru_cache(512)(self._read_hunks)
        self.differing = lru_cache(512)(self._differing)

    def borrow(self, common: Path) -> None:
        """Read this repository's objects too."""
        with open(self._objects / "info/alternates", "ab") as file:
            file.write(os.fsencode(common / "objects") + b"\n")

    def size(self) -> int:
        return sum(path.stat().st_blocks * 512 for path in self._objects.rglob("*"))

    def merges(self, pairs: Sequence[Pair]) -> dict[Pair, Merge]:
        """Merge each pair of commits, in one run of git. Earlier results are reused."""
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in self._merges]:
            asked = "".join(f"{one} {other}\n" for one, other in new)
            words = self.git.names(
                *INERT, "merge-tree", "--stdin", "--messages", "--allow-unrelated-histories", input=asked
            )
            words.reverse()
            self._merges |= {pair: _next_merge(words) for pair in new}
        return {pair: self._merges[pair] for pair in pairs}

    def keep(self, commits: set[str]) -> None:
        """Forget the merges of all other commits."""
        self._merges = {pair: merge for pair, merge in self._merges.items() if commits.issuperset(pair)}

    def lines(self, clash: Clash) -> tuple[list[Span], list[Span]]:
        """Where the two sides' edits meet, numbered as in each side's own file."""
        ancestor, one, other = clash.blobs
        if not all(clash.blobs) or clash.kind != "contents":
            return [], []
        ours, theirs = self._hunks(ancestor, one), self._hunks(ancestor, other)
        met, at = list[tuple[Span, Span]](), 0
        for mine in ours:
            while at < len(theirs) and theirs[at].end < mine.start:
                at += 1
            for index in range(at, len(theirs)):
                if theirs[index].start > mine.end:  # git counts edits that merely touch as a conflict
                    break
                if theirs[index][:3] != mine[:3]:
                    met.append((mine.lines, theirs[index].lines))
        return sorted({span for span, _ in met}), sorted({span for _, span in met})

    def _read_hunks(self, old: str, new: str) -> list[_Hunk]:
        exact = ("-U0", "--inter-hunk-context=0", "--histogram", "--no-color", "--no-ext-diff", "--no-textconv")
        found = []
        for at, taken, to, given, text in _HUNK.findall(self.git(*INERT, "diff", *exact, old, new) + "\n"):
            removed, added, first = int(taken or 1), int(given or 1), max(int(to), 1)
            start = int(at) - bool(removed)
            found.append(_Hunk(start, start + removed, hash(text), (first, first + max(added - 1, 0))))
        return found

    def _differing(self, one: str, other: str) -> frozenset[str]:
        listing = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
        return frozenset(self.git.names(*INERT, *listing, one, other))


def _next_merge(words: list[str]) -> Merge:
    """Take one result off the end of `git merge-tree --stdin`'s reversed output."""
    clean, tree = words.pop() == "1", words.pop()
    stages: dict[str, list[str]] = {}
    while entry := words.pop():
        facts, _, path = entry.partition("\t")
        _, blob, stage = facts.split()
        stages.setdefault(_unsuffixed(path), ["", "", ""])[int(stage) - 1] = blob
    kinds: dict[str, str] = {}
    while count := words.pop():
        paths = [_unsuffixed(words.pop()) for _ in range(int(count))]
        kind, _ = re.fullmatch(r"CONFLICT ?\((.*)\)", words.pop()), words.pop()
        if kind:
            kinds = dict.fromkeys(paths, kind[1]) | kinds
    # Some conflicts over a renamed folder leave no file unmerged.
    stages = stages or {path: ["", "", ""] for path in kinds}
    clashes = [Clash(path, kinds.get(path, "contents"), (a, b, c)) for path, (a, b, c) in sorted(stages.items())]
    return Merge(tree, () if clean else clashes)


def _unsuffixed(path: str) -> str:
    """git moves a file that is in a folder's way to `name~commit`."""
    return re.sub(r"~[0-9a-f]{40,64}(_\d+)?$", "", path)
