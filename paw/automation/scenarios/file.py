"""Reads a scenario file. Unlike the config, it may hold no key that is not understood."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from paw.config import shape
from paw.config.automation import Name, Trigger
from paw.errors import PawError
from paw.system import files

MAX_MEMBERS = 200


def _scenario_name(name: str) -> None:
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,127}", name):
        raise ValueError(f"{name!r} is not a name of up to 128 lower-case letters, digits and hyphens")


def _version(number: int) -> None:
    if number != 1:
        raise ValueError(f"{number} is not a version that this git-paw reads; it reads 1")


def _text(text: str) -> None:
    if "\0" in text or len(text) > 10_000:
        raise ValueError("must be text of at most 10,000 characters")


class Heading(NamedTuple):
    name: Annotated[str, _scenario_name]
    goal: Annotated[str, _text] = ""


class Entry(NamedTuple):
    name: Name
    repo: str = "."
    branch: str | None = None
    agent: str | None = None
    model: str | None = None
    base: str | None = None
    host: str | None = None
    role: Annotated[str, _text] = ""
    task: str = ""
    after: Sequence[str] = ()
    shared: bool = False
    star: bool = False
    agent_hooks: bool = True
    includes: Sequence[str] = ()

    def check(self) -> None:
        if self.includes:
            raise ValueError("includes is not supported: an agent has one repository, so add a member for each")
        if not self.agent_hooks:
            raise ValueError("agent_hooks = false is not supported: hooks carry its state and mail, so remove the line")
        if self.shared and self.after:
            raise ValueError("a shared member is running already, so it cannot wait with after")


class Scenario(NamedTuple):
    version: Annotated[int, _version]
    scenario: Heading
    sessions: Sequence[Entry]
    trigger: Sequence[Trigger] = ()

    def check(self) -> None:
        if not 0 < len(self.sessions) <= MAX_MEMBERS:
            raise ValueError(f"sessions: a scenario has from 1 to {MAX_MEMBERS} members")
        _refuse_repeats("sessions", [entry.name for entry in self.sessions])
        _refuse_repeats("trigger", [trigger.name for trigger in self.trigger])
        roles = {entry.role.casefold() for entry in self.sessions if entry.role}
        for number, trigger in enumerate(self.trigger, 1):
            _check_trigger(f"trigger[{number}]", trigger, roles)


def _refuse_repeats(key: str, names: Sequence[str]) -> None:
    seen = set()
    for number, name in enumerate(names, 1):
        if name in seen:
            raise ValueError(f"{key}[{number}].name: {name!r} is used twice")
        seen.add(name)


def _check_trigger(key: str, trigger: Trigger, roles: set[str]) -> None:
    if trigger.watch and (trigger.watch.role or "").casefold() not in roles:
        known = ", ".join(sorted(roles)) or "it has none"
        raise ValueError(f"{key}.watch.role: must be one of this scenario's roles ({known})")
    if trigger.action.type == "scenario":
        raise ValueError(f"{key}.action.type: a scenario cannot start another")
    if trigger.action.type == "command" and not trigger.watch:
        raise ValueError(f"{key}.action.type: in a scenario, a command needs a [trigger.watch]")


def parse(text: str, source: str) -> Scenario:
    unknown: list[str] = []
    try:
        scenario = shape.build(Scenario, shape.parse(text.removeprefix("\ufeff"), source), source, unknown)
    except PawError as error:
        if unknown:  # a misspelt key is the likely cause of a missing one
            raise PawError(f"{error} ({unknown[0]} is not a key of a scenario)") from error
        raise
    if unknown:
        raise PawError(f"{source}: {unknown[0]}: is not a key of a scenario; check its spelling and its table")
    return scenario


def read(path: Path) -> Scenario:
    return parse(files.read_text(path, shape.MAX_BYTES), str(path))


def named(name: str) -> Path:
    """Return the path of a scenario that the person keeps with their config."""
    return files.config_folder() / "scenarios" / f"{name.removesuffix('.toml')}.toml"
