"""Asks git for the facts that the gates judge."""

import re
from collections.abc import Iterator

from paw.caws.gates import Change, FileChange
from paw.system.git import Git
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
