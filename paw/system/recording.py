"""Turns a pane's raw output into text to read, a piece at a time, since it may be larger than memory.

Full-screen programs move the cursor where others print spaces and line breaks, so moves become those.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from paw.system.text import plain

PIECE = 1 << 20
_LONGEST_ESCAPE = 1 << 16
# Decoding never gives a lone surrogate, so two serve as marks.
_KEPT, _BREAK = "\ud800", "\ud801"
_COLOUR = re.compile(r"\x1b(\[[0-9;:]*m)")
_MOVE = re.compile(r"\x1b\[(\d{0,5})(?:;(\d{0,5}))?([ABCEFGHdf])")
_BREAKS = re.compile(f"{_BREAK}(?:[ ]*+{_BREAK})*+(?:[ ]*+\n)?")


def readable(pieces: Iterable[bytes], color: bool = False) -> Iterator[str]:
    """The text, with no escape sequence or control character but, if asked, colours."""
    row = ""

    def moved(move: re.Match[str]) -> str:
        nonlocal row
        count, column, kind = move.groups("")
        if kind == "C":
            return " " * min(int(count or 1), 200)
        if kind == "G":
            return " " if int(count or 1) > 1 else _BREAK
        was, row = row, count if kind in "Hdf" else ""
        return " " if row and row == was and int(column or 1) > 1 else _BREAK

    ended = True
    for raw in pieces:
        text = _COLOUR.sub(_KEPT + r"\1" if color else "", raw.decode(errors="replace").replace("\r\n", "\n"))
        if not text.replace("\n", "").replace("\t", "").replace(_KEPT, "").isprintable():
            text = _MOVE.sub(moved, text).replace("\r", _BREAK)
            text = plain(re.sub("[^\n]\b(?: \b)?", "", text) if "\b" in text else text)
            text = _BREAKS.sub("\n", (text.lstrip(_BREAK) if ended else text).replace("\n" + _BREAK, _BREAK))
        if text:
            ended = text.endswith("\n")
            yield text.replace(_KEPT, "\x1b")
    yield "\x1b[0m" * color + "\n" * (not ended)


def pieces_of(parts: Sequence[Path]) -> Iterator[bytes]:
    """The files' bytes, cut only where no escape sequence or character is in progress."""
    rest = b""
    for path in parts:
        with open(path, "rb") as file:
            while more := file.read(PIECE):
                data = rest + more
                cut = _safe_cut(data)
                yield data[:cut]
                rest = data[cut:]
    yield rest


def _safe_cut(data: bytes) -> int:
    start = max(len(data) - _LONGEST_ESCAPE, 0)
    if (cut := data.rfind(b"\n", start)) >= 0:
        return cut + 1
    if not start or (cut := data.rfind(b"\x1b[", start)) >= 0:
        return max(cut, 0)
    end = len(data) - 1
    return next((at for at in range(end, end - 4, -1) if data[at] & 0xC0 != 0x80), end)
