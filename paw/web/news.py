"""Lets the page's waiting calls sleep until something has changed."""

import threading


class News:
    """`count` goes up with each change."""

    def __init__(self) -> None:
        self.count = 1
        self._condition = threading.Condition()

    def announce(self) -> None:
        with self._condition:
            self.count += 1
            self._condition.notify_all()

    def wait(self, seen: int, seconds: float) -> bool:
        """Say whether there was news, since the count `seen`, before the time ran out."""
        with self._condition:
            return self._condition.wait_for(lambda: self.count != seen, seconds)
