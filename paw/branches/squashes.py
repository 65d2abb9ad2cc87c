"""Records which branch a squashed or replayed landing holds, which git does not.

A branch that goes on afterwards would otherwise bring its old commits to every later merge with its
base, where they conflict with its own new ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project
from paw.system import trees
from paw.system.git import Git

MAX_RECENT = 50


class Squash(NamedTuple):
    tip: str
    elsewhere: bool = False  # not git-paw's, so it holds all up to `tip`, and not just the agent's own commits
    complete: bool = False  # git-paw's, and it left none of the branch's commits out

    @property
    def is_whole(self) -> bool:
        """Say whether it holds `tip` with all its history."""
        return self.elsewhere or self.complete


def table(project: Project) -> Table[Squash]:
    """Return the records. A key begins with the commit that landed, which may hold several branches."""
    return project.table(tables.SQUASHES, Squash)


def record(project: Project, commit: str, squash: Squash) -> None:
    table(project).put(f"{commit} {squash.tip}", squash)


def known(project: Project) -> list[tuple[str, Squash]]:
    """List each record with the commit that landed, oldest first."""
    return [(key.partition(" ")[0], squash) for key, squash in table(project).items().items()]


class Held(NamedTuple):
    """The commits of a branch that its base holds as squashes."""

    tips: Sequence[str] = ()
    whole: Sequence[str] = ()  # those of them that it holds with all their history


def held(project: Project, tip: str, base: str) -> Held:
    """Find the commits up to `tip` that `base` holds as squashes."""
    records = known(project)
    if not records:
        return Held()
    git = trees.as_stored(project.git)
    lacking = set(git("rev-list", tip, "--not", base, "--").split())
    found = [one for commit, one in records if one.tip in lacking and _has_reached(git, records, commit, base)]
    whole = [one.tip for one in found if one.is_whole]
    whole += _held_with_others(git, records, lacking, tip, base, whole)
    tips = [*(one.tip for one in found), *whole]
    return Held(list(dict.fromkeys(tips)), whole)


def _has_reached(git: Git, records: Sequence[tuple[str, Squash]], commit: str, base: str) -> bool:
    """Say whether `base` holds a squash: itself, or inside the later squash of a branch that it landed on."""
    if git.is_ancestor(commit, base):
        return True
    for later, squash in reversed(records[-MAX_RECENT:]):
        if later == commit:
            break
        if squash.is_whole and git.is_ancestor(commit, squash.tip) and _has_reached(git, records, later, base):
            return True
    return False


def _held_with_others(
    git: Git, records: Sequence[tuple[str, Squash]], lacking: set[str], tip: str, base: str, found: Sequence[str]
) -> list[str]:
    """List the commits up to `tip`, beyond those `found`, that `base` holds by the squash of another branch.

    A branch may be built on an early commit of another, or be merged into another, which went on and was squashed.
    """
    whole = [(commit, one.tip) for commit, one in records if one.is_whole]
    recent = whole[-MAX_RECENT:]
    if not recent:
        return []
    other_tips = [other_tip for _, other_tip in recent]
    squashed = git("rev-list", "--ignore-missing", *other_tips, "--not", base, *found, "--").split()
    if lacking.isdisjoint(squashed):
        return []
    shared_commits = []
    for commit, other_tip in recent:
        shared = git.ask("merge-base", tip, other_tip)
        if shared and shared in lacking and _has_reached(git, records, commit, base):
            shared_commits.append(shared)
    return shared_commits


def grafted(project: Project, base: str, tips: Sequence[str]) -> str:
    """Return a commit with the content of `base` and the tips as further parents, for a trial merge.

    It is git-paw's own, so it must not enter a branch: `history.base_to_merge` makes the one that may.
    """
    if not tips:
        return base
    git = trees.as_stored(project.git)
    return trees.commit(git, f"{base}^{{tree}}", [base, *tips], "Record squashed commits as merged")
