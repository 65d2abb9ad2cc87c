"""Other people's text, made safe for a terminal, and values put into words or JSON."""

import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

_ESCAPES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def plain(text: str) -> str:
    """Remove escape sequences and control characters. Line breaks and tabs stay."""
    if text.isprintable():
        return text
    return re.sub(f"{_ESCAPES}|{_CONTROLS}", "", text)


def one_line(text: str, limit: int = 200) -> str:
    """Make a text into one safe line of at most `limit` characters."""
    start = text[: limit * 20]  # so that a huge text costs no more than a long one
    line = " ".join(plain(start).split())
    if len(line) <= limit:
        return line
    return line[: limit - 1] + "…"


def filled(text: str, values: Mapping[str, str]) -> str:
    """Replace each {name} that has a value. A value is never itself searched for names."""
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), text)


def counted(number: int, noun: str) -> str:
    """Write `1 file` or `2 files`."""
    if number == 1:
        return f"{number} {noun}"
    return f"{number} {noun}s"


def listed(names: Sequence[str], most: int = 8) -> str:
    """Join the first few names, and say how many more there are."""
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most} more"


def byte_size(count: int) -> str:
    """Put a number of bytes into words, such as 512 B or 1.5 MiB."""
    for unit, size in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"


def age(seconds: float) -> str:
    """Put a duration into words, such as 12s, 3m, 1h 5m or 2d."""
    seconds = max(seconds, 0)  # a clock may have been set back, or be another machine's
    minutes = int(seconds // 60)
    hours = minutes // 60
    if not minutes:
        return f"{int(seconds)}s"
    if not hours:
        return f"{minutes}m"
    if hours < 48:
        return f"{hours}h {minutes % 60}m"
    return f"{hours // 24}d"


def stamp(at: float | None = None) -> str:
    """Write that time, or now, in RFC 3339."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


def jsonable(value: Any) -> Any:
    """Prepare a value for JSON, with NamedTuples as objects."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return value
