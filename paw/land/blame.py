"""Decides whose fault a failure is: a branch's, the target's, or nobody's.

Nothing here runs a gate or knows of git. The caller passes an object that does, and may answer from memory.

Runs in different slots may disturb each other, as through one database. So failures side by side blame nobody unless
two runs have also passed side by side, and after a failure that did not repeat the runs go one at a time.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from paw.gates.gates import Failure
from paw.gates.memory import Known
from paw.land import probes

Run = Callable[[], Failure | None]
MAX_EXTRA_RUNS = 3  # of a suspect, once the gates are known to fail by chance
FULL_ROUND = 4  # runs at once, of which a gate that fails on every other run cannot fail three


class Trial(NamedTuple):
    """A run on the target with the `first` so many branches of a batch merged."""

    first: int
    fresh: bool = False  # no remembered answer will do
    skipping: bool = False  # also merge all the later branches, but for the very next one


class Gates(Protocol):
    @property
    def width(self) -> int:
        """How many trials run at once."""

    def run(self, trials: Sequence[Trial], until_pass_among: int = 0) -> dict[int, Failure | None]:
        """Return each trial's result, by its place. A pass among the first `until_pass_among` ends the others."""

    def recall(self, count: int) -> Known | None:
        """Return what is known of the first `count` branches without a run."""

    def recall_blame(self, index: int) -> Failure | None:
        """Return the failure for which this branch has been blamed, on top of just the same branches."""

    def suspects(self, failure: Failure | None) -> Sequence[int]:
        """Return the places of the branches that are likeliest to be at fault."""


class Blame(NamedTuple):
    """At most one of the two is set. With neither, the failure did not repeat."""

    own: Failure | None = None  # the change is at fault
    shared: Failure | None = None  # it fails without the change too


class Finding(NamedTuple):
    passing: int  # how many of the branches, from the first, pass together
    blame: Blame = Blame()  # `own` is the next branch's failure, and `shared` the target's


class Range(NamedTuple):
    """The first branch at fault is after the first `passing`, and among the first `failing`."""

    passing: int
    failing: int
    failure: Failure
    most_passes: int = 0  # in any one round since the whole batch failed

    def narrowed(self, results: dict[int, Failure | None]) -> "Range":
        """Take in results, by count. A failure below a pass is one that a later branch mends, or chance."""
        found = self
        for count, failure in sorted(results.items()):
            if not failure and found.passing < count < found.failing:
                found = found._replace(passing=count)
        for count, failure in sorted(results.items()):
            if failure and found.passing < count < found.failing:
                found = found._replace(failing=count, failure=failure)
        return found


def confirm(failure: Failure, with_change: Run, without_change: Run, flaky: list[Failure]) -> Blame:
    """Find out whether a change caused a failure. Failures that do not repeat are added to `flaky`.

    A change is blamed only if it fails both before and after a pass without it. No single flake or outage does that.
    A gate that fails on every other run does, so the change is tested on two runs in a row after that pass.
    """
    shared = _shared_failure(without_change(), without_change, flaky)
    if shared:
        return Blame(shared=shared)
    for _ in range(2 + _extra_runs(flaky)):
        repeated = with_change()
        if not repeated:
            flaky.append(failure)
            return Blame()
    return Blame(own=repeated)


def search(gates: Gates, passing: int, total: int, flaky: list[Failure]) -> Finding:
    """Test `total` branches together, of which the first `passing` have passed, and find the first at fault."""
    found = _test_all(gates, passing, total, _width(gates, flaky))
    if not found:
        return Finding(total)
    fresh = False
    while True:
        found = narrow(gates, found, _width(gates, flaky), fresh)
        suspect = found.passing
        blame = _judge(gates, found, total, flaky)
        if blame.own:
            return Finding(suspect, blame)
        if not blame.shared:
            return Finding(found.failing)
        if suspect == 0:
            return Finding(0, blame)
        # What passed earlier fails now, so no earlier pass can be trusted.
        found = Range(0, suspect, blame.shared)
        fresh = True


def narrow(gates: Gates, found: Range, width: int, fresh: bool = False) -> Range:
    """Test counts between one that passes and one that fails, `width` at a time, until the two are neighbours."""
    while found.failing - found.passing > 1:
        counts = probes.choose(found.passing, found.failing, width, gates.suspects(found.failure))
        trials = [Trial(count, fresh) for count in counts]
        while len(trials) < FULL_ROUND <= width:  # a pass in a full round spares `_judge` two rounds
            trials.append(Trial(found.passing, fresh=True))
        results = gates.run(trials)
        found = found.narrowed({count: results[place] for place, count in enumerate(counts)})
        found = found._replace(most_passes=max(found.most_passes, _passes(results)))
    return found


def recalled(gates: Gates, found: Range) -> Range:
    """Narrow a range as far as memory allows."""
    results = {}
    for count in range(found.passing + 1, found.failing):
        known = gates.recall(count)
        if known:
            results[count] = known.failure
    return found.narrowed(results)


def _width(gates: Gates, flaky: Sequence[Failure]) -> int:
    """Return how many trials to run at once."""
    return 1 if flaky else gates.width


def _test_all(gates: Gates, passing: int, total: int, width: int) -> Range | None:
    """Test the whole batch, and with the other slots begin the search that a failure would call for."""
    counts = [total]
    if not gates.recall(total):
        counts += probes.choose(passing, total, width - 1, gates.suspects(None))
    results = gates.run([Trial(count) for count in counts], until_pass_among=1)
    failure = results[0]
    if not failure:
        return None
    found = Range(passing, total, failure)
    found = found.narrowed({count: results[place] for place, count in enumerate(counts)})
    return recalled(gates, found)


def _judge(gates: Gates, found: Range, total: int, flaky: list[Failure]) -> Blame:
    """Do what `confirm` does for the branch that a range ends with, in as few rounds as the slots allow.

    The batch without that branch has to be tested if it is rejected, so that takes the place of another run.
    """
    suspect = found.passing
    earlier = gates.recall_blame(suspect)
    if earlier:
        return Blame(own=earlier)
    if found.most_passes and _width(gates, flaky) >= FULL_ROUND:
        blame = _judge_in_one_round(gates, found, flaky)
        if blame is not None:
            return blame

    with_it = Trial(found.failing, fresh=True)
    without_it = Trial(suspect, fresh=True)
    others = Trial(suspect, fresh=True, skipping=True)
    results = gates.run([without_it, others][: _width(gates, flaky)])
    most_passes = max(found.most_passes, _passes(results))
    shared = _shared_failure(results[0], partial(_run_one, gates, without_it), flaky)
    if shared:
        return Blame(shared=shared)

    runs = 2 + _extra_runs(flaky)
    has_later_branches = found.failing < total
    if has_later_branches and gates.width == 1:  # the suspect's run is still the second after the pass
        gates.run([others])
        runs -= 1
    if most_passes > 1 and not flaky:
        rounds = [[with_it] * runs]
    else:
        rounds = [[with_it]] * runs
    for trials in rounds:
        results = gates.run(trials, until_pass_among=len(trials))
        if None in results.values():
            flaky.append(found.failure)
            return Blame()
    return Blame(own=results[0])


def _judge_in_one_round(gates: Gates, found: Range, flaky: list[Failure]) -> Blame | None:
    """Test the suspect beside the batch without it. Return None if that batch fails too, which proves nothing.

    Blame needs a round with two passes, and a round with three failures. The search has had one or the other.
    """
    runs_with_it = 3 if found.most_passes > 1 else 2
    with_it = [Trial(found.failing, fresh=True)] * runs_with_it
    without_it = [Trial(found.passing, fresh=True, skipping=True)] * (FULL_ROUND - runs_with_it)
    results = gates.run(with_it + without_it)
    if not all(results[place] for place in range(runs_with_it)):
        flaky.append(found.failure)
        return Blame()
    if any(results[place] for place in range(runs_with_it, FULL_ROUND)):
        return None
    return Blame(own=results[0])


def _passes(results: dict[int, Failure | None]) -> int:
    return list(results.values()).count(None)


def _run_one(gates: Gates, trial: Trial) -> Failure | None:
    return gates.run([trial])[0]


def _shared_failure(failure: Failure | None, without_change: Run, flaky: list[Failure]) -> Failure | None:
    """Return the failure of a run without the change, if that repeats."""
    if not failure:
        return None
    repeated = without_change()
    if not repeated:
        flaky.append(failure)
    return repeated


def _extra_runs(flaky: Sequence[Failure]) -> int:
    return min(len(flaky), MAX_EXTRA_RUNS)
