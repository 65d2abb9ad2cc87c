"""The `[land]` table: what a gate run may keep from the one before it, and what may land."""

from collections.abc import Mapping, Sequence
from typing import Annotated, NamedTuple

MAX_SLOTS = 16


def _check_slots(slots: int) -> None:
    if not 1 <= slots <= MAX_SLOTS:
        raise ValueError(f"must be between 1 and {MAX_SLOTS}")


def _check_path(path: str) -> None:
    if "*" in path or any(part in ("", ".", "..") for part in path.split("/")):
        raise ValueError(f'{path!r} must name one file from the top of the repository, such as "web/yarn.lock"')


def _check_command(command: str) -> None:
    if not command.strip():
        raise ValueError("needs the command that writes this file")


_Path = Annotated[str, _check_path]
_Command = Annotated[str, _check_command]


class Land(NamedTuple):
    keep: Sequence[str] = ()  # patterns, as in .gitignore
    ahead: bool | None = None  # test finished work in the background; unset, only where the gates are sandboxed
    slots: Annotated[int, _check_slots] = 1  # gate runs at once on this machine
    require_review: bool = False
    regenerate: Mapping[_Path, _Command] = {}  # what settles a conflict in that file
