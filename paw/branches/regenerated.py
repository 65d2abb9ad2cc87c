"""Which conflicts `[land.regenerate]` can settle, and what has come of its commands so far.

Nothing here runs a command, so the radar and an agent's own `sync` may ask too. `land/regenerate.py` runs them.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from paw.branches.merge_results import Clash, Merge
from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project
from paw.system import trees

MAX_REMEMBERED = 200


class Job(NamedTuple):
    """One command, and the conflicted files that it is to write."""

    command: str
    clashes: Sequence[Clash]
    tree: str  # what it runs on: the merge, with the target's version of these files

    @property
    def files(self) -> list[str]:
        return [clash.path for clash in self.clashes]


class _Made(NamedTuple):
    blobs: Mapping[str, str]  # by path


class _Refusal(NamedTuple):
    files: Sequence[str]


def can_settle(project: Project, merge: Merge) -> bool:
    """Say whether all that keeps a merge from being clean is in files that a command writes."""
    commands = project.config.land.regenerate
    return merge.only_contents and all(clash.path in commands for clash in merge.clashes)


def is_expected_to_settle(project: Project, merge: Merge) -> bool:
    """Say whether a command could settle a merge, and did not fail to when it last ran on these versions."""
    return can_settle(project, merge) and not refusals(project).get(_conflict_key(project, merge))


def note_outcome(project: Project, merge: Merge, is_settled: bool) -> None:
    """Remember for the radar whether the commands settled a merge. It keeps nobody from trying again."""
    table = refusals(project)
    key = _conflict_key(project, merge)
    if not is_settled:
        with project.db.transaction():
            table.put(key, _Refusal([clash.path for clash in merge.clashes]))
            _forget_oldest(table)
    elif table.get(key):
        table.delete(key)


def refusals(project: Project) -> Table[_Refusal]:
    return project.table(tables.REGENERATED_REFUSALS, _Refusal)


def draft(project: Project, merge: Merge) -> str:
    """Return the merged tree with the first side's version of each conflicted file. It is not fit to land."""
    ours = {clash.path: clash.blobs[1] for clash in merge.clashes}
    return trees.with_blobs(trees.as_stored(project.git), merge.tree, ours)


def settle(project: Project, merge: Merge, run: Callable[[Job], Mapping[str, str]] | None = None) -> str | None:
    """Return the merged tree with its conflicted files written anew.

    `run` returns a job's blobs by path, and is called only if they are not remembered. Without it, that gives None.
    """
    clashes_by_command: dict[str, list[Clash]] = {}
    for clash in merge.clashes:
        command = project.config.land.regenerate[clash.path]
        clashes_by_command.setdefault(command, []).append(clash)

    tree = draft(project, merge)
    for command, clashes in clashes_by_command.items():
        job = Job(command, clashes, tree)
        blobs = _recall(project, job)
        if not blobs and run:
            blobs = _remember(project, job, run(job))
        if not blobs:
            return None
        tree = trees.with_blobs(trees.as_stored(project.git), tree, blobs)
    return tree


def _table(project: Project) -> Table[_Made]:
    return project.table(tables.REGENERATED, _Made)


def _key(job: Job) -> str:
    return hashlib.sha256(ascii(job).encode()).hexdigest()


def _conflict_key(project: Project, merge: Merge) -> str:
    """Name a conflict by its files' versions and commands. The radar may merge the two sides the other way round."""
    facts = []
    for clash in merge.clashes:
        ancestor, *sides = clash.blobs
        facts.append((clash.path, project.config.land.regenerate[clash.path], ancestor, sorted(sides)))
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def _recall(project: Project, job: Job) -> Mapping[str, str] | None:
    made = _table(project).get(_key(job))
    if not made:
        return None
    for blob in made.blobs.values():
        if project.git.run("cat-file", "-e", blob).code:  # no ref keeps it, so `git gc` may take it
            return None
    return made.blobs


def _remember(project: Project, job: Job, blobs: Mapping[str, str]) -> Mapping[str, str]:
    """Store a result, and return it or else the one that another process has stored meanwhile."""
    table = _table(project)
    with project.db.transaction():
        earlier = _recall(project, job)
        if earlier:
            return earlier
        table.put(_key(job), _Made(blobs))
        _forget_oldest(table)
    return blobs


def _forget_oldest(table: Table[_Made] | Table[_Refusal]) -> None:
    for key in list(table.items())[:-MAX_REMEMBERED]:
        table.delete(key)
