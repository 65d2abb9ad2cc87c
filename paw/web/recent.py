"""Keeps the last few results that are costly to make and can never change, such as the diff between two commits."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    def __init__(self, most: int) -> None:
        self._most = most
        self._lock = threading.Lock()
        self._kept: dict[Hashable, T] = {}  # the least recently used first

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return the result for a key, and make it only if it is not kept."""
        with self._lock:
            if key in self._kept:
                self._kept[key] = self._kept.pop(key)
                return self._kept[key]
        made = make()
        with self._lock:
            self._kept[key] = made
            for oldest in list(self._kept)[: -self._most]:
                del self._kept[oldest]
        return made
