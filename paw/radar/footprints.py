"""Tells which two branches cannot conflict, so that the radar's merges need not grow with the square of the agents."""

from collections.abc import Collection
from typing import NamedTuple

from paw.system.git import INERT, Git

_EVERY_CHANGE = (
    *("log", "-z", "--format=", "--name-status", "--no-renames", "--no-relative", "--no-show-signature"),
    *("--root", "--diff-merges=separate", "--ignore-submodules=none"),
)


class Footprint(NamedTuple):
    """What any commit of a branch has touched. A change that it took back counts, since a fork may have kept that."""

    files: frozenset[str]
    folders: frozenset[str]  # that hold those
    deletes: bool

    def is_apart_from(self, other: "Footprint") -> bool:
        """Say whether no path matters to both. A deletion may be half of a rename, which git applies to other paths."""
        if self.deletes or other.deletes:
            return False
        if not self.files.isdisjoint(other.files):
            return False
        return self.files.isdisjoint(other.folders) and other.files.isdisjoint(self.folders)


def read(git: Git, commit: str, base: str, landing_at: Collection[str]) -> Footprint:
    """Find the footprint of the commits that a base lacks. `landing_at` has their files by the base's present names."""
    fields = git.names(*INERT, *_EVERY_CHANGE, commit, f"^{base}", "--")
    statuses = fields[0::2]
    files = {*fields[1::2], *landing_at}
    folders = set()
    for path in files:
        while "/" in path:
            path = path.rpartition("/")[0]
            folders.add(path)
    return Footprint(frozenset(files), frozenset(folders), deletes="D" in statuses)
