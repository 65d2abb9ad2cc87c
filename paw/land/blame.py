"""Decides whose fault a failure is: a branch's, the target's, or nobody's.

Nothing here runs a gate or knows of git. The caller passes functions that do, and may answer from memory.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

from paw.gates.gates import Failure

Run = Callable[[], Failure | None]


class Test(Protocol):
    """Tests the target with the first `count` branches of a batch merged. `fresh` forbids a remembered answer."""

    def __call__(self, count: int, *, fresh: bool) -> Failure | None: ...


class Blame(NamedTuple):
    """At most one of the two is set. With neither, the failure did not repeat."""

    own: Failure | None = None  # the change is at fault
    shared: Failure | None = None  # it fails without the change too


class Finding(NamedTuple):
    passing: int  # how many of the branches, from the first, pass together
    blame: Blame = Blame()  # `own` is the next branch's failure, and `shared` the target's


def confirm(failure: Failure, with_change: Run, without_change: Run, flaky: list[Failure]) -> Blame:
    """Find out whether a change caused a failure. Failures that do not repeat are added to `flaky`.

    A change is blamed only if it fails both before and after a pass without it. No single flake or outage does that.
    """
    control = without_change()
    if control:
        repeated = without_change()
        if repeated:
            return Blame(shared=repeated)
        flaky.append(control)
    repeated = with_change()
    if not repeated:
        flaky.append(failure)
    return Blame(own=repeated)


def search(test: Test, passing: int, total: int, flaky: list[Failure]) -> Finding:
    """Test `total` branches together, of which the first `passing` have passed, and find the first at fault."""
    failure = test(total, fresh=False)
    if not failure:
        return Finding(total)
    failing = total
    fresh = False
    while True:
        failing, failure = _first_failing(test, passing, failing, failure, fresh)
        blame = confirm(failure, partial(test, failing, fresh=True), partial(test, failing - 1, fresh=True), flaky)
        if blame.own:
            return Finding(failing - 1, blame)
        if not blame.shared:
            return Finding(failing)
        if failing == 1:
            return Finding(0, blame)
        # What passed earlier fails now, so no earlier pass can be trusted.
        passing = 0
        failing -= 1
        failure = blame.shared
        fresh = True


def _first_failing(test: Test, passing: int, failing: int, failure: Failure, fresh: bool) -> tuple[int, Failure]:
    """Halve the range between a count that passes and one that fails, until they are neighbours."""
    while failing - passing > 1:
        middle = (passing + failing) // 2
        found = test(middle, fresh=fresh)
        if found:
            failing = middle
            failure = found
        else:
            passing = middle
    return failing, failure
