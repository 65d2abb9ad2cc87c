"""Finds what to compare an agent's work with, so that only what it did after the last review shows.

The reviewed commit itself will not do: after a rebase or a merge of the base, other people's changes would show too.
"""

from collections.abc import Sequence

from paw.review.verdicts import Verdict
from paw.system import trees
from paw.system.git import INERT, Git

_MERGED_WITH_CONFLICTS = 1  # as the exit status of `git merge-tree`


def since(store: Git, verdict: Verdict | None, start: str, heads: Sequence[str]) -> str:
    """Return the reviewed work as it would be on `start`, which holds all that `heads` have taken from others.

    Where it conflicts with `start`, the result has conflict markers, so a diff shows how the agent settled that.
    Without a review, or once git has pruned what was reviewed, all of the work is new.
    """
    if not verdict or not _exists(store, verdict.tip) or not _exists(store, verdict.start):
        return start
    if start == verdict.start:
        return verdict.tip
    if store.is_ancestor(verdict.tip, start):  # the reviewed work has landed
        return start
    base_went_back = store.is_ancestor(start, verdict.start)
    if base_went_back and store.is_ancestor(verdict.start, heads[0]):  # and the branch did not follow it
        return verdict.tip
    return _replayed(store, verdict, start)


def _replayed(store: Git, verdict: Verdict, start: str) -> str:
    """Merge the reviewed change onto `start`. Throwaway commits name the ancestor, which git 2.39 has no option for."""
    ancestor = trees.commit(store, f"{verdict.start}^{{tree}}", [])
    base = trees.commit(store, f"{start}^{{tree}}", [ancestor])
    reviewed = trees.commit(store, f"{verdict.tip}^{{tree}}", [ancestor])
    merged = store.run(*INERT, "merge-tree", "--write-tree", "--no-messages", base, reviewed)
    if merged.code > _MERGED_WITH_CONFLICTS or not merged.out:
        return start
    return merged.out.partition("\n")[0]


def _exists(git: Git, name: str) -> bool:
    return git.ask("cat-file", "-e", f"{name}^{{tree}}") is not None
