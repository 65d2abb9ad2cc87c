"""Notices a host whose gate results differ from this machine's, as they do if it lacks a tool, a file or a variable."""

from typing import NamedTuple


class Result(NamedTuple):
    host: str | None  # None is this machine
    passed: bool
    log: str


class Agreement:
    """Holds one command's results, by the key of their check."""

    def __init__(self) -> None:
        self._results: dict[str, list[Result]] = {}

    def add(self, key: str, result: Result) -> list[Result]:
        """Take in a result. Return the hosts' results for that check which no run here has matched, if one has run."""
        results = self._results.setdefault(key, [])
        results.append(result)
        seen_here = {one.passed for one in results if not one.host}
        if not seen_here:
            return []
        return [one for one in results if one.passed not in seen_here]
