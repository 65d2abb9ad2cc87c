"""Turns typed values into JSON and back. A host is not trusted, so what comes back must fit its annotation."""

import math
import re
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from paw.errors import PawError
from paw.state.caller import Caller
from paw.state.model import Agent, Session

LARGEST_INT = 2**63  # that the database holds
LONGEST_SECONDS = 9e9  # as good as for ever, and still a date, and a time for which a thread can wait
_HALF_PAIRS = re.compile("[\ud800-\udc7f\udd00-\udfff]")  # cannot be written out. The others stand for raw bytes

FindAgent = Callable[[str], Agent | None]  # by uid


class Misfit(PawError):
    """A value is not of the type that its receiver declares."""


class UnknownAgent(PawError):
    """A value names an agent that its receiver does not have."""


def encode(value: Any) -> Any:
    """Prepare a value for JSON. A secret opens only its own machine's broker, and stays there."""
    if isinstance(value, Agent | Session):
        value = value._replace(secret="")
    if isinstance(value, Caller):
        return {"is_ai": value.is_ai}
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [encode(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    return value


def decode(kind: Any, value: Any, find: FindAgent | None = None) -> Any:
    """Make a value of this kind. With `find`, an agent is the receiver's record, and a list leaves out strangers."""
    origin = get_origin(kind)
    args = get_args(kind)
    if kind in (Any, object) or isinstance(kind, str):  # in quotes, a type is not imported
        return value
    if kind is Agent and find:
        return _own_agent(value, find)
    if origin is Annotated:
        return decode(args[0], value, find)
    if origin in (Union, types.UnionType):
        return _first_that_fits(args, value, find)
    if origin is Literal:
        _require(value in args, kind)
        return value
    if origin in (list, Sequence, Iterable):
        return _sequence(args[0], value, find)
    if origin is tuple and args[-1] is ...:
        return tuple(_sequence(args[0], value, find))
    if origin is tuple:
        _require(isinstance(value, list) and len(value) == len(args), kind)
        return tuple(decode(item_kind, item, find) for item_kind, item in zip(args, value, strict=True))
    if origin in (dict, Mapping):
        _require(isinstance(value, dict), kind)
        return {key: decode(args[1], item, find) for key, item in value.items()}
    if hasattr(kind, "_fields"):
        return _record(kind, value, find)
    return _plain(kind, value)


def _plain(kind: Any, value: Any) -> Any:
    if kind is Path:
        return Path(_plain(str, value))
    if kind is float:
        _require(type(value) is int or (type(value) is float and not math.isnan(value)), kind)
        return max(-LONGEST_SECONDS, min(value, LONGEST_SECONDS))
    _require(type(value) is (type(None) if kind is None else kind), kind)
    if kind is int:
        _require(abs(value) < LARGEST_INT, kind)
    if kind is str and not value.isascii():
        return _HALF_PAIRS.sub("\ufffd", value)
    return value


def _own_agent(value: Any, find: FindAgent) -> Agent:
    _require(isinstance(value, dict), Agent)
    agent = find(str(value.get("uid")))
    if not agent:
        raise UnknownAgent(f"its host does not have {value.get('branch')}; `git paw restart` launches it there")
    return agent


def _first_that_fits(kinds: Sequence[Any], value: Any, find: FindAgent | None) -> Any:
    for kind in kinds[:-1]:
        try:
            return decode(kind, value, find)
        except Misfit:
            continue
    return decode(kinds[-1], value, find)


def _sequence(kind: Any, items: Any, find: FindAgent | None) -> list[Any]:
    _require(isinstance(items, list), list)
    found = []
    for item in items:
        try:
            found.append(decode(kind, item, find))
        except UnknownAgent:
            continue
    return found


def _record(shape: Any, fields: Any, find: FindAgent | None) -> Any:
    _require(isinstance(fields, dict), shape)
    values = {}
    for name, kind in shape.__annotations__.items():
        if name in fields:
            values[name] = decode(kind, fields[name], find)
        else:
            _require(name in shape._field_defaults, shape)
    return shape(**values)


def _require(fits: bool, kind: Any) -> None:
    if not fits:
        raise Misfit(f"the other machine sent something that is no {getattr(kind, '__name__', kind)}")
