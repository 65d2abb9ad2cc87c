"""The search for a culprit, against scripted gates: no git and no processes."""

import itertools
import random

import pytest

from paw.gates.gates import Failure, Gate
from paw.gates.memory import Known
from paw.land import blame

FAILURE = Failure(Gate("test", "test"), "failed", "", "log")


class Gates:
    """The runs of one round reach whatever makes them fail in any order."""

    def __init__(self, size, bad=(), failing_runs=(), width=1, failed_before=(), named=(), seed=0):
        self.stack = list(range(size))
        self.bad, self.failing_runs, self.width = set(bad), failing_runs, width
        self.failed_before, self.named = failed_before, named
        self.remembered = set()
        self.runs = self.rounds = 0
        self.random = random.Random(seed)

    def branches(self, trial):
        return tuple(self.stack[: trial.first] + (self.stack[trial.first + 1 :] if trial.skipping else []))

    def run(self, trials, until_pass_among=0):
        results = {place: None for place, one in enumerate(trials) if not one.fresh and self.knows(one)}
        waiting = [place for place in range(len(trials)) if place not in results]
        while waiting and not any(results.get(place, True) is None for place in range(until_pass_among)):
            now, waiting = waiting[: self.width], waiting[self.width :]
            self.rounds += 1
            self.random.shuffle(now)
            results.update(zip(now, self.run_round([self.branches(trials[place]) for place in now]), strict=True))
        return results

    def run_round(self, batches):
        return [self.run_one(branches) for branches in batches]

    def run_one(self, branches):
        self.runs += 1
        if self.runs - 1 in self.failing_runs or self.bad & set(branches):
            self.remembered.discard(branches)
            return FAILURE
        self.remembered.add(branches)
        return None

    def knows(self, trial):
        return self.branches(trial) in self.remembered

    def recall(self, count):
        return Known(None) if self.knows(blame.Trial(count)) else None

    def recall_blame(self, index):
        return None

    def suspects(self, failure):
        branches = [*self.failed_before, *(self.named if failure else ())]
        return [self.stack.index(branch) for branch in branches if branch in self.stack]

    def sort(self):
        """Return who lands, who is blamed, the flakes and the number of runs, as a batch would find them."""
        blamed, flaky, passing = [], [], 0
        while passing < len(self.stack):
            passing, found = blame.search(self, passing, len(self.stack), flaky)
            if found.shared:
                return [], blamed, flaky, self.runs
            if found.own:
                blamed.append(self.stack.pop(passing))
        return self.stack, blamed, flaky, self.runs


def sort(*args, **options):
    return Gates(*args, **options).sort()


def test_sixteen_take_one_run_and_at_most_eight_wherever_the_bad_one_is():
    assert sort(16) == (list(range(16)), [], [], 1)
    for bad in range(16):
        landed, blamed, flaky, runs = sort(16, [bad])
        assert (len(landed), blamed, flaky) == (15, [bad], []) and runs <= 8


def test_four_slots_find_one_bad_among_sixteen_in_three_rounds():
    for size, bad in itertools.product(range(1, 17), range(16)):
        gates = Gates(size, [bad], width=4)
        assert gates.sort()[1] == ([bad] if bad < size else []) and gates.rounds <= (3 if bad < size else 1)


def test_any_number_of_slots_lands_the_same_branches():
    chance = random.Random(0)
    for width in [2, 3, 4, 5, 16] * 40:
        size = chance.randint(1, 20)
        bad = [one for one in range(size) if chance.random() < 0.2]
        hints = {"failed_before": chance.choices(range(size), k=chance.randint(0, 2)), "named": [size // 3]}
        assert sort(size, bad, width=width, **hints)[:3] == sort(size, bad)[:3]


def test_what_is_known_shortens_the_search_and_a_wrong_guess_costs_four_slots_nothing():
    assert sort(16, [9], failed_before=[9])[3] == 6
    for bad, named in itertools.product(range(16), repeat=2):
        gates = Gates(16, [bad], width=4, named=[named])
        assert gates.sort()[1] == [bad] and gates.rounds == 3


SHAPES = pytest.mark.parametrize(("size", "width"), list(itertools.product([1, 2, 5, 16], [1, 2, 3, 4])))


@SHAPES
def test_one_flake_at_any_moment_changes_no_verdict(size, width):
    for bad, moment in itertools.product([[], *([one] for one in range(size))], range(14)):
        landed, blamed, _, _ = sort(size, bad, {moment}, width, seed=moment)
        assert (blamed, len(landed)) == (bad, size - len(bad))
    assert sort(size, [], {0})[2] == [FAILURE]


@SHAPES
def test_no_outage_gets_a_good_branch_blamed(size, width):
    for bad, start, length in itertools.product([[], [0], [size - 1]], range(12), [2, 3, 4, 5, 6, 8, 100]):
        landed, blamed, _, _ = sort(size, bad, range(start, start + length), width, seed=start)
        assert set(blamed) <= set(bad) and not set(landed) & set(bad)


@SHAPES
def test_a_gate_that_fails_on_every_other_run_gets_no_good_branch_blamed(size, width):
    for bad, first, seed in itertools.product([[], *([one] for one in range(size))], [0, 1], range(3)):
        landed, blamed, _, _ = sort(size, bad, range(first, 10_000, 2), width, seed=seed)
        assert set(blamed) <= set(bad) and not set(landed) & set(bad)


class Colliding(Gates):
    """Runs share something. Of those in one round at most `winners` pass: one takes a port, and none a database."""

    def __init__(self, winners, *args, **options):
        super().__init__(*args, **options)
        self.winners = winners

    def run_round(self, batches):
        self.failing_runs = range(self.runs + self.winners, self.runs + len(batches)) if len(batches) > 1 else ()
        return super().run_round(batches)


@SHAPES
def test_runs_that_disturb_each_other_change_no_verdict(size, width):
    for winners, bad, seed in itertools.product([0, 1], [[], [0], [size // 2], [size - 1]], range(20)):
        landed, blamed, _, _ = Colliding(winners, size, bad, width=width, seed=seed).sort()
        assert (blamed, len(landed)) == (bad, size - len(bad))
