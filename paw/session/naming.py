"""Branch names that git will take, and the worktree folders that go with them."""

import os
import re
from collections.abc import Collection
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


def check_branch(name: str, others: Collection[str]) -> None:
    """`others` are the branches that exist or are about to."""
    for pattern, fault in _FAULTS:
        if re.search(pattern, name):
            tidy = re.sub(r"[^\w/]+", "-", name).strip("-/").replace("//", "/") or "feat/topic"
            raise PawError(f"{name!r} is not a valid branch name: it has {fault}. Try '{tidy}'.")
    if len(os.fsencode(name)) > MAX_BRANCH_BYTES:
        raise PawError(f"the branch name '{name[:40]}…' is longer than {MAX_BRANCH_BYTES} bytes; shorten it")
    for other in others:
        if name.startswith(f"{other}/") or other.startswith(f"{name}/"):
            raise PawError(f"git cannot hold both the branches '{name}' and '{other}'; choose another name")


def worktree_paths(project: Project, branch: str) -> list[Path]:
    """Where the configured placement puts the branch's worktree, then where the other would."""
    name = re.sub(r"[^A-Za-z0-9._-]", "", branch.replace("/", "-")).strip(".") or "agent"
    child = project.root / ".git-paw/worktrees" / name
    sibling = project.root.parent / f"{project.name}-{re.sub(r'[^A-Za-z0-9]', '-', branch)}"
    return [
        path.resolve()
        for path in ([child, sibling] if project.config.worktree_placement == "child" else [sibling, child])
    ]


def unused(name: str, taken: Collection[str]) -> str:
    """The name, or else the first of name-2, name-3… that is free."""
    candidates = (name if number == 1 else f"{name}-{number}" for number in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)
