"""The `[land]` table: what a gate run may keep from the one before it, and what may land."""

from collections.abc import Sequence
from typing import NamedTuple


class Land(NamedTuple):
    keep: Sequence[str] = ()  # patterns, as in .gitignore
    require_review: bool = False
