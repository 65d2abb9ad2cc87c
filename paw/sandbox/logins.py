"""Runs a sandbox that has a copy of part of a login file, and keeps that part the same in both.

    python -I -S logins.py PAIRS -- COMMAND...

A CLI may keep its own login in one file with the tokens of other projects, so the sandbox cannot have the
file. A plain copy will not do either: refreshing a token on one side makes the other side's worthless.
PAIRS is JSON: a list of [the original, the copy, the key paths of the shared entries].

It imports nothing of git-paw, since it lives as long as the agent does.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

POLL_SECONDS = 0.25
MAX_BYTES = 1 << 20
KeyPath = Sequence[str]


def entry(data: Any, keys: KeyPath) -> Any:
    """Return the value at these keys, or None."""
    for key in keys:
        if not isinstance(data, dict):
            return None
        data = data.get(key)
    return data


def put(data: dict[str, Any], keys: KeyPath, value: Any) -> None:
    for key in keys[:-1]:
        if not isinstance(data.get(key), dict):
            data[key] = {}
        data = data[key]
    data[keys[-1]] = value


def part(data: Any, shared: Sequence[KeyPath]) -> dict[str, Any]:
    """Return only these entries."""
    kept: dict[str, Any] = {}
    for keys in shared:
        value = entry(data, keys)
        if value is not None:
            put(kept, keys, value)
    return kept


class Pair:
    def __init__(self, original: str, copy: str, shared: Sequence[KeyPath]) -> None:
        self.original = os.path.realpath(original)
        self.shared = shared
        # It is opened before the agent starts, so no link that the agent makes later is followed.
        self.copy = os.open(copy, os.O_RDWR | os.O_NOFOLLOW)
        self.agreed = self._read_copy()

    def reconcile(self) -> None:
        """Carry each changed entry to the other side. An agent can replace a token, but not delete it."""
        inside = self._read_copy()
        with open(self.original, "rb") as file:
            outside = json.load(file)
        if not isinstance(outside, dict):
            return
        refreshed = [keys for keys in self.shared if self._was_refreshed(keys, inside, outside)]
        for keys in refreshed:
            put(outside, keys, entry(inside, keys))
        if refreshed:
            self._write_original(outside)
        current = part(outside, self.shared)
        if current != self.agreed and current != part(inside, self.shared):
            self._write_copy(current)
        self.agreed = current

    def close(self) -> None:
        os.ftruncate(self.copy, 0)

    def _was_refreshed(self, keys: KeyPath, inside: Any, outside: Any) -> bool:
        before = entry(self.agreed, keys)
        return entry(inside, keys) not in (None, before) and entry(outside, keys) == before

    def _read_copy(self) -> Any:
        return json.loads(os.pread(self.copy, MAX_BYTES, 0))

    def _write_copy(self, data: Any) -> None:
        """Write in place, since the sandbox has this very file mounted."""
        written = os.pwrite(self.copy, json.dumps(data).encode(), 0)
        os.ftruncate(self.copy, written)

    def _write_original(self, data: Any) -> None:
        with tempfile.NamedTemporaryFile("w", dir=os.path.dirname(self.original), delete=False) as draft:
            json.dump(data, draft)
        os.replace(draft.name, self.original)


def main(words: list[str]) -> int:
    pairs = [Pair(*given) for given in json.loads(words[0])]
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, lambda *_: None)  # the terminal sends these to the command too
    child = subprocess.Popen(words[2:])
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda received, _: child.send_signal(received))
    status = None
    while status is None:
        with suppress(subprocess.TimeoutExpired):
            status = child.wait(POLL_SECONDS)
        for pair in pairs:
            with suppress(OSError, ValueError, RecursionError):  # one side is being written
                pair.reconcile()
    for pair in pairs:
        pair.close()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
