"""Reads the settings files of AI CLIs. They belong to the CLI, which is also left to complain of a broken one."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from paw.errors import PawError
from paw.system import checkouts

MAX_BYTES = 64 << 20
_STRING_OR_EXTRA = r'(?s)("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])'


def text(path: Path) -> str:
    """Return the file's text; nothing for a missing file, a device or a pipe."""
    try:
        if not path.is_file():
            return ""
        if path.stat().st_size > MAX_BYTES:
            raise PawError(f"{path} is larger than {MAX_BYTES >> 20} MiB, which no settings are; look at that file")
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def load(path: Path) -> Any:
    """Return what a TOML or JSON file holds, or None. JSON may have comments and trailing commas."""
    return _parse(text(path), path.name)


def load_from(checkout: Path, name: str) -> Any:
    """Return what a file in a checkout holds, following no link out of the checkout."""
    try:
        return _parse(checkouts.read_text(checkout, name) or "", name)
    except (PawError, OSError):
        return None


def _parse(content: str, name: str) -> Any:
    try:
        if name.endswith(".toml"):
            return tomllib.loads(content)
        return json.loads(re.sub(_STRING_OR_EXTRA, r"\1", content))
    except (ValueError, RecursionError):
        return None


def table(found: Any) -> dict[str, Any]:
    """Return a table as it is, and an empty one for anything else."""
    return found if isinstance(found, dict) else {}


def value(path: Path, *keys: str) -> Any:
    """Return the value below these keys in a file, or None."""
    return below(load(path), *keys)


def below(found: Any, *keys: str) -> Any:
    """Return the value below these keys, or None."""
    for key in keys:
        if not isinstance(found, dict):
            return None
        found = found.get(key)
    return found
