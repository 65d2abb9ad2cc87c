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
    return _JOINERS.sub("", plain(text)).expandtabs(4).replace("\n", " ")


def width(text: str) -> int:
    return len(text) if text.isascii() else sum(max(wcwidth(character), 0) for character in text)


def cut(text: str, cells: int) -> str:
    """As much of the start of clean text as fits."""
    if text.isascii():
        return text[: max(cells, 0)]
    for at, character in enumerate(text):
        if (cells := cells - max(wcwidth(character), 0)) < 0:
            return text[:at]
    return text


def clipped(text: str, cells: int) -> str:
    text = clean(text[: cells * 20 + 1000])
    return text if width(text) <= cells else cut(text, cells - 1) + "…" * (cells > 0)


def padded(text: str, cells: int, right: bool = False) -> str:
    text = clipped(text, cells)
    padding = " " * (cells - width(text))
    return padding + text if right else text + padding


def fit(line: Line, cells: int) -> Line:
    """The line, safe to print and no wider than this."""
    fitted = []
    for text, style in line:
        if shown := clipped(text, cells):
            fitted.append(Span(shown, style))
            cells -= width(shown)
    return fitted


def spread(left: Line, right: Line, cells: int, filler: str = " ") -> Line:
    """One part at each edge; the left gives way."""
    right = fit(right, cells)
    room = cells - sum(width(span.text) for span in right)
    left = fit(left, room - bool(right))
    return [*left, Span(filler * (room - sum(width(span.text) for span in left)), "bright_black"), *right]


def wrapped(text: str, cells: int) -> Iterator[str]:
    """One line as several, broken at a space where there is one."""
    text, at = clean(text), 0
    while True:
        piece = cut(text[at : at + cells * 4], cells) or text[at : at + 1]
        if at + len(piece) >= len(text):
            yield piece
            return
        if (space := piece.rfind(" ")) > len(piece) // 2:
            piece = piece[: space + 1]
        yield piece
        at += len(piece)
