"""Branch names that git will take, and the worktree folders that go with them."""

import os
import re
from collections.abc import Collection, Sequence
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


_NAME_WORDS = 5
_NAME_LENGTH = 40
_FILLERS = frozenset(("a", "an", "the", "please", "to", "of", "for", "in", "on", "and", "that", "is", "it", "with"))


def branch_for(text: str) -> str:
    """Name a branch after the first words of a task, such as add-csv-export."""
    import unicodedata

    first_line = next((line for line in text.splitlines() if re.search(r"\w", line)), "")
    prose = re.sub(r"\w+://\S+|['\u2019]", "", first_line[:500])
    letters = unicodedata.normalize("NFKD", prose.casefold())
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter))
    words = re.findall(r"[a-z0-9]+", unaccented)
    telling = [word[:_NAME_LENGTH] for word in words if word not in _FILLERS][:_NAME_WORDS]
    while len("-".join(telling)) > _NAME_LENGTH:
        telling.pop()
    return "-".join(telling) or "task"


def check_branch(name: str) -> None:
    for pattern, fault in _FAULTS:
        if re.search(pattern, name):
            tidy = re.sub(r"[^\w/]+", "-", name).strip("-/").replace("//", "/") or "feat/topic"
            raise PawError(f"{name!r} is not a valid branch name: it has {fault}. Try '{tidy}'.")
    if len(os.fsencode(name)) > MAX_BRANCH_BYTES:
        raise PawError(f"the branch name '{name[:40]}…' is longer than {MAX_BRANCH_BYTES} bytes; shorten it")


def check_together(existing: Collection[str], new: Sequence[str]) -> None:
    """Refuse a new branch that git could not tell from another, or keep beside it, on every disk.

    Branches are files, so one cannot be the folder of another, and many disks ignore letter case.
    """
    owners: dict[str, dict[str, str]] = {}  # by a folded name or folder: each spelling, with a branch that has it
    for branch in existing:
        for spelling in _spellings(branch):
            owners.setdefault(_folded(spelling), {})[spelling] = branch
    branches = set(existing)
    for branch in new:
        for spelling in _spellings(branch):
            known = owners.setdefault(_folded(spelling), {})
            if known and spelling not in known:
                other = next(iter(known.values()))
                raise PawError(
                    f"'{branch}' and the branch '{other}' would collide on a disk that ignores letter case; "
                    "choose another name"
                )
            if spelling in known and (spelling == branch or spelling in branches):
                other = spelling if spelling in branches else known[spelling]
                raise PawError(f"git cannot hold both the branches '{other}' and '{branch}'; choose another name")
            known[spelling] = branch
        branches.add(branch)


def _spellings(branch: str) -> list[str]:
    """List the branch's folders, outermost first, and then its name."""
    parts = branch.split("/")
    return ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]


def _folded(name: str) -> str:
    if name.isascii():
        return name.lower()
    import unicodedata

    return unicodedata.normalize("NFD", name).casefold()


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
