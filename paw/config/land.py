"""The `[land]` table: what a gate run may keep from the one before it."""

from collections.abc import Sequence
from typing import NamedTuple


class Land(NamedTuple):
    keep: Sequence[str] = ()  # patterns, as in .gitignore
