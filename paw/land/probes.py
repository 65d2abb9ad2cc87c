"""Chooses where to cut a failing batch next, so that the first branch at fault is found in the fewest rounds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple


class Hints(NamedTuple):
    """Places in the batch, the likeliest first."""

    failed_before: Sequence[int] = ()  # the gates have failed this very commit
    named: Sequence[int] = ()  # the failing output names a file that it changes


def choose(passing: int, failing: int, width: int, hints: Hints) -> list[int]:
    """Return up to `width` counts of branches to test, between one that passes and one that fails.

    Output may name an innocent file, so that hint is followed only where it cannot cost a round.
    """
    aimed = _around(hints.failed_before, passing, failing)
    usual = _filled(aimed[:width], passing, failing, width)
    guessed = list(dict.fromkeys([*aimed, *_around(hints.named, passing, failing)]))
    for taken in range(min(width, len(guessed)), len(aimed), -1):
        counts = _filled(guessed[:taken], passing, failing, width)
        if _rounds_left(counts, passing, failing, width) <= _rounds_left(usual, passing, failing, width):
            return counts
    return usual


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


def _rounds_left(counts: Sequence[int], passing: int, failing: int, width: int) -> int:
    """Count the rounds that may still be needed once these counts have been tested."""
    longest = max(end - start for start, end in pairwise([passing, *counts, failing]))
    rounds = 0
    while (width + 1) ** rounds < longest:
        rounds += 1
    return rounds
