"""Lends the main thread to the calls that run gates.

A gate ends with the server only if the call that started it unwinds, and a signal unwinds no other thread.
"""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

T = TypeVar("T")


class Foreground:
    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()

    def call(self, work: Callable[[], T]) -> T:
        """From any other thread."""
        outcome = Future[T]()
        self._calls.put(partial(_settle, outcome, work))
        return outcome.result()

    def attend(self, server: Callable[[], None]) -> None:
        """Take calls, one after another, for as long as the server runs in the background."""
        ended = Future[None]()
        ended.add_done_callback(lambda _: self._calls.put(None))
        threading.Thread(target=_settle, args=(ended, server), daemon=True).start()
        while call := self._calls.get():
            call()
        ended.result()


def _settle(outcome: Future[T], work: Callable[[], T]) -> None:
    try:
        outcome.set_result(work())
    except Exception as error:
        outcome.set_exception(error)
