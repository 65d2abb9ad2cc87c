"""Runs doctor's checks, group by group. One that breaks is a finding, and the others still run."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from paw.config.load import load
from paw.config.settings import Settings
from paw.doctor import hosts, leftovers, machine, repository
from paw.doctor.check import Check, Status
from paw.errors import PawError
from paw.state.project import Project

_ORDER: list[Status] = ["ok", "warn", "fail"]


class _Group(NamedTuple):
    name: str
    run: Callable[[Project], Iterable[Check]]
    reads_config: bool = False  # so it is skipped if that is broken


_GROUPS = [
    _Group("Config", repository.config),
    _Group("Spec system", repository.specs, reads_config=True),
    _Group("Bundled scripts", machine.scripts),
    _Group("Broker", repository.broker, reads_config=True),
    _Group("Supervisor", machine.supervisor, reads_config=True),
    _Group("Sandbox", machine.sandbox, reads_config=True),
    _Group("Hosts", hosts.checks, reads_config=True),
    _Group("Governance", repository.governance),
    _Group("Hygiene", leftovers.ignoring),
    _Group("Hygiene", leftovers.session),
    _Group("Hygiene", leftovers.registrations),
    _Group("Hygiene", leftovers.leftovers, reads_config=True),
]
_DISK = _Group("Disk", leftovers.disk, reads_config=True)


def checks(live: bool = False, disk: bool = False) -> Iterator[Check]:
    """Check the machine, and the repository that the caller is in."""
    project = None
    try:
        project = Project.find(read_only=True)
        repository_check = Check("git repository", "ok", str(project.root))
    except PawError as error:
        cause = str(error).split("; ")[0]
        repository_check = Check("git repository", "fail", cause, "Run this in a repository, or run `git init`.")

    config_failure = None
    try:
        settings = project.config if project else load(None).settings
    except PawError as error:
        settings = Settings()
        config_failure = Check("config.toml", "fail", str(error), "Correct it.", "Config")

    yield from _run_group("Environment", lambda: [*machine.programs(settings), repository_check])
    yield from _run_group("CLIs", partial(machine.clis, settings, project))
    if project:
        groups = [*_GROUPS, _DISK] if disk else _GROUPS
        for group in groups:
            if group.reads_config and config_failure:
                continue
            yield from _run_group(group.name, partial(group.run, project))
    elif config_failure:
        yield config_failure
    if live:
        yield from _run_group("Live smoke", partial(_live, project))


def worst(found: Iterable[Check]) -> Status:
    """Return the worst status among the checks."""
    return max((check.status for check in found), key=_ORDER.index)


def _run_group(name: str, run: Callable[[], Iterable[Check]]) -> Iterator[Check]:
    """Yield a group's checks under its name, and turn an error in them into one more."""
    try:
        for check in run():
            yield check._replace(group=name)
    except sqlite3.Error as error:
        remedy = "Check the disk. Worktrees, branches and checkpoints do not depend on this file."
        yield Check("session database", "fail", f"it cannot be read: {error}", remedy, name)
    except (PawError, OSError, ValueError) as error:
        yield Check(name.lower(), "warn", f"could not be checked: {error}", "Put that right, and run this again.", name)


def _live(project: Project | None) -> Iterator[Check]:
    """Run the self-test as a check."""
    from paw.doctor import selftest

    try:
        if selftest.run(project.root if project else None):
            yield Check("session lifecycle", "ok", "start, add, remove and stop all worked")
        else:
            yield Check("session lifecycle", "warn", "skipped: tmux not available", "Install tmux.")
    except PawError as error:
        yield Check("session lifecycle", "fail", str(error), "Put right what it names; `git paw selftest` tries again.")
