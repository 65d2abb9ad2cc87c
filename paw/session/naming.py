"""Branch names that git will take, and the worktree folders that go with them."""

import os
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

from paw.errors import PawError
from paw.state.project import Project

MAX_BRANCH_BYTES = 150  # it must still fit in a file name, with the project's name beside it
# git-check-ref-format(1), without a process for each name.
_FAULTS = (
    (r"\s", "white space"),
    (r"[\x00-\x1f\x7f~^:?*\[\\]", "one of ~ ^ : ? * [ \\ or a control character"),
    (r"\.\.|@\{|//", "'..', '@{' or '//'"),
    (r"^[-/]|[/.]$", "a leading - or /, or a trailing / or ."),
    (r"(^|/)\.|\.lock(/|$)", "a part that starts with . or ends with .lock"),
    (r"^(HEAD|@|refs/.*|)$", "a name that git keeps for itself"),
)


def check_branch(name: str) -> None:
    for pattern, fault in _FAULTS:
        if re.search(pattern, name):
            tidy = re.sub(r"[^\w/]+", "-", name).strip("-/").replace("//", "/") or "feat/topic"
            raise PawError(f"{name!r} is not a valid branch name: it has {fault}. Try '{tidy}'.")
    if len(os.fsencode(name)) > MAX_BRANCH_BYTES:
        raise PawError(f"the branch name '{name[:40]}…' is longer than {MAX_BRANCH_BYTES} bytes; shorten it")


def check_together(branches: Collection[str]) -> None:
    """A branch cannot also be the folder of another."""
    for name in branches:
        for slash in re.finditer("/", name):
            if (folder := name[: slash.start()]) in branches:
                raise PawError(f"git cannot hold both the branches '{folder}' and '{name}'; choose another name")


def worktree_paths(project: Project, branch: str) -> list[Path]:
    """Where the configured placement puts the branch's worktree, then where the other would."""
    name = re.sub(r"[^A-Za-z0-9._-]", "", branch.replace("/", "-")).strip(".") or "agent"
    child = _child_folder(project.root) / name
    sibling = project.root.with_name(f"{project.name}-{re.sub(r'[^A-Za-z0-9]', '-', branch)}")
    return [child, sibling] if project.config.worktree_placement == "child" else [sibling, child]


@cache
def _child_folder(root: Path) -> Path:
    return (root / ".git-paw/worktrees").resolve()


def unused(name: str, taken: Collection[str]) -> str:
    """The name, or else the first of name-2, name-3… that is free."""
    candidates = (name if number == 1 else f"{name}-{number}" for number in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)
