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
_LARGEST = (1 << 31) - 1
_NAMES = {
    str: "text in quotes",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


def _at_least(least: int) -> object:
    def check(value: float) -> None:
        if not least <= value <= _LARGEST:
            raise ValueError(f"must be between {least} and {_LARGEST}")

    return check


Count = Annotated[int, _at_least(0)]
Positive = Annotated[int, _at_least(1)]


class Misfit(ValueError):
    """A value does not fit its key."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}" if key else problem)


def parse(text: str, source: str) -> Table:
    """Read TOML text, unless it is past the limits."""
    if len(text) > MAX_BYTES:
        raise files.TooLarge(source, MAX_BYTES)
    if _has_deep_key(text):
        raise PawError(f"{source} has a key of more than {MAX_KEY_PARTS} dotted parts; shorten it")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise PawError(f"{source} is not valid TOML: {error}{_faulty_line(text, error)}") from error


def _has_deep_key(text: str) -> bool:
    most_dots = max(line.count(".") for line in text.split("\n"))
    return most_dots >= MAX_KEY_PARTS and bool(re.search(_DEEP_KEY, text))


def _faulty_line(text: str, error: Exception) -> str:
    """Quote the line that tomllib names. Shown as a literal, it gives away a no-break space or a curly quote."""
    found = re.search(r"at line (\d+)", str(error))
    if not found:
        return ""
    number = int(found[1])
    line = text.split("\n")[number - 1]
    return f", in {line[:80]!r}"


def build(shape: type[T], table: Table, source: str, unknown: list[str] | None = None) -> T:
    """Turn a table into a `shape`. Keys that no field takes are added to `unknown`."""
    if unknown is None:
        unknown = []
    try:
        return cast(T, _value(shape, table, "", unknown))
    except Misfit as error:
        raise PawError(f"{source}: {error}") from error


def as_table(value: Any) -> Any:
    """Turn what `build` made back into a table, less what is unset."""
    if is_shape(type(value)):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: as_table(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [as_table(item) for item in value]
    return value


def spelling_in(table: Table, name: str) -> str:
    """Return a lower-case key as the table spells it, if the table has it."""
    for key in table:
        if key.lower() == name:
            return key
    return name


def is_shape(kind: Any) -> bool:
    """Say whether an annotation is a NamedTuple."""
    return hasattr(kind, "_fields")


def keys(kind: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """List every key and table under a shape, with its annotation. `*` stands for a name that people choose."""
    if is_shape(kind):
        for field in kind._fields:
            key = (*above, field)
            inner = kind.__annotations__[field]
            yield key, inner
            yield from keys(inner, key)
    elif get_origin(kind) is Mapping:
        yield from keys(get_args(kind)[1], (*above, "*"))
    else:
        for inner in get_args(kind):
            yield from keys(inner, above)


def _value(kind: Any, value: Any, key: str, unknown: list[str]) -> Any:
    """Check a value against an annotation, and convert it."""
    origin = get_origin(kind)
    args = get_args(kind)
    if origin is Annotated:
        plain_kind, check = args
        converted = _value(plain_kind, value, key, unknown)
        return _checked(converted, check, key)
    if origin in (Union, types.UnionType):
        return _value(_option_for(value, args), value, key, unknown)
    if origin is Literal:
        return _choice(value, args, key)
    _require_type(value, _container(kind), key)
    if origin is Sequence:
        return _sequence(args[0], value, key, unknown)
    if origin is Mapping:
        return _mapping(args, value, key, unknown)
    if is_shape(kind):
        return _record(kind, value, key, unknown)
    return value


def _option_for(value: Any, union: Sequence[Any]) -> Any:
    """Pick the member of a union that the value has the type of, else the first."""
    options = [option for option in union if option is not types.NoneType]
    for option in options:
        if isinstance(value, _container(option)):
            return option
    return options[0]


def _choice(value: Any, choices: Sequence[str], key: str) -> str:
    if isinstance(value, str) and value.lower() in choices:
        return value.lower()
    raise Misfit(key, f"{value!r} is not one of {', '.join(choices)}")


def _require_type(value: Any, expected: type, key: str) -> None:
    """Compare exact types, since Python counts true as a whole number."""
    found = type(value)
    if found is expected or (found is int and expected is float):
        return
    raise Misfit(key, f"expected {_NAMES[expected]}, not {value!r}")


def _sequence(kind: Any, items: list[Any], key: str, unknown: list[str]) -> tuple[Any, ...]:
    converted = []
    for number, item in enumerate(items, start=1):
        converted.append(_value(kind, item, f"{key}[{number}]", unknown))
    return tuple(converted)


def _mapping(kinds: Sequence[Any], table: Table, key: str, unknown: list[str]) -> Table:
    name_kind, item_kind = kinds
    converted = {}
    for name, item in table.items():
        checked_name = _value(name_kind, name, key, unknown)
        converted[checked_name] = _value(item_kind, item, f"{key}.{name}", unknown)
    return converted


def _container(kind: Any) -> type:
    """Return the Python type in which TOML hands over a value of this kind."""
    origin = get_origin(kind)
    if origin is Annotated:
        return _container(get_args(kind)[0])
    if origin is Mapping or is_shape(kind):
        return dict
    return {Sequence: list, Literal: str}.get(origin, kind)


def _record(shape: Any, table: Table, key: str, unknown: list[str]) -> Any:
    """Make a NamedTuple from a table whose keys may be in any letter case."""
    prefix = f"{key}." if key else ""
    fields = {}
    for name, value in table.items():
        field = name.lower()
        if field not in shape._fields:
            unknown.append(prefix + name)
            continue
        if field in fields:
            raise Misfit(prefix + field, "is set twice, in different letter case")
        kind = shape.__annotations__[field]
        fields[field] = _value(kind, value, prefix + field, unknown)
    for field in shape._fields:
        if field not in fields and field not in shape._field_defaults:
            raise Misfit(prefix + field, "is required")
    check = getattr(shape, "check", None)
    return _checked(shape(**fields), check, key)


def _checked(value: Any, check: Any, key: str) -> Any:
    try:
        if check:
            check(value)
    except ValueError as error:
        raise Misfit(key, str(error)) from error
    return value
