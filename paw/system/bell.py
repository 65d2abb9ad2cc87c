"""Tells other processes that something changed, so that none of them polls.

Each listener keeps a FIFO in one folder, and ringing writes a byte to each.
"""

import errno
import os
import select
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

T = TypeVar("T")
GAP_SECONDS = 0.02


def ring(folder: Path) -> None:
    """Wake every listener in the folder."""
    with suppress(FileNotFoundError):
        for name in os.listdir(folder):
            if not name.startswith("."):
                _ring_one(f"{folder}/{name}")


def coalescing(folder: Path) -> Callable[[], None]:
    """Return a way to ring that costs its caller nothing, and sounds at most once in GAP_SECONDS."""
    wanted = threading.Event()

    def ringer() -> None:
        while wanted.wait():
            wanted.clear()
            ring(folder)
            time.sleep(GAP_SECONDS)

    threading.Thread(target=ringer, daemon=True).start()
    return wanted.set


def _ring_one(path: str) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO:  # its listener has died
            with suppress(OSError):
                os.unlink(path)
        return
    with suppress(BlockingIOError, BrokenPipeError):  # a full pipe has been rung already
        os.write(descriptor, b".")
    os.close(descriptor)


class Listener:
    """Hears every ring from its creation on. Create it before looking at what may change."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._path = folder / os.urandom(8).hex()
        hidden = folder / f".{self._path.name}"
        os.mkfifo(hidden, 0o600)
        self._descriptor = os.open(hidden, os.O_RDWR | os.O_NONBLOCK)
        hidden.rename(self._path)

    def fileno(self) -> int:
        return self._descriptor

    def wake(self) -> None:
        """Ring this listener alone."""
        _ring_one(str(self._path))

    def wait(self, timeout: float | None, gather: float = 0) -> bool:
        """Say whether it was rung before the time ran out. Rings within `gather` seconds of the first count as one."""
        if timeout is not None:
            timeout = max(timeout, 0)
        readable, _, _ = select.select([self], [], [], timeout)
        if not readable:
            return False
        if gather:
            time.sleep(gather)
        os.read(self._descriptor, 1 << 16)
        return True

    def until(self, condition: Callable[[], T], timeout: float, abandoned: Callable[[], object] = bool) -> T:
        """Return the condition's first true value, or its last one. `abandoned` is asked at least once a second."""
        deadline = time.monotonic() + timeout
        gather = 0.0
        while True:
            value = condition()
            seconds_left = deadline - time.monotonic()
            if value or seconds_left <= 0 or abandoned():
                return value
            rung = self.wait(min(seconds_left, 1), gather)
            # If we come round again, that ring was someone else's news, and a burst of it need not wake us each time.
            gather = GAP_SECONDS if rung else 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._path.unlink(missing_ok=True)
        os.close(self._descriptor)
