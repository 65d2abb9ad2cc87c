"""Both sides of one conflict, for a person to read."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paw.branches.merge_results import Clash
from paw.radar import compare, members
from paw.radar.trial_merge import Span, Store
from paw.state.project import Project

MAX_FILES = 20
MAX_BYTES = 2 << 20


class Side(NamedTuple):
    """One branch's version of a file, with its uncommitted changes."""

    exists: bool
    text: str | None  # None unless it is a text file of a size that can be shown
    lines: Sequence[Span]  # where it meets the other side's edits, if that can be said


class File(NamedTuple):
    path: str
    kind: str  # such as contents or modify/delete
    sides: tuple[Side, Side]


class Conflict(NamedTuple):
    files: Sequence[File]  # none, if it has cleared
    more_files: Sequence[str]  # those past MAX_FILES


def read(project: Project, one: str, other: str) -> Conflict:
    """Merge two branches' present work now. One of them may be the other's base."""
    compare.require_git(project)
    with tempfile.TemporaryDirectory(prefix="paw-radar-") as folder:
        radar = compare.Radar(project, Path(folder))
        pair = [member for member in members.listed(project) if member.branch in (one, other)]
        for member in pair:
            radar.look(member)
        clashes = radar.clashes(pair, members.branch_refs(project), one, other)
        files = [_file(radar.store, clash) for clash in clashes[:MAX_FILES]]
    return Conflict(files, [clash.path for clash in clashes[MAX_FILES:]])


def _file(store: Store, clash: Clash) -> File:
    _, our_blob, their_blob = clash.blobs
    our_lines, their_lines = store.lines(clash)
    ours = Side(bool(our_blob), _text(store, our_blob), our_lines)
    theirs = Side(bool(their_blob), _text(store, their_blob), their_lines)
    return File(clash.path, compare.kind_of(clash), (ours, theirs))


def _text(store: Store, blob: str) -> str | None:
    size = store.git.ask("cat-file", "-s", blob) if blob else None
    if not size or int(size) > MAX_BYTES:
        return None
    found = store.git.run("cat-file", "blob", blob)
    if found.code or "\0" in found.out:  # a submodule, or a binary file
        return None
    return found.out
