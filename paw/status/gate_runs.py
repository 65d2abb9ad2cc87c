"""Which gate runs are under way, and which ones a command is waiting for.

This is how processes share the slots: testing ahead gives way to a command, unless it is running what that wants.
Each record is tied to a lock, so one that a killed process has left counts for nothing.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project


class Run(NamedTuple):
    slot: str
    lock: str  # the slot's
    pid: int
    key: str  # the same for any run whose result would serve in its place
    label: str
    commit: str
    log: str
    began: float
    ahead: bool


class _Claim(NamedTuple):
    keys: Sequence[str]


def _runs(project: Project) -> Table[Run]:
    return project.table(tables.GATE_RUNS, Run)


def _claims(project: Project) -> Table[_Claim]:
    """Return the claims, by the name of their lock."""
    return project.table(tables.GATE_CLAIMS, _Claim)


@contextmanager
def shown(project: Project, run: Run) -> Iterator[None]:
    """Show a run for as long as the block lasts. The caller holds the slot's lock."""
    _runs(project).put(run.slot, run)
    try:
        yield
    finally:
        _runs(project).delete(run.slot)


def under_way(project: Project) -> list[Run]:
    return [run for run in _runs(project).all() if project.holder(run.lock) == run.pid]


@contextmanager
def claiming(project: Project) -> Iterator[Callable[[Sequence[str]], None]]:
    """Keep testing ahead out of the slots while the block lasts. Yield a way to say which runs may go on.

    Until that is first called, the runs under way go on, and no new one starts.
    """
    name = f"gate-claims/{os.urandom(6).hex()}"

    def want(keys: Sequence[str]) -> None:
        _claims(project).put(name, _Claim(keys))

    try:
        with project.lock(name):
            yield want
    finally:
        _drop(project, name)


def is_claimed(project: Project) -> bool:
    """Say whether a command is using the gates, or is about to."""
    locks = project.folder.glob("gate-claims/*.lock")
    return any(project.holder(f"gate-claims/{path.stem}") for path in locks)


def wanted(project: Project) -> set[str] | None:
    """Return the keys of the runs that commands are waiting for, or None if no command has said."""
    found = None
    for name, claim in _claims(project).items().items():
        if project.holder(name):
            found = {*(found or ()), *claim.keys}
        else:
            _drop(project, name)
    return found


def _drop(project: Project, name: str) -> None:
    _claims(project).delete(name)
    (project.folder / f"{name}.lock").unlink(missing_ok=True)
