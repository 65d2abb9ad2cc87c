"""Says whether two declared intents meet: in which files, and in which parts of them."""

import itertools
import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Any

Region = Mapping[str, Any]
Claims = Mapping[str, Sequence[Region]]  # by path; no regions means the whole file


def claims(files: Sequence[Any]) -> Claims:
    """Read an intent's files, which are paths or `{path, regions}`. A claim on a whole file outweighs its regions."""
    found: dict[str, list[Region]] = {}
    for entry in files:
        if isinstance(entry, str):
            entry = {"path": entry, "regions": []}
        path = posixpath.normpath(entry["path"])
        claimed_whole = found.get(path) == []
        if claimed_whole or not entry["regions"]:
            found[path] = []
        else:
            found.setdefault(path, []).extend(entry["regions"])
    return found


def shared(ours: Claims, theirs: Claims) -> dict[str, list[Region]]:
    """Return the files in which they meet, each with the regions that do, or with none for the whole file."""
    found = {}
    for path in sorted(ours.keys() & theirs.keys()):
        meeting = []
        for one, other in itertools.product(ours[path], theirs[path]):
            if _meet(one, other):
                meeting += [one, other]
        whole_file = not ours[path] or not theirs[path]
        if meeting or whole_file:
            found[path] = meeting
    return found


def describe(path: str, regions: Sequence[Region]) -> str:
    if not regions:
        return path
    return f"{path} (regions: {names(regions)})"


def names(regions: Sequence[Region]) -> str:
    labels = [_label(region) for region in regions]
    return ", ".join(dict.fromkeys(labels))


def _label(region: Region) -> str:
    if region["kind"] == "range":
        return f"range {region['start_line']}-{region['end_line']}"
    return f"{region['kind']} {_name(region)}"


def _meet(one: Region, other: Region) -> bool:
    kinds = {one["kind"], other["kind"]}
    if kinds == {"range"}:
        return bool(one["start_line"] <= other["end_line"] and other["start_line"] <= one["end_line"])
    if "range" in kinds:  # nothing here knows on which lines a name lies
        return True
    return _normal_name(one) == _normal_name(other)


def _name(region: Region) -> str:
    return str(region.get("name") or region["anchor"])


def _normal_name(region: Region) -> str:
    """Spell a name so that `def parse_args()` and `Parse args` are the same."""
    name = _name(region).strip().lower().removesuffix("()")
    name = re.sub(r"^(fn|def|function|class)\s+", "", name).strip()
    return re.sub(r"[\s_-]+", "_", name)
