"""Whether two declared intents meet: in which files, and in which parts of them."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Any

Region = Mapping[str, Any]
Claims = Mapping[str, Sequence[Region]]  # by path; no regions means the whole file


def claims(files: Sequence[Any]) -> Claims:
    """An intent's files, which are paths or `{path, regions}`."""
    found: dict[str, list[Region]] = {}
    for entry in files:
        name, regions = (entry, []) if isinstance(entry, str) else (entry["path"], entry["regions"])
        path = posixpath.normpath(name)
        found[path] = [*found.get(path, []), *regions] if regions and found.get(path) != [] else []
    return found


def shared(ours: Claims, theirs: Claims) -> dict[str, list[Region]]:
    """The files in which they meet, each with the regions that do, or with none for the whole file."""
    found: dict[str, list[Region]] = {}
    for path in sorted(ours.keys() & theirs.keys()):
        met = [one for a in ours[path] for b in theirs[path] if _meet(a, b) for one in (a, b)]
        if met or not ours[path] or not theirs[path]:
            found[path] = met
    return found


def describe(path: str, regions: Sequence[Region]) -> str:
    return f"{path} (regions: {names(regions)})" if regions else path


def names(regions: Sequence[Region]) -> str:
    found = dict.fromkeys(
        f"range {one['start_line']}-{one['end_line']}" if one["kind"] == "range" else f"{one['kind']} {_name(one)}"
        for one in regions
    )
    return ", ".join(found)


def _meet(one: Region, other: Region) -> bool:
    if one["kind"] == other["kind"] == "range":
        return bool(one["start_line"] <= other["end_line"] and other["start_line"] <= one["end_line"])
    # Nothing here knows on which lines a name lies.
    return "range" in (one["kind"], other["kind"]) or _folded(one) == _folded(other)


def _name(region: Region) -> str:
    return str(region.get("name") or region["anchor"])


def _folded(region: Region) -> str:
    name = _name(region).strip().lower().removesuffix("()")
    return re.sub(r"[\s_-]+", "_", re.sub(r"^(fn|def|function|class)\s+", "", name).strip())
