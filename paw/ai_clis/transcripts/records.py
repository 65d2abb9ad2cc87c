"""JSON lines written by another program, which may be torn, huge or of a shape we have never seen."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import IO, Any, BinaryIO, TypeVar

MAX_LINE = 16 * 2**20
BUFFER = 2**18

Record = dict[str, Any]
T = TypeVar("T")


def parse(line: bytes | str) -> Record:
    """Return the line's object, or an empty one if it holds none."""
    try:
        record = json.loads(line.decode(errors="replace") if isinstance(line, bytes) else line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def get(kind: type[T], value: object, *keys: str) -> T:
    """Return the value below these keys, or an empty `kind` if it is missing or of another type."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()


def text_of(content: object) -> str:
    """Return the text of a message's content, which is a string or a list of blocks."""
    blocks = content if isinstance(content, list) else [content]
    return "\n".join(filter(None, (get(str, block) or get(str, block, "text") for block in blocks)))


def lines(file: IO[bytes]) -> Iterator[bytes]:
    """Yield each line with its newline, if it has one yet. One over the limit comes without its content."""
    while line := file.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            while line and not line.endswith(b"\n"):
                line = file.readline(BUFFER)
            line = b"?" + line[-1:]
        yield line


def opened(path: Path) -> BinaryIO:
    """Open a transcript. A sandboxed agent writes its own, and may leave a link or a pipe in its place."""
    return open(path, "rb", BUFFER, opener=_open_unless_link)


def _open_unless_link(name: str, flags: int) -> int:
    return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


def records(path: Path) -> Iterator[Record]:
    """Yield the readable records of a file; none if it cannot be read."""
    try:
        with opened(path) as file:
            yield from filter(None, map(parse, lines(file)))
    except OSError:
        return


def first(path: Path) -> Record:
    return next(records(path), {})


def last_branch(path: Path, id_key: str, parent_key: str) -> list[Record]:
    """Return the records that lead to the last one. Going back in a conversation leaves other branches behind."""
    by_id = {get(str, record, id_key): record for record in records(path)}
    branch = []
    name = next(reversed(by_id), "")
    while name in by_id:
        branch.append(by_id.pop(name))
        name = get(str, branch[-1], parent_key)
    return branch[::-1]


def last_started(
    paths: Iterable[Path], worktree: str, since: float, describe: Callable[[Record], tuple[str, str, str]]
) -> str | None:
    """Return the id of the newest conversation that began in a worktree since a time.

    `describe` takes a file's first record to its conversation's id, folder and ISO time.
    """
    started = []
    for path in paths:
        try:
            if path.stat().st_mtime < since:
                continue
            name, folder, timestamp = describe(first(path))
            time = datetime.fromisoformat(timestamp).timestamp()
            here = os.path.realpath(folder) == os.path.realpath(worktree)
        except (OSError, ValueError):
            continue
        if name and here and time >= since:
            started.append((time, name))
    return max(started)[1] if started else None
