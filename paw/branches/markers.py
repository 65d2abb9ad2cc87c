"""Finds the markers of an unresolved conflict, which tests often do not notice."""

import re

from paw.system import trees
from paw.system.git import INERT, Git

DEFAULT_SIZE = 7
SUSPECT_LINE = "^(<<<|>>>)"  # for `git diff -G`


def added(git: Git, before: str, after: str) -> list[str]:
    """List the text files that hold more conflict markers in one tree than in an earlier one.

    A file that is meant to show markers says so as it does to git, with the `conflict-marker-size` attribute.
    """
    suspects = trees.changes(git, before, after, "-M", "--text", "--no-textconv", f"-G{SUSPECT_LINE}")
    marked = []
    for old, new in suspects:
        if new.mode not in trees.FILES:
            continue
        size = _marker_size(git, new.path)
        if _count(trees.text(git, new), size) > _count(trees.text(git, old), size):
            marked.append(new.path)
    return marked


def _marker_size(git: Git, path: str) -> int:
    _, _, value = git.names(*INERT, "check-attr", "-z", "conflict-marker-size", "--", path)
    return int(value) if value.isdecimal() else DEFAULT_SIZE


def _count(text: str, size: int) -> int:
    """Count the lines that open or close a conflict. A row of "=" alone may underline a heading."""
    if "\0" in text:
        return 0
    return len(re.findall(rf"^(?:<{{{size}}}|>{{{size}}})(?: |\r?$)", text, re.MULTILINE))
