"""Judges recorded times, which a clock that is set back leaves in the future."""

import time


def is_recent(at: float, seconds: float) -> bool:
    """Say whether a time is within so many seconds of now. One that is far ahead must not count until it comes."""
    return abs(time.time() - at) < seconds
