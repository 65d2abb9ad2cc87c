"""Asks git for the facts that the gates judge."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from paw.governance.gates import Change, FileChange
from paw.system.git import Git, git_dir
from paw.system.text import one_line

_WORDS = "TODO|FIXME|XXX|HACK"
_MARKER = re.compile(rf"(?:^|#|//|/\*|\*|--|;|%|\"\"\")[ \t]*(?:{_WORDS})\b")  # at the start of a comment
_DIFF = ("-c", "core.quotePath=false", "diff-tree", "-r", "-M", "--no-ext-diff", "--ignore-submodules=none")


def between(git: Git, old: str, new: str) -> Change:
    """Run this in the main checkout, so that a branch's own `.gitattributes` cannot hide its lines."""
    files, fields = [], iter(git.names(*_DIFF, "--numstat", "-z", old, new))
    for field in fields:
        added, removed, path = field.split("\t", 2)
        source, path = (None, path) if path else (next(fields), next(fields))
        files.append(FileChange(path, int(added.strip("-") or 0), int(removed.strip("-") or 0), source))
    sizes = _line_counts(git, new, [file.path for file in files if file.added > file.removed])
    patch = git(*_DIFF, "-p", "-U0", f"-G{_WORDS}", old, new)
    return Change([file._replace(lines=sizes.get(file.path, 0)) for file in files], list(_markers(patch)))


def _line_counts(git: Git, tree: str, paths: list[str]) -> dict[str, int]:
    counts = {}
    for start in range(0, len(paths), 500):
        asked = ("--literal-pathspecs", "grep", "--no-color", "-czI", "-e", "", tree, "--")
        for name, count in re.findall(r"([^\0]*)\0(\d+)\n", git.run(*asked, *paths[start : start + 500]).out):
            counts[name.removeprefix(f"{tree}:")] = int(count)
    return counts


def _markers(patch: str) -> Iterator[tuple[str, str]]:
    path, number = "", None
    for line in patch.split("\n"):
        if line.startswith("diff --git "):
            number = None
        elif hunk := re.match(r"@@ \S+ \+(\d+)", line):
            number = int(hunk[1])
        elif number is None:
            path = line[4:].strip('"\t').removeprefix("b/") if line.startswith("+++ ") else path
        elif line.startswith("+"):
            if _MARKER.search(line[1:].strip()):
                yield f"{path}:{number}", one_line(line[1:], 120)
            number += 1


@contextmanager
def private_index(git: Git) -> Iterator[Git]:
    with tempfile.TemporaryDirectory(prefix="git-paw-") as folder:
        yield git.with_env({"GIT_INDEX_FILE": os.path.join(folder, "index")})


def present_tree(checkout: Path) -> str:
    """A tree of what a checkout holds now, committed or not. Its index is left alone."""
    with private_index(Git(checkout)) as git:
        if (index := git_dir(checkout) / "index").exists():
            shutil.copy2(index, str(git.env["GIT_INDEX_FILE"]))  # git trusts entries by the index's mtime
        if hidden := [entry[2:] for entry in git.names("ls-files", "-vz") if entry[0].islower()]:
            git("update-index", "--no-assume-unchanged", "-z", "--stdin", input="\0".join(hidden) + "\0")
        git("add", "--all")
        return git("write-tree")
