"""git does not record that a squash commit holds a branch, so git-paw does.

A branch that goes on after a squash would otherwise bring its old commits to every later merge with its
base, where they conflict with its own new ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

from paw.session import snapshot
from paw.state.database import Table
from paw.state.project import Project


class Squash(NamedTuple):
    tip: str


def table(project: Project) -> Table[Squash]:
    """By the squash commit."""
    return project.table("kept.squashes", Squash)


def held(project: Project, tip: str, base: str) -> list[str]:
    """The commits up to `tip` that `base` holds as squashes."""
    known = table(project).items()
    own = set(project.git("rev-list", tip, "--not", base, "--").split()) if known else set()
    return [one.tip for commit, one in known.items() if one.tip in own and project.git.is_ancestor(commit, base)]


def grafted(project: Project, base: str, tips: Sequence[str]) -> str:
    """What to merge with in place of `base`: the same content, with the `held` tips as further parents."""
    if not tips:
        return base
    return snapshot.commit(project.git, f"{base}^{{tree}}", [base, *tips], "Record squashed commits as merged")
