"""Draws the rows of a review that are in view: numbered, coloured, and wrapped to the pane's width."""

import re
from itertools import groupby

from paw.dashboard import cells
from paw.dashboard.cells import Line, Span
from paw.dashboard.review import rows
from paw.dashboard.review.colours import Colours
from paw.dashboard.review.view import View

MOST_LINES_OF_A_ROW = 8
GUTTER = 9  # cells for the cursor, the number and the sign

_DIM = "bright_black"
_GUTTER_STYLES = {"added": "black_on_green", "removed": "bright_white_on_red"}
_SIGNS = {"added": "+", "removed": "-"}
_TEXT_STYLES = {"file": "bold", "hunk": "cyan", "note": _DIM, "removed": "red", "comment": "bold_yellow"}


def draw(view: View, colours: Colours, width: int, room: int) -> list[Line]:
    """Draw the rows from the top one down, first scrolling as far as it takes to show the cursor's."""
    fewest_characters = max((width - GUTTER) // 2, 1)  # on one line, where each is two cells wide
    lines_of_text = min(MOST_LINES_OF_A_ROW, room) - 1
    view.part_length = fewest_characters * max(lines_of_text, 1)
    view.top = min(view.top, view.cursor)
    used = 0
    for at in range(view.cursor, view.top - 1, -1):
        used += len(_row(view, at, colours, width, room))
        if used > room:
            view.top = min(at + 1, view.cursor)
            break

    lines: list[Line] = []
    at = view.top
    while at < len(view.rows) and len(lines) < room:
        lines += _row(view, at, colours, width, room)
        at += 1
    view.page_rows = at - view.top
    if len(lines) < room:  # the last page is short, which must not make the way back slow
        view.page_rows = max(view.page_rows, room // 2)
    return lines


def _row(view: View, at: int, colours: Colours, width: int, room: int) -> list[Line]:
    row = view.rows[at]
    chosen = at == view.cursor
    cursor = Span("▶" if chosen else " ", "bold")
    gutter = _gutter(row)
    spans = _coloured(row, view, colours)

    text_width = max(width - len(gutter.text) - 2, 2)
    offset = view.offset if chosen else 0
    pieces = _wrapped(spans, view.search, offset, text_width, min(MOST_LINES_OF_A_ROW, room))
    if row.kind == "hunk":
        pieces = pieces[:1]
    if row.kind == "file":
        rest = text_width - sum(cells.width(span.text) for span in pieces[-1]) - 1
        pieces[-1].append(Span(" " + "━" * rest, _DIM))
    lines = [[cursor, gutter, Span("…" if offset else " ", _DIM), *pieces[0]]]
    for piece in pieces[1:]:
        lines.append([Span(" "), Span(" " * len(gutter.text), gutter.style), Span(" "), *piece])
    return lines


def _coloured(row: rows.Row, view: View, colours: Colours) -> Line:
    if row.kind in ("added", "context"):
        file = view.reading.files[row.file]
        return colours.of(file, row.number, row.shown)
    if row.comment and row.comment.sent_at:
        return [Span(row.shown, _DIM)]
    return [Span(row.shown, _TEXT_STYLES[row.kind])]


def _gutter(row: rows.Row) -> Span:
    if row.kind in rows.CODE:
        return Span(f"{row.number:>5} {_SIGNS.get(row.kind, ' ')}", _GUTTER_STYLES.get(row.kind, _DIM))
    if row.comment and row.comment.sent_at:
        return Span(" sent ┃", _DIM)
    if row.comment:
        return Span("    ● ┃", "bold_yellow")
    if row.kind == "file":
        return Span("━━", _DIM)
    return Span(" " * (GUTTER - 2))


def _wrapped(spans: Line, search: re.Pattern[str] | None, offset: int, width: int, most: int) -> list[Line]:
    """Break coloured text into lines, from `offset` on, with the search's matches marked."""
    whole = "".join(span.text for span in spans)
    end = offset + width * most
    styles: list[str] = []  # one for each character
    for span in spans:
        length = min(len(span.text), end - len(styles))
        styles += [span.style] * length
    if search:
        for found in search.finditer(whole, offset, end):
            for at in range(found.start(), found.end()):
                styles[at] = "reverse"

    lines: list[Line] = []
    at = offset
    while at < len(whole) and len(lines) < most:
        piece = cells.cut(whole[at : at + width], width)
        is_last = at + len(piece) == len(whole)
        space = piece.rfind(" ")
        if not is_last and space > width // 2:
            piece = piece[: space + 1]
        if not is_last and lines and len(lines) == most - 1:
            lines.append([Span(cells.clipped(f"… {len(whole) - at:,} more characters: → shows them", width), _DIM)])
            break
        lines.append(_styled(piece, styles[at : at + len(piece)]))
        at += len(piece)
    return lines or [[]]


def _styled(text: str, styles: list[str]) -> Line:
    """Join the characters that have the same style."""
    spans = []
    at = 0
    for style, run in groupby(styles):
        length = len(list(run))
        spans.append(Span(text[at : at + length], style))
        at += length
    return spans
