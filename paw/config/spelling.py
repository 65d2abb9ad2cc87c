"""Guesses which setting an unknown key was meant to be."""

import difflib
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from paw.config import shape
from paw.config.settings import Settings

MOST_NAMED = 20
_CLOSE = 0.7  # the share of letters that a mistyped name has in common with the right one


def complaints(path: Path, unknown: Sequence[str]) -> list[str]:
    """Describe a file's unknown keys, each with the nearest known one."""
    lines = [
        f"{path}: the unknown key {key} is ignored; the nearest known one is {nearest(key)}"
        for key in unknown[:MOST_NAMED]
    ]
    if len(unknown) > MOST_NAMED:
        lines.append(f"{path}: {len(unknown) - MOST_NAMED} more unknown keys are ignored")
    return lines


def nearest(key: str) -> str:
    """Find a close key in the same table, else the same key in another, else the closest in the same table."""
    general = _general(key)
    table, _, name = general.rpartition(".")
    beside = []
    elsewhere = []
    for known in _known():
        known_table, _, known_name = known.rpartition(".")
        if known_table == table:
            beside.append(known_name)
        if name in (known_name, known.replace(".", "_")):
            elsewhere.append(known)
    if elsewhere and not _is_close(name, beside):
        return _closest(general, elsewhere)
    if not beside:
        return _closest(general, _known())
    own_table, dot, _ = key.rpartition(".")
    return own_table + dot + _closest(name, beside)


def _is_close(word: str, candidates: Sequence[str]) -> bool:
    return bool(difflib.get_close_matches(word, candidates, n=1, cutoff=_CLOSE))


def _closest(word: str, candidates: Sequence[str]) -> str:
    return difflib.get_close_matches(word, candidates, n=1, cutoff=0)[0]


def is_about_sandbox(key: str) -> bool:
    """Say whether an unknown key lies in `[sandbox]`, or looks like a try at naming it."""
    general = _general(key)
    words = re.split(r"[._-]", general)
    last = general.rpartition(".")[2]
    return "sandbox" in last or _is_close("sandbox", [last, *words])


def _general(key: str) -> str:
    """Write a key as `shape.keys` does: no positions in lists, and `*` for a name that the person chose."""
    plain = re.sub(r"\[\d+\]", "", key[:200].lower())
    return re.sub(r"^(clis|presets)\.[^.]+\.", r"\1.*.", plain)


@cache
def _known() -> list[str]:
    return [".".join(key) for key, _ in shape.keys(Settings)]
