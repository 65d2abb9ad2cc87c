"""The store's audit log, `.caws/events.jsonl`. `append` is its only writer, and reads only its tail.

A chain cannot show that its last events are gone, so the newest one is also noted in `.caws/state/`.
"""

import json
import mmap
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from paw.caws import chain, locks
from paw.caws.formats import stamp
from paw.caws.schema import Data, Malformed
from paw.errors import PawError
from paw.system import checkouts

FILE, HEAD = ".caws/events.jsonl", ".caws/state/head.json"
MAX_EVENT_BYTES = 4 << 20
PIECE = 1 << 18


class Entry(NamedTuple):
    """An event to be. CAWS refuses the whole log over one name or key that it does not know."""

    event: str
    spec_id: str | None
    data: Data


class Head(NamedTuple):
    seq: int
    seal: str
    end: int  # of its line in the file
    first: str  # the hash of event 1, which tells one log from another


class Health(NamedTuple):
    exists: bool
    events: int
    checked: int
    problems: list[str]
    replaced: str | None  # says so if an earlier log has gone without a rotation
    set_aside: list[str]  # files that hold torn lines


class Log:
    def __init__(self, root: Path) -> None:
        self.root, self.path = root, root / FILE

    def append(self, entries: Sequence[Entry], actor: Data) -> list[Data]:
        with locks.held(self.root, "events.jsonl"), checkouts.open_file(self.root, FILE, "a+b", 0o644) as file:
            last, events, lines = self._mended_tail(file), [], []
            for name, spec_id, data in entries:
                body = {"event": name, "ts": stamp(time.time()), "actor": actor}
                try:
                    last = chain.sealed(body | ({"spec_id": spec_id} if spec_id else {}) | {"data": data}, last)
                except (ValueError, OverflowError, RecursionError) as error:
                    raise PawError(f"this data cannot be logged: {error}") from error
                events.append(last)
                lines.append(chain.encoded(chain.spelt(last)) + b"\n")
                if len(lines[-1]) > MAX_EVENT_BYTES:
                    raise PawError(f"an event may hold {MAX_EVENT_BYTES >> 20} MiB; name a file instead")
            # After a loss the note stays as it is, so that later events do not hide it.
            sound = not (head := self._head()) or head.seal.encode() in _before(file, head.end)
            file.write(b"".join(lines))
            file.flush()
            os.fsync(file.fileno())
            if sound and last:
                head = Head(last["seq"], last["event_hash"], file.seek(0, os.SEEK_END), self._first()[0])
                checkouts.write(self.root, HEAD, json.dumps(head))
        return events

    def newest(self, containing: str = "") -> Iterator[Data]:
        """The events, newest first. Lines without the given text are not even parsed."""
        needle = containing.encode()
        with suppress(FileNotFoundError), checkouts.open_file(self.root, FILE) as file:
            end, rest = file.seek(0, os.SEEK_END), b""
            while end:
                start = max(end - PIECE, 0)
                lines = (os.pread(file.fileno(), end - start, start) + rest).split(b"\n")
                end, rest = start, lines.pop(0) if start else b""
                yield from filter(None, (chain.parsed(line) for line in reversed(lines) if needle in line))

    def health(self, newest_bytes: int | None = None) -> Health:
        """Verify the whole chain, or only its end. Takes no lock and writes nothing."""
        head, found, present = self._head(), chain.Chain(0, 0, []), False
        with suppress(FileNotFoundError), checkouts.open_file(self.root, FILE) as file:
            after = None
            if newest_bytes and (start := os.fstat(file.fileno()).st_size - newest_bytes) > 0:
                file.seek(start)
                file.readline()
                if not (after := chain.parsed(file.readline())):
                    file.seek(0)
            found = chain.verify(file, after)
            present = bool(head and file.tell() and _holds(file, head))
        problems, replaced = found.problems, None
        if head and not present:
            if self._first()[0] != head.first and not problems:
                replaced = f"{FILE} had {head.seq} events, and was deleted or replaced"
            elif found.events < head.seq:
                problems.append(f"the log ends at event {found.events}: events up to {head.seq} were removed")
            elif not problems:
                problems.append(f"event {head.seq} is not the one that was written: the log's end was redone")
        torn = [f".caws/state/{name}" for name in checkouts.names(self.root, ".caws/state") if name.startswith("torn-")]
        return Health(self.path.exists(), found.events, found.checked, problems, replaced, torn)

    def _first(self) -> tuple[str, str]:
        """The hash and the name of the first event."""
        with suppress(FileNotFoundError), checkouts.open_file(self.root, FILE) as file:
            for event in filter(None, map(chain.parsed, file)):
                return event["event_hash"], event["event"]
        return "", ""

    def _head(self) -> Head | None:
        try:
            seq, seal, end, first = json.loads(checkouts.read(self.root, HEAD) or b"")
            head = Head(int(seq), str(seal), int(end), str(first))
        except (ValueError, TypeError):
            return None
        seal, name = self._first()
        return None if name == "chain_rotated" and seal != head.first else head

    def _mended_tail(self, file: IO[bytes]) -> Data | None:
        """The last event, with the file made to end just after its line."""
        size = file.seek(0, os.SEEK_END)
        start, line = _last_line(file, size)
        last, torn = chain.parsed(line), b""
        if line and not last:
            torn, (start, line) = line, _last_line(file, start)
            if line and not (last := chain.parsed(line)):
                raise Malformed(f"the last lines of {FILE} are not events; `git paw doctor` says where it breaks")
            with open(locks.private(self.root, f"torn-{time.time_ns()}"), "xb") as aside:
                aside.write(torn)
                aside.flush()
                os.fsync(aside.fileno())
        end = start + len(line)
        if (end + 1, b"\n") != (size, _before(file, size)[-1:]):
            file.truncate(end)
            file.write(b"\n" if end else b"")
            file.flush()
        return last


def _before(file: IO[bytes], end: int) -> bytes:
    """Enough to hold the hash with which a line ends."""
    return os.pread(file.fileno(), min(end, 100), max(end - 100, 0))


def _holds(file: IO[bytes], head: Head) -> bool:
    if head.seal.encode() in _before(file, head.end):
        return True
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
        return whole.find(head.seal.encode()) >= 0


def _last_line(file: IO[bytes], end: int) -> tuple[int, bytes]:
    """The last line before `end` that is not blank, and where it starts."""
    span = 1 << 12
    while True:
        start = max(end - span, 0)
        before, newline, line = os.pread(file.fileno(), end - start, start).rstrip().rpartition(b"\n")
        if newline or not start:
            return start + len(before + newline), line
        span *= 4
