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
_KEPT = "\ud800"  # for the escape character of a colour that stays
_BREAK = "\ud801"  # for a move to another line
_COLOUR = re.compile(r"\x1b(\[[0-9;:]*m)")
_MOVE = re.compile(r"\x1b\[(\d{0,5})(?:;(\d{0,5}))?([ABCEFGHdf])")
_BREAKS = re.compile(f"{_BREAK}(?:[ ]*+{_BREAK})*+(?:[ ]*+\n)?")


class _Cursor:
    """Turns cursor moves into spaces and line breaks."""

    def __init__(self) -> None:
        self._row = ""  # that the last move named, if it named one

    def text_for(self, move: re.Match[str]) -> str:
        number, column, kind = move.groups("")
        if kind == "C":  # forward
            return " " * min(int(number or 1), 200)
        if kind == "G":  # to a column of this row
            return " " if int(number or 1) > 1 else _BREAK
        previous_row = self._row
        self._row = number if kind in "Hdf" else ""
        if self._row and self._row == previous_row and int(column or 1) > 1:
            return " "
        return _BREAK


def readable(pieces: Iterable[bytes], color: bool = False) -> Iterator[str]:
    """Yield the text, with no escape sequence or control character but, if asked, colours."""
    cursor = _Cursor()
    colour_replacement = _KEPT + r"\1" if color else ""
    at_line_start = True
    for raw in pieces:
        text = raw.decode(errors="replace").replace("\r\n", "\n")
        text = _COLOUR.sub(colour_replacement, text)
        if _has_controls(text):
            text = _without_controls(text, cursor, at_line_start)
        if text:
            at_line_start = text.endswith("\n")
            yield text.replace(_KEPT, "\x1b")
    ending = "\x1b[0m" if color else ""
    if not at_line_start:
        ending += "\n"
    yield ending


def _has_controls(text: str) -> bool:
    for harmless in ("\n", "\t", _KEPT):
        text = text.replace(harmless, "")
    return not text.isprintable()


def _without_controls(text: str, cursor: _Cursor, at_line_start: bool) -> str:
    text = _MOVE.sub(cursor.text_for, text).replace("\r", _BREAK)
    if "\b" in text:  # a backspace takes the character before it away
        text = re.sub("[^\n]\b(?: \b)?", "", text)
    text = plain(text)
    # A move adds no empty line.
    if at_line_start:
        text = text.lstrip(_BREAK)
    text = text.replace("\n" + _BREAK, _BREAK)
    return _BREAKS.sub("\n", text)


def pieces_of(parts: Sequence[Path]) -> Iterator[bytes]:
    """Yield the files' bytes, cut only where no escape sequence or character is in progress."""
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
    """Choose where to cut: after the last line, or else before the last escape sequence or character."""
    start = max(len(data) - _LONGEST_ESCAPE, 0)
    newline = data.rfind(b"\n", start)
    if newline >= 0:
        return newline + 1
    if not start:
        return 0  # short enough to wait for more
    escape = data.rfind(b"\x1b[", start)
    if escape >= 0:
        return escape
    last = len(data) - 1
    for index in range(last, last - 4, -1):
        continues_a_character = data[index] & 0xC0 == 0x80
        if not continues_a_character:
            return index
    return last
