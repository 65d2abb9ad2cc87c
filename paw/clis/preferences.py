"""Reads the settings files of AI CLIs. They belong to the CLI, which is also left to complain of a broken one."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from paw.errors import PawError

MAX_BYTES = 64 << 20
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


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
    """Return what a TOML or JSON file holds, or None. JSON may have comments, as Gemini CLI's does."""
    content = text(path)
    try:
        if path.suffix == ".toml":
            return tomllib.loads(content)
        return json.loads(_STRING_OR_COMMENT.sub(r"\1", content))
    except (ValueError, RecursionError):
        return None


def value(path: Path, *keys: str) -> Any:
    """Return the value below these keys, or None."""
    found = load(path)
    for key in keys:
        if not isinstance(found, dict):
            return None
        found = found.get(key)
    return found
