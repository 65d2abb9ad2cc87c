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
from paw.caws.formats import caws_time
from paw.caws.schema import Data, Malformed
from paw.errors import PawError
from paw.system import checkouts

FILE = ".caws/events.jsonl"
HEAD = ".caws/state/head.json"
MAX_EVENT_BYTES = 4 << 20
PIECE = 1 << 18  # bytes read at a time, going backwards
_HASH_BYTES = 100  # enough to hold the hash with which a line ends


class NewEvent(NamedTuple):
    """An event to be. CAWS refuses the whole log over one name or key that it does not know."""

    event: str
    spec_id: str | None
    data: Data


class Head(NamedTuple):
    """The note of the newest event. It is stored as a list, so the order of these fields is fixed."""

    seq: int
    event_hash: str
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
        self.root = root
        self.path = root / FILE

    def append(self, entries: Sequence[NewEvent], actor: Data) -> list[Data]:
        """Write events to the end of the log, and return them as written."""
        with locks.held(self.root, "events.jsonl"), checkouts.open_file(self.root, FILE, "a+b", 0o644) as file:
            last = self._repair_end(file)
            events = []
            lines = []
            for entry in entries:
                last = _next_event(entry, actor, last)
                events.append(last)
                lines.append(_line_for(last))
            head = self._head()
            nothing_was_lost = not head or _is_in_place(file, head)
            _write_to_disk(file, b"".join(lines))
            # After a loss the note stays as it is, so that later events do not hide it.
            if nothing_was_lost and last:
                end = file.seek(0, os.SEEK_END)
                head = Head(last["seq"], last["event_hash"], end, self._first_hash())
                checkouts.write(self.root, HEAD, json.dumps(head))
        return events

    def newest(self, containing: str = "") -> Iterator[Data]:
        """Yield the events, newest first. Lines without the given text are not even parsed."""
        wanted = containing.encode()
        with suppress(FileNotFoundError), checkouts.open_file(self.root, FILE) as file:
            for lines in _lines_from_the_end(file):
                matching = [line for line in reversed(lines) if wanted in line]
                yield from filter(None, map(chain.parsed, matching))

    def health(self, newest_bytes: int | None = None) -> Health:
        """Verify the whole chain, or only its end. Takes no lock and writes nothing."""
        head = self._head()
        found = chain.Chain(events=0, checked=0, problems=[])
        head_is_present = False
        with suppress(FileNotFoundError), checkouts.open_file(self.root, FILE) as file:
            found = chain.verify(file, after=_skip_to_newest(file, newest_bytes))
            if head and file.tell():
                head_is_present = _is_in_place(file, head) or _is_anywhere(file, head)

        problems = found.problems
        replaced = None
        if head and not head_is_present:
            if self._first_hash() != head.first and not problems:
                replaced = f"{FILE} had {head.seq} events, and was deleted or replaced"
            elif found.events < head.seq:
                problems.append(f"the log ends at event {found.events}: events up to {head.seq} were removed")
            elif not problems:
                problems.append(f"event {head.seq} is not the one that was written: the log's end was redone")
        names = checkouts.names(self.root, ".caws/state")
        return Health(
            exists=self.path.exists(),
            events=found.events,
            checked=found.checked,
            problems=problems,
            replaced=replaced,
            set_aside=[f".caws/state/{name}" for name in names if name.startswith("torn-")],
        )

    def _first_event(self) -> Data | None:
        with suppress(FileNotFoundError), checkouts.open_file(self.root, FILE) as file:
            for line in file:
                event = chain.parsed(line)
                if event:
                    return event
        return None

    def _first_hash(self) -> str:
        first = self._first_event()
        return first["event_hash"] if first else ""

    def _head(self) -> Head | None:
        """Read the note of the newest event, unless it is of a log that CAWS has rotated away."""
        try:
            seq, event_hash, end, first_hash = json.loads(checkouts.read(self.root, HEAD) or b"")
            head = Head(int(seq), str(event_hash), int(end), str(first_hash))
        except (ValueError, TypeError):
            return None
        first = self._first_event()
        if first and first["event"] == "chain_rotated" and first["event_hash"] != head.first:
            return None
        return head

    def _repair_end(self, file: IO[bytes]) -> Data | None:
        """Make the file end just after its last event's line, and return that event. A torn line is set aside."""
        size = file.seek(0, os.SEEK_END)
        start, line = _last_line(file, size)
        last = chain.parsed(line)
        if line and not last:
            torn = line
            start, line = _last_line(file, start)
            last = chain.parsed(line)
            if line and not last:
                raise Malformed(f"the last lines of {FILE} are not events; `git paw doctor` says where it breaks")
            with open(locks.private(self.root, f"torn-{time.time_ns()}"), "xb") as aside:
                _write_to_disk(aside, torn)

        end = start + len(line)
        ends_cleanly = size == end + 1 and _bytes_before(file, size).endswith(b"\n")
        if not ends_cleanly:
            file.truncate(end)
            if end:
                file.write(b"\n")
            file.flush()
        return last


def _next_event(entry: NewEvent, actor: Data, previous: Data | None) -> Data:
    body: Data = {"event": entry.event, "ts": caws_time(), "actor": actor}
    if entry.spec_id:
        body["spec_id"] = entry.spec_id
    body["data"] = entry.data
    try:
        return chain.sealed(body, previous)
    except (ValueError, OverflowError, RecursionError) as error:
        raise PawError(f"this data cannot be logged: {error}") from error


def _line_for(event: Data) -> bytes:
    line = chain.encoded(chain.spelt(event)) + b"\n"
    if len(line) > MAX_EVENT_BYTES:
        raise PawError(f"an event may hold {MAX_EVENT_BYTES >> 20} MiB; name a file instead")
    return line


def _write_to_disk(file: IO[bytes], data: bytes) -> None:
    file.write(data)
    file.flush()
    os.fsync(file.fileno())


def _lines_from_the_end(file: IO[bytes]) -> Iterator[list[bytes]]:
    """Yield the file's whole lines in batches, the last batch first."""
    end = file.seek(0, os.SEEK_END)
    partial_line = b""
    while end:
        start = max(end - PIECE, 0)
        piece = os.pread(file.fileno(), end - start, start)
        lines = (piece + partial_line).split(b"\n")
        if start:
            partial_line = lines.pop(0)
        yield lines
        end = start


def _skip_to_newest(file: IO[bytes], newest_bytes: int | None) -> Data | None:
    """Move to about so many bytes before the end, and return the event just passed. With None, stay at the start."""
    size = os.fstat(file.fileno()).st_size
    if not newest_bytes or size <= newest_bytes:
        return None
    file.seek(size - newest_bytes)
    file.readline()  # the rest of a line
    event = chain.parsed(file.readline())
    if not event:
        file.seek(0)
    return event


def _bytes_before(file: IO[bytes], end: int) -> bytes:
    start = max(end - _HASH_BYTES, 0)
    return os.pread(file.fileno(), end - start, start)


def _is_in_place(file: IO[bytes], head: Head) -> bool:
    """Say whether the noted event still ends where it was written."""
    return head.event_hash.encode() in _bytes_before(file, head.end)


def _is_anywhere(file: IO[bytes], head: Head) -> bool:
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
        return whole.find(head.event_hash.encode()) >= 0


def _last_line(file: IO[bytes], end: int) -> tuple[int, bytes]:
    """Return where the last line before `end` that is not blank starts, and that line."""
    span = 4096
    while True:
        start = max(end - span, 0)
        piece = os.pread(file.fileno(), end - start, start)
        before, newline, line = piece.rstrip().rpartition(b"\n")
        if newline or not start:
            return start + len(before + newline), line
        span *= 4
