"""Reads what `git merge-tree -z --messages` prints, so that the radar and `land` see the same conflicts in it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from paw.system import trees

_OF_CONTENTS = {"contents", "binary"}


class Clash(NamedTuple):
    """One path that does not merge."""

    path: str
    kind: str  # git's word for it, such as contents or modify/delete
    blobs: tuple[str, str, str] = ("", "", "")  # the common ancestor's, and each side's


class Merge(NamedTuple):
    tree: str
    clashes: Sequence[Clash] = ()
    only_contents: bool = False  # each clash is between two versions of a plain file, and about nothing else


def read(words: Iterator[str], *, clean: bool) -> Merge:
    """Read one result: a tree, the unmerged files and the messages."""
    tree = next(words)
    unmerged = _read_unmerged(words)
    kinds = _read_conflict_kinds(words)
    if clean:
        return Merge(tree)

    clashes = []
    for path in sorted(unmerged or kinds):  # some conflicts over a renamed folder leave no file unmerged
        stages = unmerged.get(path, {})
        ancestor, one, other = [stages[stage].object_id if stage in stages else "" for stage in (1, 2, 3)]
        first_kind = kinds.get(path, ["contents"])[0]
        clashes.append(Clash(path, first_kind, (ancestor, one, other)))

    is_all_contents = all(_OF_CONTENTS.issuperset(of_path) for of_path in kinds.values())
    is_all_files = all(_has_two_files(stages) for stages in unmerged.values())
    return Merge(tree, clashes, is_all_contents and is_all_files)


def _has_two_files(stages: dict[int, trees.Entry]) -> bool:
    return all(stage in stages and stages[stage].mode in trees.FILES for stage in (2, 3))


def _read_unmerged(words: Iterator[str]) -> dict[str, dict[int, trees.Entry]]:
    """Return, by path, the entry at each stage: 1 is the common ancestor, and 2 and 3 are the sides."""
    unmerged: dict[str, dict[int, trees.Entry]] = {}
    for word in words:
        if not word:
            break
        facts, _, path = word.partition("\t")
        mode, blob, stage = facts.split()
        stages = unmerged.setdefault(_unsuffixed(path), {})
        stages[int(stage)] = trees.Entry(path, mode, blob)
    return unmerged


def _read_conflict_kinds(words: Iterator[str]) -> dict[str, list[str]]:
    """Return, by path, the kinds of conflict that git's messages name it in."""
    kinds: dict[str, list[str]] = {}
    for count in words:
        if not count:
            break
        paths = [_unsuffixed(next(words)) for _ in range(int(count))]
        conflict = re.fullmatch(r"CONFLICT ?\((.*)\)", next(words))
        next(words)  # the same, as a sentence
        if conflict:
            for path in paths:
                kinds.setdefault(path, []).append(conflict[1])
    return kinds


def _unsuffixed(path: str) -> str:
    """Undo git's renaming of a file that is in a folder's way to `name~commit`."""
    return re.sub(r"~[0-9a-f]{40,64}(_\d+)?$", "", path)
