"""Turns a review's view into the lines of a screen."""

import re
from itertools import groupby

from paw.dashboard import cells
from paw.dashboard.cells import Line, Span
from paw.dashboard.review import keys, rows
from paw.dashboard.review.colours import Colours
from paw.dashboard.review.view import Prompt, View
from paw.system.text import counted

NARROWEST_WITH_LIST = 90  # columns
MOST_LINES_OF_A_ROW = 8
GUTTER = 9  # cells for the cursor, the number and the sign

_DIM = "bright_black"
_GUTTER_STYLES = {"added": "black_on_green", "removed": "bright_white_on_red"}
_SIGNS = {"added": "+", "removed": "-"}
_TEXT_STYLES = {"file": "bold", "hunk": "cyan", "note": _DIM, "removed": "red"}
_HINTS = "c comment  s send  a approve  L land  ] hunk  Tab file  / search  r since review  ? keys  q quit"


def render(view: View, colours: Colours, width: int, height: int) -> list[Line]:
    """Return exactly `height` lines, none of them wider than `width`."""
    head = _header(view, width)
    foot = _footer(view, width)
    room = max(height - len(head) - len(foot), 1)
    body = _help() if view.in_help else _body(view, colours, width, room)
    lines = [*head, *_filled(body, room), *foot]
    return [cells.fit(line, width) for line in lines[-height:]]


def _header(view: View, width: int) -> list[Line]:
    reading = view.reading
    standing = view.standing
    scope = "since your last review" if reading.since_review else "all changes"
    left = [Span(standing.branch, "bold"), Span(f" at {reading.tip[:7]}, {scope}: ")]
    left.append(Span(counted(len(reading.files), "file")))
    left.append(Span(f" +{sum(added for added, _ in view.totals)}", "green"))
    left.append(Span(f" -{sum(removed for _, removed in view.totals)}", "red"))
    right = []
    if view.unsent:
        right.append(Span(f" {view.unsent} unsent", "bold_yellow"))
    if standing.reviewed_tip == reading.tip and standing.review in ("approved", "commented"):
        right.append(Span(f" {standing.review}", "bold_green"))
    lines = [cells.spread(left, right, width)]
    if standing.tip != reading.tip:
        lines.append([Span("It has committed again. u shows that; until then you act on what is shown.", "yellow")])
    if view.uncommitted:
        lines.append([Span(f"Not shown: {counted(len(view.uncommitted), 'uncommitted change')}.", "yellow")])

    row = view.row
    path = rows.as_shown(reading.files[row.file].path) if row and row.file >= 0 else ""
    progress = f" {(view.cursor + 1) * 100 // len(view.rows)}% " if row else ""
    title = [Span("─ ", _DIM), Span(f"{path} ")] if path else []
    lines.append(cells.spread(title, [Span(progress, _DIM)], width, "─"))
    return lines


def _footer(view: View, width: int) -> list[Line]:
    lines = []
    if view.notice:
        lines += [[Span(piece, view.notice.style)] for piece in cells.wrapped(view.notice.text, width)]
    if view.prompt:
        return [*lines, _prompt(view.prompt, width)]
    if lines:
        return lines
    if view.in_help:
        return [[Span("Any key goes back.", _DIM)]]
    if view.in_file_list:
        return [[Span("↓ ↑ choose a file  Enter read it", _DIM)]]
    hints = _HINTS if width >= len(_HINTS) else "c comment  s send  a approve  L land  ? keys  q quit"
    return [[Span(hints, _DIM)]]


def _prompt(prompt: Prompt, width: int) -> Line:
    if not prompt.editor:
        return [Span(cells.clipped(prompt.question, width - 6), "bold"), Span(" [y/N]")]
    question = cells.clipped(prompt.question, width // 3) + " "
    return [Span(question, "bold"), *prompt.editor.shown(width - cells.width(question))]


def _help() -> list[Line]:
    return [[Span(f"  {names:<15}", "bold"), Span(meaning)] for names, meaning in keys.HELP]


def _body(view: View, colours: Colours, width: int, room: int) -> list[Line]:
    if not view.rows and view.reading.since_review:
        return [[Span("It has committed no change of its own since your last review. r shows all of its work.")]]
    if not view.rows:
        return [[Span("It has committed no change to its base.")]]
    if width < NARROWEST_WITH_LIST:
        return _file_list(view, width, room) if view.in_file_list else _diff(view, colours, width, room)

    list_width = width // 2 if view.in_file_list else min(width // 4, 40)
    files = _filled(_file_list(view, list_width, room), room)
    diff = _filled(_diff(view, colours, width - list_width - 1, room), room)
    lines = []
    for left, right in zip(files, diff, strict=True):
        lines.append([*(left or [Span(" " * list_width)]), Span("│", _DIM), *right])
    return lines


def _file_list(view: View, width: int, room: int) -> list[Line]:
    files = view.reading.files
    chosen = view.rows[view.cursor].file
    first = max(min(chosen - room // 2, len(files) - room), 0)
    commented = {comment.path for comment in view.standing.comments if not comment.sent_at}
    lines = []
    for index in range(first, min(first + room, len(files))):
        file = files[index]
        added, removed = view.totals[index]
        counts = []
        if added:
            counts.append(Span(f" +{added}", "green"))
        if removed:
            counts.append(Span(f" -{removed}", "red"))
        mark = Span("●" if file.path in commented else " ", "yellow")
        name_width = width - 2 - sum(len(span.text) for span in counts)
        name = Span(_end_of(rows.as_shown(file.path), name_width), "reverse" if index == chosen else "")
        lines.append(cells.spread([mark, name], counts, width))
    return lines


def _end_of(path: str, width: int) -> str:
    """Shorten a path from its start, since its end tells more."""
    if cells.width(path) <= width:
        return path
    return "…" + cells.cut(path[::-1], width - 1)[::-1]


def _diff(view: View, colours: Colours, width: int, room: int) -> list[Line]:
    """Draw the rows from the top one down, first scrolling as far as it takes to show the cursor's."""
    view.part_length = max((width - GUTTER) // 2, 1) * max(min(MOST_LINES_OF_A_ROW, room) - 1, 1)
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
    view.page_rows = at - view.top if len(lines) >= room else max(at - view.top, room // 2)
    return lines


def _row(view: View, at: int, colours: Colours, width: int, room: int) -> list[Line]:
    row = view.rows[at]
    chosen = at == view.cursor
    cursor = Span("▶" if chosen else " ", "bold")
    gutter = _gutter(row)
    if row.kind in ("added", "context"):
        spans = colours.of(view.reading.files[row.file], row.number, row.shown)
    elif row.comment:
        spans = [Span(row.shown, _DIM if row.comment.sent_at else "bold_yellow")]
    else:
        spans = [Span(row.shown, _TEXT_STYLES[row.kind])]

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
    styles: list[str] = []
    for span in spans:
        styles += [span.style] * min(len(span.text), end - len(styles))
    for found in search.finditer(whole, offset, end) if search else ():
        styles[found.start() : found.end()] = ["reverse"] * len(found[0])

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


def _filled(lines: list[Line], room: int) -> list[Line]:
    blank: list[Line] = [[] for _ in range(room - len(lines))]
    return [*lines[:room], *blank]
