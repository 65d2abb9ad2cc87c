"""Lays out what stands below the table: the preview of the selected row, and the messages."""

import time
from collections.abc import Sequence

from paw.dashboard import cells
from paw.dashboard.cells import Line, Span
from paw.dashboard.messages import Message
from paw.dashboard.picture import Picture, Row
from paw.dashboard.screen import FILTERS, Screen
from paw.dashboard.styles import FAINT, marked, rule
from paw.system.text import one_line

_SIDE_BY_SIDE = 140  # columns from which both panels share the same lines
_PREVIEW_HEIGHT = 12  # that the preview keeps before the messages get lines below it
_DIALOG_HEIGHT = 16
_LEAST_PREVIEW_HEIGHT = 3
_LEAST_LOG_HEIGHT = 4


def lay_out(picture: Picture, row: Row | None, screen: Screen, width: int, room: int) -> list[Line]:
    """Share out the lines. Where only one panel fits, that is the preview, unless the messages have the keys."""
    log_height = min(screen.log_height + 1, room)
    if room < 2:
        return []
    if not row or not screen.preview_shown or room < _LEAST_PREVIEW_HEIGHT:
        return _log(picture, screen, width, log_height) if screen.log_shown else []
    if not screen.log_shown:
        return _preview(row, screen, width, room)

    if width >= _SIDE_BY_SIDE:
        left_width = width * 11 // 20
        left = _preview(row, screen, left_width, room)
        right = _log(picture, screen, width - left_width - 1, log_height)
        return _beside(left, right, left_width, room)

    spare = room - (_DIALOG_HEIGHT if row.at_dialog else _PREVIEW_HEIGHT)
    if spare >= _LEAST_LOG_HEIGHT:
        share = room // 2 if screen.in_log else room // 3
        log_height = min(log_height, spare, share)
        return _preview(row, screen, width, room - log_height) + _log(picture, screen, width, log_height)
    if screen.in_log:
        return _log(picture, screen, width, log_height)
    return _preview(row, screen, width, room)


def _beside(left: list[Line], right: list[Line], left_width: int, room: int) -> list[Line]:
    lines = []
    for number in range(room):
        start = cells.fit(left[number], left_width)
        padding = " " * (left_width - sum(cells.width(span.text) for span in start))
        divider = "│" if number else "┬"
        end = right[number] if number < len(right) else []
        lines.append([*start, Span(padding), Span(divider, FAINT), *end])
    return lines


def _preview(row: Row, screen: Screen, width: int, room: int) -> list[Line]:
    """Lay out the end of the preview in exactly this many lines, and note what the person can now see."""
    screen.drawn.previewed = row
    preview = screen.preview
    if not preview or preview.key != row.key:
        return _filled([rule(Span(row.label, "bold"), [], width)], room)

    shown = _last_lines(preview.lines, max(width - 2, 1), room - 1)
    if preview.dialog:
        hint = Span(" A answers ", "bold_yellow") if preview.dialog.choices else Span(" ⏎ goes there ", "bold_yellow")
        if len(_last_lines(preview.lines, max(width - 2, 1), room)) < room:
            screen.drawn.dialog = preview.dialog.identity
    else:
        hint = Span(" p shows more ", FAINT)
        screen.drawn.read = row
    title = rule(Span(f"{row.label}: {preview.kind}", "bold"), [hint], width)
    return _filled([title, *shown], room)


def _last_lines(source: Sequence[Span], width: int, count: int) -> list[Line]:
    """Wrap only as much of the end as is in view."""
    lines: list[Line] = []
    for text, style in reversed(source):
        if len(lines) >= count:
            break
        lines[:0] = [[Span(" "), Span(piece, style)] for piece in cells.wrapped(cells.ruled(text, width), width)]
    return lines[-count:]


def _filled(lines: list[Line], room: int) -> list[Line]:
    while len(lines) < room:
        lines.append([])
    return lines


def _log(picture: Picture, screen: Screen, width: int, room: int) -> list[Line]:
    """Lay out the messages that are in view, under their title."""
    messages = picture.messages
    selected = screen.message_at([message.key for message in messages])
    shown = [messages[number] for number in screen.window("log", selected, len(messages), room - 1)]
    lines = [_log_title(screen, width)]
    if not shown:
        return [*lines, [Span("  No messages yet.", FAINT)]][:room]

    names = [_name(message, screen) for message in shown]
    name_width = min(max(map(cells.width, names)), width // 3)
    for message, name in zip(shown, names, strict=True):
        line = [
            Span(time.strftime("%H:%M ", time.localtime(message.entry.at)), FAINT),
            Span(cells.padded(name, name_width) + " "),
            Span(f"{message.event} ", message.style or FAINT),
            Span(one_line(message.text, 500)),
        ]
        lines.append(marked(line, screen.in_log and message is messages[selected]))
    return lines


def _name(message: Message, screen: Screen) -> str:
    name = f"{message.repository} {message.about}" if screen.everywhere else message.about
    return cells.clean(name)


def _log_title(screen: Screen, width: int) -> Line:
    filters = []
    for digit, kind in FILTERS.items():
        if kind in screen.types:
            filters.append(Span(f" {digit} {kind.rpartition('.')[2]} ", "reverse_cyan"))
    return rule(Span("Messages", "bold_cyan" if screen.in_log else "bold"), filters, width)
