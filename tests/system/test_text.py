import pytest

from paw.system.text import age


@pytest.mark.parametrize(("seconds", "words"), [(12.9, "12s"), (180, "3m"), (3900, "1h 5m"), (48 * 3600, "2d")])
def test_a_duration_is_put_into_words(seconds, words):
    assert age(seconds) == words


@pytest.mark.parametrize("seconds", [-0.001, -90, -1e6])
def test_a_time_in_the_future_is_no_time_ago(seconds):
    assert age(seconds) == "0s"
