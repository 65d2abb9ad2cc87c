"""Turns a review's view into the lines of a screen."""

from paw.dashboard import cells
from paw.dashboard.cells import Line, Span
from paw.dashboard.review import diff_pane, keys, rows
from paw.dashboard.review.colours import Colours
from paw.dashboard.review.view import Prompt, View
from paw.system.text import counted

NARROWEST_WITH_LIST = 90  # columns

_DIM = "bright_black"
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

    lines.append(_rule(view, width))
    return lines


def _rule(view: View, width: int) -> Line:
    """Draw the line above the diff, with the cursor's file and how far down it is."""
    row = view.row
    if not row or row.file < 0:
        return [Span("─" * width, _DIM)]
    path = rows.as_shown(view.reading.files[row.file].path)
    percent = (view.cursor + 1) * 100 // len(view.rows)
    title = [Span("─ ", _DIM), Span(f"{path} ")]
    return cells.spread(title, [Span(f" {percent}%", _DIM)], width, "─")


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
        return [[Span("It has committed nothing yet, or all of its work has landed.")]]
    if width < NARROWEST_WITH_LIST and view.in_file_list:
        return _file_list(view, width, room)
    if width < NARROWEST_WITH_LIST:
        return diff_pane.draw(view, colours, width, room)

    list_width = width // 2 if view.in_file_list else min(width // 4, 40)
    files = _filled(_file_list(view, list_width, room), room)
    diff = _filled(diff_pane.draw(view, colours, width - list_width - 1, room), room)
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


def _filled(lines: list[Line], room: int) -> list[Line]:
    blank: list[Line] = [[] for _ in range(room - len(lines))]
    return [*lines[:room], *blank]
