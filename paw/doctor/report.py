"""Runs doctor's checks, group by group. One that breaks is a finding, and the others still run."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from paw.config.load import load
from paw.config.settings import Settings
from paw.doctor import leftovers, machine, repository
from paw.doctor.check import Check, Status
from paw.errors import PawError
from paw.state.project import Project

_ORDER: list[Status] = ["ok", "warn", "fail"]
# Each with whether it reads the config.
_GROUPS: list[tuple[str, Callable[[Project], Iterable[Check]], bool]] = [
    ("Config", repository.config, False),
    ("Spec system", repository.specs, True),
    ("Bundled scripts", machine.scripts, False),
    ("Broker", repository.broker, True),
    ("Supervisor", machine.supervisor, True),
    ("Sandbox", machine.sandbox, True),
    ("Governance", repository.governance, False),
    ("Hygiene", leftovers.ignoring, False),
    ("Hygiene", leftovers.session, False),
    ("Hygiene", leftovers.registrations, False),
    ("Hygiene", leftovers.leftovers, True),
]


def checks(live: bool = False, disk: bool = False) -> Iterator[Check]:
    """Of the repository that the caller is in."""
    project, settings, broken = None, Settings(), None
    try:
        project = Project.find(read_only=True)
        place = Check("git repository", "ok", str(project.root))
    except PawError as error:
        place = Check(
            "git repository", "fail", str(error).split("; ")[0], "Run this in a repository, or run `git init`."
        )
    try:
        settings = project.config if project else load(None).settings
    except PawError as error:
        broken = Check("config.toml", "fail", str(error), "Correct it.", "Config")
    yield from _group("Environment", lambda: [*machine.programs(settings), place])
    yield from _group("CLIs", partial(machine.clis, settings, project))
    if project:
        for name, check, configured in [*_GROUPS, *[("Disk", leftovers.disk, True)] * disk]:
            if not (configured and broken):
                yield from _group(name, partial(check, project))
    elif broken:
        yield broken
    if live:
        yield from _group("Live smoke", partial(_live, project))


def worst(found: Iterable[Check]) -> Status:
    return max((check.status for check in found), key=_ORDER.index)


def _group(name: str, run: Callable[[], Iterable[Check]]) -> Iterator[Check]:
    try:
        for check in run():
            yield check._replace(group=name)
    except sqlite3.Error as error:
        remedy = "Check the disk. Worktrees, branches and checkpoints do not depend on this file."
        yield Check("session database", "fail", f"it cannot be read: {error}", remedy, name)
    except (PawError, OSError, ValueError) as error:
        yield Check(name.lower(), "warn", f"could not be checked: {error}", "Put that right, and run this again.", name)


def _live(project: Project | None) -> Iterator[Check]:
    from paw.doctor import selftest

    try:
        if selftest.run(project.root if project else None):
            yield Check("session lifecycle", "ok", "start, add, remove and stop all worked")
        else:
            yield Check("session lifecycle", "warn", "skipped: tmux not available", "Install tmux.")
    except PawError as error:
        yield Check("session lifecycle", "fail", str(error), "Put right what it names; `git paw selftest` tries again.")
