import threading

import pytest

from paw.system.run import in_background, parallel_map


def test_results_keep_the_order_of_the_items():
    second_has_run = threading.Event()

    def shout(word):
        if word == "first":
            assert second_has_run.wait(10)
        else:
            second_has_run.set()
        return word.upper()

    assert parallel_map(shout, ["first", "second"]) == ["FIRST", "SECOND"]


def test_every_item_gets_its_turn_before_a_failure_is_raised():
    tried = []

    def fail_early(number):
        tried.append(number)
        return [][number] if number < 20 else number

    with pytest.raises(IndexError):
        parallel_map(fail_early, range(40))
    assert sorted(tried) == list(range(40))


def test_a_job_in_the_background_gives_its_result_or_its_error_when_asked():
    assert in_background(lambda: "done")() == "done"
    failing = in_background(lambda: int("no number"))
    with pytest.raises(ValueError, match="no number"):
        failing()
