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


def conditions(project: Project, commands: Sequence[str]) -> Conditions:
    """Take the conditions as they are now."""
    provisioner = Provisioner(project)
    salt = _salt(project)
    variables = environment.inherited()
    hook = provisioner.settings.hooks.on_create or ""
    hook_files = [Path(word) for word in stamps.words(hook) if os.path.isabs(word) and os.path.isfile(word)]
    hook_files.append(provisioner.hooks / "post-checkout")
    settings = (provisioner.settings, project.config.land.keep, project.config.sandbox)
    return Conditions(
        commands=stamps.digest(salt, commands),
        set_up=stamps.digest(salt, settings, [stamps.of_path(file) for file in hook_files]),
        programs=stamps.of_programs([*commands, hook], variables, project.root),
        copied={name: stamps.digest(salt, stamps.of_path(project.root / name)) for name in provisioner.sources},
        variables=stamps.of_variables(variables, salt),
    )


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
        found = self._table.get(_key(tree, now))
        return found is not None and not _changes(found, now)

    def changes(self, tree: str, now: Conditions) -> list[str]:
        """Say what has changed since the tree last passed, if it ever has."""
        earlier = [found for key, found in self._table.items().items() if key.startswith(f"{tree}/")]
        if not earlier or self.has(tree, now):
            return []
        return _changes(max(earlier, key=lambda found: found.at), now)

    def remember(self, tree: str, now: Conditions, borrowed: Mapping[str, str]) -> None:
        with self._project.db.transaction():
            self._table.put(_key(tree, now), _Pass(time.time(), *now, borrowed))
            for old in list(self._table.items())[:-MAX_PASSES]:
                self._table.delete(old)

    def forget(self, tree: str, now: Conditions) -> None:
        self._table.delete(_key(tree, now))


def _key(tree: str, now: Conditions) -> str:
    return f"{tree}/{stamps.digest(now)}"


def _changes(before: _Pass, now: Conditions) -> list[str]:
    changes = []
    if before.commands != now.commands:
        changes.append("the commands")
    if before.set_up != now.set_up:
        changes.append("the set-up")
    copied = _differing(before.copied, now.copied)
    copied += [source for source, stamp in before.borrowed.items() if stamps.of_path(Path(source)) != stamp]
    if copied:
        changes.append(f"the copied files ({listed(copied)})")
    variables = _differing(before.variables, now.variables)
    if variables:
        changes.append(f"the environment ({listed(variables)})")
    if before.programs != now.programs and before.commands == now.commands and "PATH" not in variables:
        changes.append("the installed programs")
    return changes


def _differing(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return sorted(name for name in {*before, *now} if before.get(name) != now.get(name))
