"""Text measured in terminal cells. All that the dashboard shows passes through `fit`, and stays text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from wcwidth import wcwidth

from paw.system.text import plain

# Terminals disagree on how wide these make the characters around them.
_JOINERS = re.compile("[\u200b-\u200f\u2028\u2029\ufe00-\ufe0f\U0001f3fb-\U0001f3ff]")


class Span(NamedTuple):
    text: str
    style: str = ""  # a blessed attribute, such as bold_red


Line = list[Span]


def clean(text: str) -> str:
    """Make text one line that every terminal draws alike."""
    return _JOINERS.sub("", plain(text)).expandtabs(4).replace("\n", " ")


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(max(wcwidth(character), 0) for character in text)


def cut(text: str, cells: int) -> str:
    """Return as much of the start of clean text as fits."""
    if text.isascii():
        return text[: max(cells, 0)]
    for at, character in enumerate(text):
        cells -= max(wcwidth(character), 0)
        if cells < 0:
            return text[:at]
    return text


def clipped(text: str, cells: int) -> str:
    """Clean text, and end it with an ellipsis if it does not fit."""
    if cells <= 0:
        return ""
    text = clean(text[: cells * 20 + 1000])
    if width(text) <= cells:
        return text
    return cut(text, cells - 1) + "…"


def padded(text: str, cells: int, right: bool = False) -> str:
    """Make text exactly this wide."""
    text = clipped(text, cells)
    padding = " " * (cells - width(text))
    return padding + text if right else text + padding


def fit(line: Line, cells: int) -> Line:
    """Make a line safe to print, and no wider than this."""
    fitted = []
    for text, style in line:
        shown = clipped(text, cells)
        if shown:
            fitted.append(Span(shown, style))
            cells -= width(shown)
    return fitted


def spread(left: Line, right: Line, cells: int, filler: str = " ") -> Line:
    """Put one part at each edge. The left gives way."""
    right = fit(right, cells)
    room = cells - _line_width(right)
    left = fit(left, room - 1 if right else room)
    between = Span(filler * (room - _line_width(left)), "bright_black")
    return [*left, between, *right]


def ruled(text: str, cells: int) -> str:
    """Shorten the rules and padding that another program drew for a wider screen, so that they are not wrapped."""
    excess = width(text) - cells
    if excess <= 0:
        return text
    longest = max(re.finditer(r"([ ─━═╌▀▄])\1{7,}", text), key=lambda run: len(run[0]), default=None)
    if not longest:
        return text
    kept = max(len(longest[0]) - excess, 2)
    return text[: longest.start() + kept] + text[longest.end() :]


def wrapped(text: str, cells: int) -> Iterator[str]:
    """Break one line into several, at a space where there is one."""
    text = clean(text)
    at = 0
    while True:
        piece = cut(text[at : at + cells * 4], cells) or text[at : at + 1]
        if at + len(piece) >= len(text):
            yield piece
            return
        space = piece.rfind(" ")
        if space > len(piece) // 2:
            piece = piece[: space + 1]
        yield piece
        at += len(piece)


def _line_width(line: Line) -> int:
    return sum(width(span.text) for span in line)
