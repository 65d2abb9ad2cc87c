"""Chooses where to cut a failing batch next, so that the first branch at fault is found in the fewest rounds."""

from collections.abc import Sequence
from itertools import pairwise


def choose(passing: int, failing: int, width: int, suspects: Sequence[int]) -> list[int]:
    """Return up to `width` counts of branches to test, between one that passes and one that fails.

    `suspects` are the places of the branches that are likeliest to be at fault.
    """
    aimed = _around(suspects, passing, failing)
    return _filled(aimed[:width], passing, failing, width)


def _around(places: Sequence[int], passing: int, failing: int) -> list[int]:
    """List the counts that end just after and just before each of these branches."""
    counts = []
    for place in places:
        counts += [count for count in (place + 1, place) if passing < count < failing]
    return list(dict.fromkeys(counts))


def _filled(counts: Sequence[int], passing: int, failing: int, width: int) -> list[int]:
    """Add counts until there are `width`, so that the longest stretch between two is as short as can be."""
    stretches = list(pairwise(sorted([passing, *counts, failing])))
    parts = dict.fromkeys(stretches, 1)
    for _ in range(width - len(counts)):
        longest = max(stretches, key=lambda ends: (ends[1] - ends[0]) / parts[ends])
        parts[longest] += 1

    found = set(counts)
    for (start, end), number in parts.items():
        found.update(start + (end - start) * part // number for part in range(1, number))
    return sorted(found - {passing})
