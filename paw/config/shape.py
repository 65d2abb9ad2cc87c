"""Reads TOML into NamedTuples, so that a setting is declared once, by its annotation and default.

A shape may define `check(self)` and raise ValueError there for what types cannot say.
"""

import re
import tomllib
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

from paw.errors import PawError
from paw.system import files

T = TypeVar("T")
Table = dict[str, Any]
MAX_BYTES = 1 << 20
MAX_KEY_PARTS = 64  # tomllib's time and memory grow with the square of a key's parts
_KEY_PART = r"""(?:[A-Za-z0-9_-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = rf"(?m)(?:^|[\[{{,])(?:[ \t]*+{_KEY_PART}[ \t]*+\.){{{MAX_KEY_PARTS}}}"
_NAMES = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}


def _at_least(least: int) -> object:
    def check(value: float) -> None:
        if not least <= value < 1 << 31:
            raise ValueError(f"must be between {least} and {(1 << 31) - 1}")

    return check


Count = Annotated[int, _at_least(0)]
Positive = Annotated[int, _at_least(1)]


class Misfit(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}" if key else problem)


def parse(text: str, source: str) -> Table:
    """Read TOML text, unless it is past the limits."""
    if len(text) > MAX_BYTES:
        raise files.TooLarge(source, MAX_BYTES)
    if any(line.count(".") >= MAX_KEY_PARTS for line in text.split("\n")) and re.search(_DEEP_KEY, text):
        raise PawError(f"{source} has a key of more than {MAX_KEY_PARTS} dotted parts; shorten it")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        # Shown as a literal, the line gives away a no-break space or a curly quote.
        number = re.search(r"at line (\d+)", str(error))
        lines = text.split("\n")
        line = f", in {lines[int(number[1]) - 1][:80]!r}" if number else ""
        raise PawError(f"{source} is not valid TOML: {error}{line}") from error


def build(shape: type[T], table: Table, source: str, unknown: list[str] | None = None) -> T:
    """The table as a `shape`. Keys that no field takes are added to `unknown`."""
    try:
        return cast(T, _value(shape, table, "", [] if unknown is None else unknown))
    except Misfit as error:
        raise PawError(f"{source}: {error}") from error


def as_table(value: Any) -> Any:
    """The reverse of `build`, less what is unset."""
    if hasattr(value, "_asdict") or isinstance(value, Mapping):
        items = value.items() if isinstance(value, Mapping) else value._asdict().items()
        return {key: as_table(item) for key, item in items if item is not None}
    return [as_table(item) for item in value] if isinstance(value, list | tuple) else value


def keys(kind: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """List every key and table under a shape, with its annotation. `*` stands for a name that people choose."""
    if hasattr(kind, "_fields"):
        for field in kind._fields:
            yield (*above, field), kind.__annotations__[field]
            yield from keys(kind.__annotations__[field], (*above, field))
    elif get_origin(kind) is Mapping:
        yield from keys(get_args(kind)[1], (*above, "*"))
    else:
        for inner in get_args(kind):
            yield from keys(inner, above)


def _value(kind: Any, value: Any, key: str, unknown: list[str]) -> Any:
    origin, args = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _checked(_value(args[0], value, key, unknown), args[1], key)
    if origin in (Union, types.UnionType):
        options = [option for option in args if option is not type(None)]
        fitting = (option for option in options if isinstance(value, _container(option)))
        return _value(next(fitting, options[0]), value, key, unknown)
    if origin is Literal:
        if not isinstance(value, str) or value.lower() not in args:
            raise Misfit(key, f"{value!r} is not one of {', '.join(args)}")
        return value.lower()
    expected = _container(kind)
    if type(value) is not expected and (expected, type(value)) != (float, int):
        raise Misfit(key, f"expected {({list: 'a list', dict: 'a table'} | _NAMES)[expected]}, not {value!r}")
    if origin is Sequence:
        return tuple(_value(args[0], item, f"{key}[{at + 1}]", unknown) for at, item in enumerate(value))
    if origin is Mapping:
        return {
            _value(args[0], name, key, unknown): _value(args[1], item, f"{key}.{name}", unknown)
            for name, item in value.items()
        }
    return _record(kind, value, key, unknown) if expected is dict else value


def _container(kind: Any) -> type:
    """The Python type in which TOML hands over a value of this kind."""
    origin = get_origin(kind)
    if origin is Annotated:
        return _container(get_args(kind)[0])
    if origin is Mapping or hasattr(kind, "_fields"):
        return dict
    return {Sequence: list, Literal: str}.get(origin, kind)


def _record(shape: Any, table: Table, key: str, unknown: list[str]) -> Any:
    prefix, fields = f"{key}." if key else "", {}
    for name, value in table.items():
        if (field := name.lower()) not in shape._fields:
            unknown.append(prefix + name)
        elif field in fields:
            raise Misfit(prefix + field, "is set twice, in different letter case")
        else:
            fields[field] = _value(shape.__annotations__[field], value, prefix + field, unknown)
    if missing := [name for name in shape._fields if name not in fields and name not in shape._field_defaults]:
        raise Misfit(prefix + missing[0], "is required")
    return _checked(shape(**fields), getattr(shape, "check", None), key)


def _checked(value: Any, check: Any, key: str) -> Any:
    try:
        if check:
            check(value)
    except ValueError as error:
        raise Misfit(key, str(error)) from error
    return value
