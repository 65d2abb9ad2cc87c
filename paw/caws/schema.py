"""Checks plain data against a shape as strictly as CAWS does, so that we accept and write what it reads.

A shape is a type, a tuple of allowed values, `[shape]` for a list, a dict whose optional keys end in `?`,
or a `Constraint`. Unlike settings, these files allow no unknown key and no other letter case.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from paw.errors import PawError

Data = dict[str, Any]
_NAMES = {str: "text", int: "a whole number", bool: "true or false", list: "a list", dict: "keys and values"}


class Missing(PawError):
    """A file or record is not there."""


class Malformed(PawError):
    """It is there and cannot be used."""


class Constraint:
    """A shape, with a further test of the value and the words for what passes it."""

    def __init__(self, shape: object, holds: Callable[[Any], object], meaning: str) -> None:
        self.shape = shape
        self.holds = holds
        self.meaning = meaning


def matching(pattern: str, meaning: str) -> Constraint:
    """Make the shape of text that matches a regular expression."""
    return Constraint(str, lambda text: re.fullmatch(pattern, text, re.ASCII | re.DOTALL), meaning)


def some(shape: object) -> Constraint:
    """Make the shape of a list that is not empty."""
    return Constraint([shape], bool, "a list of at least one entry")


TEXT = Constraint(str, str.strip, "text that is not blank")
COUNT = Constraint(int, lambda number: number >= 0, "0 or more")
POSITIVE = Constraint(int, lambda number: number > 0, "1 or more")


def check(shape: object, value: object, source: str) -> None:
    """Raise Malformed, naming the source, unless the value has the shape."""
    refuse(list(_problems(shape, value, "")), source)


def refuse(problems: list[str], source: str) -> None:
    """Raise Malformed with the first few problems, if there are any."""
    if not problems:
        return
    shown = problems[:5]
    if len(problems) > 5:
        shown.append(f"and {len(problems) - 5} more")
    raise Malformed(f"{source}: {'; '.join(shown)}")


def _problems(shape: Any, value: Any, key: str) -> Iterator[str]:
    """Yield each way in which the value at `key` differs from the shape."""
    if isinstance(shape, Constraint):
        yield from _constraint_problems(shape, value, key)
        return
    if isinstance(shape, tuple):
        # The type counts too, since True == 1.
        if type(value) is not type(shape[0]) or value not in shape:
            choices = ", ".join(map(str, shape))
            yield _expected(key, f"one of {choices}", value)
        return

    wanted_type = shape if isinstance(shape, type) else type(shape)
    if wanted_type not in (object, type(value)):
        yield _expected(key, _NAMES[wanted_type], value)
    elif isinstance(shape, list):
        for number, item in enumerate(value, 1):
            yield from _problems(shape[0], item, f"{key}[{number}]")
    elif isinstance(shape, dict):
        yield from _table_problems(shape, value, key)


def _constraint_problems(constraint: Constraint, value: Any, key: str) -> list[str]:
    """Apply a constraint's own test only to a value that has its shape."""
    problems = list(_problems(constraint.shape, value, key))
    if not problems and not constraint.holds(value):
        problems.append(_expected(key, constraint.meaning, value))
    return problems


def _table_problems(shape: Data, table: Data, key: str) -> Iterator[str]:
    """Check each key of a table, and that none is unknown or missing."""
    prefix = f"{key}." if key else ""
    fields = {name.rstrip("?"): part for name, part in shape.items()}
    for name, item in table.items():
        if name in fields:
            yield from _problems(fields[name], item, prefix + name)
        elif name.lower() in fields:
            yield f"{prefix}{name} is not a known key (write it as {name.lower()})"
        else:
            yield f"{prefix}{name} is not a known key"
    for name in shape:
        if not name.endswith("?") and name not in table:
            yield f"{prefix}{name} is required"


def _expected(key: str, meaning: str, value: object) -> str:
    subject = key or "it"
    found = "empty" if value is None else repr(value)[:80]
    return f"{subject} must be {meaning}, not {found}"
