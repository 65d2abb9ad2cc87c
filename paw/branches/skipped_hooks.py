"""Remembers the commits that git-paw made without the repository's hooks, so that `land` can run them."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project

# The hooks that can refuse a commit.
NAMES = ("pre-commit", "commit-msg")
_FIRST_WITH_CONFIG_HOOKS = (2, 54)


class Unchecked(NamedTuple):
    commits: Sequence[str] = ()


class Refusal(NamedTuple):
    branch: str


def table(project: Project) -> Table[Unchecked]:
    """Return the records, by branch. One outlives a rebase, which runs no commit hook either."""
    return project.table(tables.SKIPPED_HOOKS, Unchecked)


def add(project: Project, branch: str, commits: Sequence[str]) -> None:
    earlier = table(project).get(branch) or Unchecked()
    table(project).put(branch, Unchecked([*earlier.commits, *commits]))


def refusals(project: Project) -> Table[Refusal]:
    """Return the unchecked commits whose work a hook has since turned down, by commit."""
    return project.table(tables.REFUSED_COMMITS, Refusal)


def folder(project: Project) -> Path:
    """Return the main checkout's hooks folder, which no branch can edit."""
    return project.root / project.git("rev-parse", "--git-path", "hooks")


def installed(project: Project) -> list[str]:
    """List those of NAMES that `git commit` would run in the main checkout."""
    configured = []
    if project.git.version() >= _FIRST_WITH_CONFIG_HOOKS:
        settings = project.git.run("config", "-z", "--get-regexp", r"^hook\..*\.event$").out
        configured = [setting.partition("\n")[2] for setting in settings.split("\0")]
    hooks = folder(project)
    return [name for name in NAMES if name in configured or os.access(hooks / name, os.X_OK)]


def among(project: Project, commits: Collection[str]) -> list[str]:
    """Return those of the commits that no hook has seen, on whichever branch they were made."""
    unchecked = {commit for record in table(project).all() for commit in record.commits}
    return [commit for commit in commits if commit in unchecked]
