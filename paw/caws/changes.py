"""Asks git for the facts that the gates judge."""

import re
from collections.abc import Iterator

from paw.caws.gates import FileChange, Marker, MeasuredChange
from paw.system.git import Git
from paw.system.text import one_line

_WORDS = "TODO|FIXME|XXX|HACK"
_MARKER = re.compile(rf"(?:^|#|//|/\*|\*|--|;|%|\"\"\")[ \t]*(?:{_WORDS})\b")  # at the start of a comment
_PATHS_PER_CALL = 500
_DIFF = ("-c", "core.quotePath=false", "diff-tree", "-r", "-M", "--no-ext-diff", "--ignore-submodules=none")


def between(git: Git, old: str, new: str) -> MeasuredChange:
    """Measure the change between two trees.

    Run this in the main checkout, so that a branch's own `.gitattributes` cannot hide its lines.
    """
    files = list(_changed_files(git, old, new))
    grown = [file.path for file in files if file.added > file.removed]
    line_counts = _line_counts(git, new, grown)
    files = [file._replace(lines=line_counts.get(file.path, 0)) for file in files]
    patch = git(*_DIFF, "-p", "-U0", f"-G{_WORDS}", old, new)
    return MeasuredChange(files, list(_markers(patch)))


def _changed_files(git: Git, old: str, new: str) -> Iterator[FileChange]:
    fields = iter(git.names(*_DIFF, "--numstat", "-z", old, new))
    for field in fields:
        added, removed, path = field.split("\t", 2)
        renamed_from = None
        if not path:  # a rename, whose two paths follow
            renamed_from = next(fields)
            path = next(fields)
        yield FileChange(path, _count(added), _count(removed), renamed_from)


def _count(field: str) -> int:
    """Read a count of --numstat, which is `-` for a binary file."""
    if field == "-":
        return 0
    return int(field)


def _line_counts(git: Git, tree: str, paths: list[str]) -> dict[str, int]:
    """Count the lines of those paths that are text files."""
    command = ("--literal-pathspecs", "grep", "--no-color", "-czI", "-e", "", tree, "--")
    counts = {}
    for start in range(0, len(paths), _PATHS_PER_CALL):
        output = git.run(*command, *paths[start : start + _PATHS_PER_CALL]).out
        for name, count in re.findall(r"([^\0]*)\0(\d+)\n", output):
            path = name.removeprefix(f"{tree}:")
            counts[path] = int(count)
    return counts


def _markers(patch: str) -> Iterator[Marker]:
    """Yield the added lines that mark unfinished work."""
    path = ""
    number = None  # of the next added line; None while in a file's header
    for line in patch.split("\n"):
        hunk = re.match(r"@@ \S+ \+(\d+)", line)
        if line.startswith("diff --git "):
            number = None
        elif hunk:
            number = int(hunk[1])
        elif number is None:
            if line.startswith("+++ "):
                path = line.removeprefix("+++ ").strip('"\t').removeprefix("b/")
        elif line.startswith("+"):
            added = line.removeprefix("+")
            if _MARKER.search(added.strip()):
                yield Marker(f"{path}:{number}", one_line(added, 120))
            number += 1
