"""Reads and writes commits and trees as they are stored, for code that judges a change without checking it out."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from paw.system.git import OWN_IDENTITY, Git

ABSENT = "000000"
EXECUTABLE = "100755"
FILES = ("100644", EXECUTABLE)
LINK = "120000"
SUBMODULE = "160000"


class Entry(NamedTuple):
    path: str
    mode: str
    object_id: str


class Change(NamedTuple):
    """One file before and after. The side on which it does not exist has the mode ABSENT."""

    old: Entry
    new: Entry


def as_stored(git: Git) -> Git:
    """Return a git that ignores replace refs and grafts, which no clone receives."""
    return git.with_env({"GIT_NO_REPLACE_OBJECTS": "1", "GIT_GRAFT_FILE": f"{os.devnull}/none"})


def entries(git: Git, tree: str) -> dict[str, Entry]:
    """List everything in a tree, by path."""
    found = {}
    for line in git.names("ls-tree", "-r", "-z", "--full-tree", tree):
        facts, _, path = line.partition("\t")
        mode, _, object_id = facts.split()
        found[path] = Entry(path, mode, object_id)
    return found


def changes(git: Git, before: str, after: str, *options: str) -> list[Change]:
    """List what differs between two trees. `options` are more arguments for `git diff-tree`."""
    fields = iter(git.names("diff-tree", "-r", "-z", "--ignore-submodules=none", before, after, *options))
    found = []
    for facts in fields:
        old_mode, new_mode, old_id, new_id, status = facts.removeprefix(":").split()
        old_path = next(fields)
        new_path = next(fields) if status[0] in "RC" else old_path
        found.append(Change(Entry(old_path, old_mode, old_id), Entry(new_path, new_mode, new_id)))
    return found


def text(git: Git, entry: Entry) -> str:
    """Return a file's content or a link's target, and "" for anything else."""
    if entry.mode in (ABSENT, SUBMODULE):
        return ""
    return git.run("cat-file", "blob", entry.object_id, check=True).out


def commit(git: Git, tree: str, parents: Sequence[str], message: str = "Snapshot") -> str:
    """Make a commit that is on no branch, under git-paw's own name."""
    arguments = []
    for parent in dict.fromkeys(parents):
        arguments += ["-p", parent]
    return git.with_env(OWN_IDENTITY)("commit-tree", "--no-gpg-sign", *arguments, tree, input=message)


def with_blobs(git: Git, tree: str, blobs: Mapping[str, str]) -> str:
    """Return a tree in which files that this one has hold other blobs. `blobs` is by path, and the modes stay."""
    lines = []
    for line in git.names("ls-tree", "-z", "--full-tree", tree):
        facts, _, name = line.partition("\t")
        mode, kind, object_id = facts.split()
        folder = f"{name}/"
        inside = {path.removeprefix(folder): blob for path, blob in blobs.items() if path.startswith(folder)}
        if kind == "tree" and inside:
            object_id = with_blobs(git, object_id, inside)
        elif mode in FILES:
            object_id = blobs.get(name, object_id)
        lines.append(f"{mode} {kind} {object_id}\t{name}\0")
    return git("mktree", "-z", "--missing", input="".join(lines))
