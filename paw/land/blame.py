"""Decides whose fault a failure is: a branch's, the target's, or nobody's.

Nothing here runs a gate or knows of git. The caller passes functions that do, and may answer from memory.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

from paw.gates.gates import Failure

Run = Callable[[], Failure | None]
MAX_EXTRA_RUNS = 3  # of a suspect, once the gates are known to fail by chance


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


def confirm(
    failure: Failure,
    with_change: Run,
    without_change: Run,
    flaky: list[Failure],
    other_run: Callable[[], bool] = lambda: False,
) -> Blame:
    """Find out whether a change caused a failure. Failures that do not repeat are added to `flaky`.

    A change is blamed only if it fails both before and after a pass without it. No single flake or outage does that.
    A gate that fails on every other run does, so the change is tested on the second run after that pass too.
    The first of those two runs may go to `other_run`, which says whether it had something to test.
    """
    control = without_change()
    if control:
        repeated = without_change()
        if repeated:
            return Blame(shared=repeated)
        flaky.append(control)

    runs = 1 if other_run() else 2
    runs += min(len(flaky), MAX_EXTRA_RUNS)
    for _ in range(runs):
        repeated = with_change()
        if not repeated:
            flaky.append(failure)
            return Blame()
    return Blame(own=repeated)


def search(test: Test, test_others: Callable[[int], bool], passing: int, total: int, flaky: list[Failure]) -> Finding:
    """Test `total` branches together, of which the first `passing` have passed, and find the first at fault.

    `test_others(index)` tests the batch without one branch, which is needed anyway if that one is rejected.
    """
    failure = test(total, fresh=False)
    if not failure:
        return Finding(total)
    failing = total
    fresh = False
    while True:
        failing, failure = _first_failing(test, passing, failing, failure, fresh)
        suspect = failing - 1
        with_suspect = partial(test, failing, fresh=True)
        without_suspect = partial(test, suspect, fresh=True)
        blame = confirm(failure, with_suspect, without_suspect, flaky, partial(test_others, suspect))
        if blame.own:
            return Finding(suspect, blame)
        if not blame.shared:
            return Finding(failing)
        if suspect == 0:
            return Finding(0, blame)
        # What passed earlier fails now, so no earlier pass can be trusted.
        passing = 0
        failing = suspect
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
