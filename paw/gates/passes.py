"""Remembers which trees passed the gates and under what conditions, so that `land` need not repeat `verify`."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from paw.gates import stamps
from paw.state import tables
from paw.state.project import Project
from paw.system import environment
from paw.system.text import listed
from paw.worktree.setup import Provisioner

MAX_PASSES = 500


class Conditions(NamedTuple):
    """All that could change a result, apart from the tree. Each value is a digest."""

    commands: str
    set_up: str
    programs: str
    copied: Mapping[str, str]  # by file name
    variables: Mapping[str, str]  # by variable name


class _Pass(NamedTuple):
    at: float
    commands: str = ""
    set_up: str = ""
    programs: str = ""
    copied: Mapping[str, str] = {}
    variables: Mapping[str, str] = {}
    borrowed: Mapping[str, str] = {}  # by the path of what the set-up linked to


class _Salt(NamedTuple):
    value: str


def conditions(project: Project, commands: Sequence[str], sent: Mapping[str, str] | None = None) -> Conditions:
    """Take the conditions as they are now. `sent` are the variables that a host has from the hub."""
    provisioner = Provisioner(project)
    salt = _salt(project)
    variables = {**environment.inherited(), **(sent or {})}
    hook = provisioner.settings.hooks.on_create or ""
    settings = (provisioner.settings, project.config.land.keep, project.config.sandbox)

    copied = {}
    for name in provisioner.sources:
        stamp = stamps.of_path(project.root / name)
        copied[name] = stamps.digest(salt, stamp)

    return Conditions(
        commands=stamps.digest(salt, commands),
        set_up=stamps.digest(salt, settings, _hook_stamps(provisioner, hook)),
        programs=stamps.of_programs([*commands, hook], variables, project.root),
        copied=copied,
        variables=stamps.of_variables(variables, salt),
    )


def _hook_stamps(provisioner: Provisioner, hook: str) -> list[str]:
    """Stamp the files outside the tree that the set-up's hooks run."""
    found = []
    for word in stamps.words(hook):
        if os.path.isabs(word) and os.path.isfile(word):
            found.append(stamps.of_path(Path(word)))
    found.append(stamps.of_path(provisioner.hooks / "post-checkout"))
    return found


def _salt(project: Project) -> str:
    salts = project.table(tables.PASS_SALT, _Salt)
    with project.db.transaction():
        salt = salts.get("") or _Salt(os.urandom(16).hex())
        salts.put("", salt)
    return salt.value


class Passes:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._table = project.table(tables.PASSES, _Pass)

    def has(self, tree: str, now: Conditions) -> bool:
        """Say whether the tree has passed under these conditions."""
        found = self._table.get(key(tree, now))
        return found is not None and not _changes(found, now)

    def changes(self, tree: str, now: Conditions) -> list[str]:
        """Say what has changed since the tree last passed, if it ever has."""
        if self.has(tree, now):
            return []
        earlier = []
        for name, found in self._table.items().items():
            if name.startswith(f"{tree}/"):
                earlier.append(found)
        if not earlier:
            return []
        latest = max(earlier, key=lambda found: found.at)
        return _changes(latest, now)

    def remember(self, tree: str, now: Conditions, borrowed: Mapping[str, str]) -> None:
        """Store a pass, and drop the oldest ones."""
        passed = _Pass(time.time(), *now, borrowed)
        with self._project.db.transaction():
            self._table.put(key(tree, now), passed)
            for old in list(self._table.items())[:-MAX_PASSES]:
                self._table.delete(old)

    def forget(self, tree: str, now: Conditions) -> None:
        self._table.delete(key(tree, now))


def key(tree: str, now: Conditions) -> str:
    return f"{tree}/{stamps.digest(now)}"


def _changes(before: _Pass, now: Conditions) -> list[str]:
    """Name what differs from an earlier pass, for the person."""
    changes = []
    if before.commands != now.commands:
        changes.append("the commands")
    if before.set_up != now.set_up:
        changes.append("the set-up")

    copied = _differing(before.copied, now.copied)
    for source, stamp in before.borrowed.items():
        if stamps.of_path(Path(source)) != stamp:
            copied.append(source)
    if copied:
        changes.append(f"the copied files ({listed(copied)})")

    variables = _differing(before.variables, now.variables)
    if variables:
        changes.append(f"the environment ({listed(variables)})")

    # Other commands or another PATH mean other programs, which goes without saying.
    is_explained = before.commands != now.commands or "PATH" in variables
    if before.programs != now.programs and not is_explained:
        changes.append("the installed programs")
    return changes


def _differing(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return sorted(name for name in {*before, *now} if before.get(name) != now.get(name))
