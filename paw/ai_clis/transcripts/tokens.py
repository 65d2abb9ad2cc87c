"""Token counts, read from where the last reading stopped.

Counts are keyed by message id, because a CLI repeats a message within a file and copies it into a
fork. Keep one row for each id, owned by the conversation that showed it first and holding the newest
numbers, and read a conversation before its forks: then nothing is counted twice.
"""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from paw.ai_clis.transcripts.records import Record, lines, opened, parse

Cursor = Record  # plain JSON, and opaque to the caller


class Usage(NamedTuple):
    """No token is in two of these. Output includes reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return sum(self)


class Reading(NamedTuple):
    messages: dict[str, Usage]  # those that are new or changed since the cursor
    cursor: Cursor
    approximate: bool  # of the whole conversation: some line could not be read


# Gives a record's message id and tokens, or None if it spent none. ValueError: they cannot be told.
Extract = Callable[[Record], tuple[str, Usage] | None]


def add_up(usages: Iterable[Usage]) -> Usage:
    return Usage(*map(sum, zip(*usages, strict=True)))


def counts(source: Record, *names: str) -> list[int]:
    """The named counts. The first must be there; the others are zero when left out."""
    values = [source.get(name) or 0 for name in names]
    for value in values:
        if type(value) is not int or value >> 40:  # also true of a negative one
            raise ValueError("not a token count")
    if source.get(names[0]) is None:
        raise ValueError("no token counts")
    return values


def without_overlap(prompt: int, output: int, cache_read: int, cache_write: int = 0) -> Usage:
    """For APIs whose count of the prompt includes its cached part."""
    if cache_read + cache_write > prompt:
        raise ValueError("more cached than sent")
    return Usage(prompt - cache_read - cache_write, output, cache_read, cache_write)


def read(paths: Iterable[Path], cursor: Cursor | None, marker: bytes, extract: Extract) -> Reading:
    """Read on in each file. Only lines holding `marker` are parsed, which is what makes this quick."""
    places = dict((cursor or {}).get("places", {}))
    skipped = bool((cursor or {}).get("skipped"))
    unfinished = False
    messages: dict[str, Usage] = {}
    for path in paths:
        try:
            with opened(path) as file:
                status = os.fstat(file.fileno())
                inode, offset = places.get(str(path), (None, 0))
                if inode != status.st_ino or offset > status.st_size:
                    offset = 0  # the file was rewritten
                file.seek(offset)
                partial = 0
                for line in lines(file):
                    understood = _take(line, marker, extract, messages)
                    if not line.endswith(b"\n"):
                        unfinished |= not understood  # the rest may yet be written, so look again next time
                        partial = len(line)
                        break
                    skipped |= not understood
                places[str(path)] = [status.st_ino, file.tell() - partial]
        except OSError:
            unfinished = True
    return Reading(messages, {"places": places, "skipped": skipped}, skipped or unfinished)


def _take(line: bytes, marker: bytes, extract: Extract, messages: dict[str, Usage]) -> bool:
    """Note the line's tokens, and say whether it made sense."""
    if marker not in line:
        return (line.startswith(b"{") and line.endswith((b"}\n", b"}\r\n", b"}"))) or line.isspace()
    record = parse(line)
    try:
        found = extract(record)
    except ValueError:
        return False
    if found:
        key, usage = found
        if not (key and key.isprintable()):
            return False
        messages[key] = usage
    return bool(record)
