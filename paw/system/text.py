"""Other people's text, made safe for a terminal, and values put into words or JSON."""

import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

_ESCAPES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"


def plain(text: str) -> str:
    """Without escape sequences and control characters; line breaks and tabs stay."""
    return re.sub(f"{_ESCAPES}|{_CONTROLS}", "", text)


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(plain(text[: limit * 20]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def filled(text: str, values: Mapping[str, str]) -> str:
    """With each {name} that has a value replaced. A value is never itself searched for names."""
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), text)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def byte_size(count: int) -> str:
    """Put a number of bytes into words, such as 512 B or 1.5 MiB."""
    for unit, size in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"


def age(seconds: float) -> str:
    """12s, 3m, 1h 5m or 2d."""
    minutes, hours = int(seconds // 60), int(seconds // 3600)
    if not minutes:
        return f"{max(int(seconds), 0)}s"
    if not hours:
        return f"{minutes}m"
    return f"{hours}h {minutes % 60}m" if hours < 48 else f"{hours // 24}d"


def stamp(at: float | None = None) -> str:
    """That time, or now, in RFC 3339."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


def jsonable(value: Any) -> Any:
    """With NamedTuples as objects."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    return [jsonable(item) for item in value] if isinstance(value, list | tuple) else value
