"""How commands speak and ask. Whatever is printed here is text: escape sequences are removed."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from paw.system.environment import run_by_agent
from paw.system.text import jsonable, plain

_NARROWEST_CUT = 12  # with less room than this, a last column goes on a line of its own


def interactive() -> bool:
    """Say whether a person is there to be asked, paged or attached."""
    return os.isatty(0) and os.isatty(1) and not run_by_agent()


def mute() -> None:
    """Discard all further output, for when nobody is listening any more."""
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def say(text: str = "") -> None:
    print(plain(text))


def progress(text: str) -> None:
    print(plain(text), file=sys.stderr)


def warn(text: str) -> None:
    progress(f"warning: {text}")


def warn_all(warnings: Sequence[str]) -> None:
    for warning in warnings:
        warn(warning)


def fail(text: str, as_json: bool = False) -> None:
    progress(f"error: {text}")
    if as_json:
        emit({"error": text})


def emit(document: object) -> None:
    """Print the one JSON object of a `--json` run. NamedTuples become objects."""
    print(json.dumps(jsonable(document), indent=2, default=str))


def answer(args: Namespace, document: object, text: str) -> None:
    """Print the document under `--json`, and otherwise the text."""
    if args.json:
        emit(document)
    else:
        say(text)


def table(header: Sequence[str], rows: Sequence[Sequence[object]], indent: str = "") -> None:
    """Print aligned columns. One that is empty in every row is left out, and on a terminal the last is cut to fit."""
    columns = []
    for column in zip(header, *rows, strict=True):
        cells = [plain(str(cell)).replace("\n", " ") for cell in column]
        if any(cells[1:]) or not rows:
            columns.append(_padded(cells))

    room = os.get_terminal_size(1).columns if os.isatty(1) else 0
    for line in zip(*columns, strict=True):
        print(_fitted(line, indent, room))


def _fitted(cells: Sequence[str], indent: str, room: int) -> str:
    """Join a row. If it is wider than a terminal's `room`, cut its last cell or move that down."""
    text = (indent + "  ".join(cells)).rstrip()
    if not room or len(text) <= room:
        return text
    before_last = indent + "  ".join(cells[:-1])
    if len(before_last) + _NARROWEST_CUT < room:
        return text[: room - 1] + "…"
    return f"{before_last.rstrip()}\n{indent}    {cells[-1]}".rstrip()


def _padded(cells: list[str]) -> list[str]:
    widest = max(_width(cell) for cell in cells)
    return [cell + " " * (widest - _width(cell)) for cell in cells]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from unicodedata import east_asian_width

    return sum(1 + (east_asian_width(character) in "WF") for character in text)


def confirm(question: str, default: bool = False) -> bool:
    try:
        answer = input(f"{plain(question)} [{'Y/n' if default else 'y/N'}] ").strip().lower()
    except EOFError:
        return False
    return answer in ("y", "yes") if answer else default


def page(text: bytes) -> None:
    """Show text that may hold colours through less, or print it where there is no person or no less."""
    from paw.system.run import run_attended, which

    if interactive() and which("less"):
        run_attended(["less", "-RFX"], input=text)
    else:
        sys.stdout.buffer.write(text)
