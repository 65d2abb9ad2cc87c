"""Which file systems report changes. Some accept a watch and then stay silent, so this cannot be found by trying."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

TABLE = Path("/proc/self/mounts")
_DRIVE = re.compile(r"/mnt/[a-z]")


def why_silent(folders: Iterable[str]) -> str | None:
    """Say why changes in one of these folders may raise no event, if that is so."""
    kinds = _kinds()
    silent = {place for place, kind in kinds.items() if _is_silent(place, kind)}
    if not silent:
        return None
    for folder in folders:
        place = os.path.abspath(folder)
        while place not in kinds and place != "/":
            place = os.path.dirname(place)
        if place in silent:
            return f"{place} is a {kinds[place]} file system, which does not report every change"
    return None


def _is_silent(place: str, kind: str) -> bool:
    """WSL 2 mounts Windows drives as 9p or, if told to, as virtiofs."""
    return kind == "9p" or (kind == "virtiofs" and bool(_DRIVE.fullmatch(place)))


def _kinds() -> dict[str, str]:
    """Return the type of file system at each mount point. Only Linux has this table."""
    try:
        lines = os.fsdecode(TABLE.read_bytes()).split("\n")
    except OSError:
        return {}
    kinds = {}
    for line in filter(None, lines):
        _, place, kind, *_ = line.split(" ")
        unescaped = re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), place)
        kinds[unescaped] = kind
    return kinds
