"""The search for a culprit, against scripted gates: no git and no processes."""

import itertools

import pytest

from paw.gates.gates import Failure, Gate
from paw.land import blame

FAILURE = Failure(Gate("test", "test"), "failed", "", "log")


def sort(size, bad=(), failing_runs=()):
    """Return who lands, who is blamed, the flakes and the number of runs, as a batch would find them."""
    stack = list(range(size))
    runs = itertools.count()
    blamed, flaky, passing = [], [], 0

    remembered = set()

    def run(branches, fresh):
        if not fresh and tuple(branches) in remembered:
            return None
        if next(runs) in failing_runs or set(branches) & set(bad):
            remembered.discard(tuple(branches))
            return FAILURE
        remembered.add(tuple(branches))
        return None

    def test(count, *, fresh):
        return run(stack[:count], fresh)

    def test_others(index):
        if not stack[index + 1 :]:
            return False
        run(stack[:index] + stack[index + 1 :], fresh=True)
        return True

    while passing < len(stack):
        passing, found = blame.search(test, test_others, passing, len(stack), flaky)
        if found.shared:
            return [], blamed, flaky, next(runs)
        if found.own:
            blamed.append(stack.pop(passing))
    return stack, blamed, flaky, next(runs)


def test_sixteen_take_one_run_and_at_most_eight_wherever_the_bad_one_is():
    assert sort(16) == (list(range(16)), [], [], 1)
    for bad in range(16):
        landed, blamed, flaky, runs = sort(16, [bad])
        assert (len(landed), blamed, flaky) == (15, [bad], []) and runs <= 8


@pytest.mark.parametrize("size", [1, 2, 5, 16])
def test_one_flake_at_any_moment_changes_no_verdict(size):
    for bad, moment in itertools.product([[], *([one] for one in range(size))], range(10)):
        landed, blamed, _, _ = sort(size, bad, {moment})
        assert (blamed, len(landed)) == (bad, size - len(bad))
    assert sort(size, [], {0})[2] == [FAILURE]


@pytest.mark.parametrize("size", [1, 2, 5, 16])
def test_no_outage_gets_a_good_branch_blamed(size):
    for bad, start, length in itertools.product([[], [0], [size - 1]], range(8), [2, 3, 4, 6, 100]):
        landed, blamed, _, _ = sort(size, bad, range(start, start + length))
        assert set(blamed) <= set(bad) and not set(landed) & set(bad)


@pytest.mark.parametrize("size", [1, 2, 5, 16])
def test_a_gate_that_fails_on_every_other_run_gets_no_good_branch_blamed(size):
    for bad, first in itertools.product([[], *([one] for one in range(size))], [0, 1]):
        landed, blamed, _, _ = sort(size, bad, range(first, 10_000, 2))
        assert set(blamed) <= set(bad) and not set(landed) & set(bad)
