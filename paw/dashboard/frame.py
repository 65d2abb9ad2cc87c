"""Lays a picture of the session out as lines of styled text, for any size from 80x8 up."""

import time
from collections import Counter
from collections.abc import Sequence

from paw.dashboard import cells
from paw.dashboard.cells import Line, Span
from paw.dashboard.feed import Picture, Row
from paw.dashboard.screen import FILTERS, Page, Prompt, Screen
from paw.mail import protocol
from paw.status import overview, wording
from paw.status.agents import AgentStatus
from paw.system.text import age, counted

FAINT = "bright_black"
ALERT = "bold_black_on_yellow"
ALARM = "bold_white_on_red"
_STATES = {
    "waiting": ("▲", "bold_yellow"),
    "cut off": ("▲", "bold_yellow"),
    "review": ("▲", "bold_yellow"),
    "missing": ("✗", "bold_red"),
    "exited": ("✗", "red"),
    "idle": ("○", "green"),
    "unknown": ("?", ""),
    "working": ("●", "cyan"),
    "starting": ("◌", "cyan"),
    "queued": ("◌", FAINT),
    "stopped": ("■", FAINT),
    "landed": ("✓", "magenta"),
}
_TYPES = {
    "question": "yellow",
    "blocked": "yellow",
    "feedback": "red",
    "verified": "green",
    "advanced-main": "magenta",
    "artifact": "magenta",
}
_CHECKS = {"fail": "red", "pass": "green"}
_COLUMNS = ("AGENT", "STATE", "CLI", "GIT", "PR", "TOKENS", "AGE")
_DISPENSABLE = ("CLI", "TOKENS", "PR", "AGE")  # in the order in which they make room for the note
_NOTE_WIDTH = 28
_FOCUSED_LOG_HEIGHT = 6  # the least that the messages get while they have the keys


def render(picture: Picture, screen: Screen, busy: str, width: int, height: int) -> list[Line]:
    """Lay out a header, a body and a foot. `busy` says what is running in the background."""
    room = max(height - 2, 1)
    now = time.time()
    if screen.page:
        body, foot = _page(screen, screen.page, width, room)
    else:
        body, foot = _overview(picture, screen, width, room, now)
    while len(body) < room:
        body.append([])

    if screen.prompt:
        about = _about(screen.prompt.about, width)[:room]
        body[room - len(about) :] = about
        foot = _prompt(screen.prompt, width)
    elif screen.notice:
        foot = [Span(" "), screen.notice]
    elif busy:
        foot = [Span(" "), Span(f"◌ {busy}", "cyan")]
    lines = [_header(picture, screen, width, now), *body, foot]
    return [cells.fit(line, width) for line in lines[-height:]]


def waiting(trouble: str, width: int) -> list[Line]:
    """Lay out what is shown until there is a picture."""
    line = [Span(" git-paw dashboard  ", "bold"), Span(trouble, "red")]
    return [cells.fit(line, width)]


def _header(picture: Picture, screen: Screen, width: int, now: float) -> Line:
    left = [Span(" git-paw dashboard ", "bold")]
    if width >= 110:
        left.append(Span(f" {screen.name} ", FAINT))
    left += _counts(picture.rows)
    return cells.spread(left, _session_state(picture, now), width)


def _counts(rows: Sequence[Row]) -> Line:
    """Count the rows that need a person, those in conflict, and the other agents by state."""
    line = []
    urgent = sum(row.urgent for row in rows)
    if urgent:
        verb = "needs" if urgent == 1 else "need"
        line += [Span(" "), Span(f" {urgent} {verb} you ", ALERT), Span(" ")]

    colliding = sum(1 for row in rows if row.status and row.status.conflicts)
    if colliding:
        line.append(Span(f" {colliding} in conflict ", "bold_red"))

    states = Counter(row.state for row in rows if row.agent and not row.urgent)
    for state in overview.URGENCY:
        if states[state]:
            _, colour = _STATES[state]
            line.append(Span(f" {states[state]} {state} ", colour))
    return line


def _session_state(picture: Picture, now: float) -> Line:
    line = []
    idle = now - picture.wave["last_progress_unix_secs"]
    if picture.broker == "up" and 0 < picture.wave["stall_threshold_seconds"] < idle:
        line.append(Span(f"stalled {age(idle)}  ", "yellow"))

    if picture.here.status != "active":
        line.append(Span(f" {picture.here.status} ", "bold_white_on_blue"))
    elif picture.broker == "down":
        line.append(Span(" broker down ", ALARM))
    elif picture.broker == "stopped":
        line.append(Span("broker stopped ", "yellow"))
    else:
        line.append(Span(f"broker {picture.broker} ", FAINT))
    return line


def _overview(picture: Picture, screen: Screen, width: int, room: int, now: float) -> tuple[list[Line], Line]:
    """Lay out the agents above the messages, and the hints that go with them."""
    rows = picture.rows
    log_room = _room_for_log(screen, len(rows), room)
    table_room = room - log_room
    selected = screen.row_at([row.key for row in rows])
    shown = screen.window("rows", selected, len(rows), table_room)

    heading, *table = _table(picture, width, now)
    body = []
    if len(rows) < table_room:
        body.append(heading if rows else [Span("  No agents. Add one with: git paw add BRANCH", FAINT)])
    for number in shown:
        body.append(_marked(table[number], number == selected and not screen.in_log))

    if log_room:
        can_spare_a_line = len(body) < table_room or log_room > _FOCUSED_LOG_HEIGHT
        if can_spare_a_line:
            body.append([])
        body += _log(picture, screen, width, min(log_room, room - len(body)))

    if screen.in_log:
        return body, _hints("⏎ open", "1-0 filter", "a all", "⇥ agents", "l hide", "? help")
    hints = _row_hints(rows[selected] if rows else None, width)
    return body, cells.spread(hints, _out_of_view(shown, len(rows)), width)


def _room_for_log(screen: Screen, row_count: int, room: int) -> int:
    """Give the messages the lines that the agents leave, unless that is only enough for their title."""
    wanted = screen.log_height + 1
    lines = 0
    if screen.log_shown:
        lines = min(room - max(row_count, 1) - 1, wanted)
    if screen.in_log:
        lines = max(lines, min(room, wanted, _FOCUSED_LOG_HEIGHT))
    return lines if lines > 1 else 0


def _out_of_view(shown: range, row_count: int) -> Line:
    counts = []
    if shown.start:
        counts.append(f"↑{shown.start}")
    if shown.stop < row_count:
        counts.append(f"↓{row_count - shown.stop}")
    if not counts:
        return []
    return [Span(f"{' '.join(counts)} more ", "bold")]


def _table(picture: Picture, width: int, now: float) -> list[Line]:
    """Lay out the heading, and a line for each row."""
    table = [_cells(row, now) for row in picture.rows]
    widths = _column_widths(table, width)
    titles = {name: Span(name, FAINT) for name in _COLUMNS}
    heading = [*_aligned(titles, widths), Span("NOTE", FAINT)]
    lines = [_marked(heading, False)]
    for columns, row in zip(table, picture.rows, strict=True):
        lines.append(_aligned(columns, widths) + _note(row))
    return lines


def _column_widths(table: list[dict[str, Span]], width: int) -> dict[str, int]:
    """Measure the columns that are shown: those that some row fills, as long as they leave room for the note."""
    widths = {}
    for name in _COLUMNS:
        texts = [row[name].text for row in table]
        if any(texts):
            widest = max(cells.width(cells.clean(text)) for text in [name, *texts])
            widths[name] = min(widest, width // 4)
    for name in _DISPENSABLE:
        gaps = 2 * len(widths) + 2
        if sum(widths.values()) + gaps + _NOTE_WIDTH > width:
            widths.pop(name, None)
    return widths


def _aligned(columns: dict[str, Span], widths: dict[str, int]) -> Line:
    line = []
    for name, size in widths.items():
        text, style = columns[name]
        padded = cells.padded(text, size, right=name in ("TOKENS", "AGE"))
        line.append(Span(f"{padded}  ", style))
    return line


def _cells(row: Row, now: float) -> dict[str, Span]:
    """Return a row's cell for each column."""
    glyph, colour = _STATES.get(row.state, ("·", ""))
    star = " ★" if row.agent and row.agent.starred else ""
    seconds = now - row.since
    found = {
        "AGENT": Span(row.label + star, "bold_yellow" if row.urgent else ""),
        "STATE": Span(f"{glyph} {cells.clipped(row.state, 12)}", colour),
        "CLI": Span(row.cli, FAINT),
        "GIT": Span(""),
        "PR": Span(""),
        "TOKENS": Span("", FAINT),
        # In minutes, so that a quiet dashboard has nothing to draw.
        "AGE": Span(age(seconds) if seconds >= 60 else "now", FAINT),
    }
    if row.status:
        found["GIT"] = _git_cell(row.status)
        found["PR"] = _pull_request_cell(row.status)
        found["TOKENS"] = Span(row.status.spent.tokens_text, FAINT)
    return found


def _git_cell(status: AgentStatus) -> Span:
    ahead = f"+{status.git.ahead}" if status.git.ahead else ""
    dirty = "*" if status.git.dirty else ""
    return Span(ahead + dirty)


def _pull_request_cell(status: AgentStatus) -> Span:
    pull = status.pull_request
    if not pull:
        return Span("")
    return Span(str(pull), _CHECKS.get(pull.ci, ""))


def _note(row: Row) -> Line:
    """Return the remark, with the collisions in it picked out."""
    style = "yellow" if row.urgent else ""
    if not row.status or not row.status.conflicts:
        return [Span(row.remark, style)]
    before, clash, after = row.remark.partition(wording.conflicts(row.status))
    return [Span(before, style), Span(clash, "bold_red"), Span(after)]


def _marked(line: Line, chosen: bool) -> Line:
    """Indent a line. The chosen one gets a pointer, and its first cell in reverse."""
    if not chosen or not line:
        return [Span("  "), *line]
    first, *rest = line
    name = first.text.rstrip()
    padding = first.text[len(name) :]
    style = f"reverse_{first.style}" if first.style else "reverse"
    return [Span("▸ ", "bold_cyan"), Span(name, style), Span(padding), *rest]


def _log(picture: Picture, screen: Screen, width: int, room: int) -> list[Line]:
    """Lay out the messages that are in view, under their title."""
    messages = picture.messages
    selected = screen.message_at([message.seq for message in messages])
    shown = [messages[number] for number in screen.window("log", selected, len(messages), room - 1)]
    lines = [_log_title(screen, width)]
    if not shown:
        return [*lines, [Span("  No messages yet.", FAINT)]]

    kind_width = max(len(_short(message.type)) for message in shown)
    widest_sender = max(cells.width(message.sender) for message in shown)
    sender_width = min(widest_sender, width // 5)
    for message in shown:
        kind = _short(message.type)
        line = [
            Span(time.strftime("%H:%M:%S  ", time.localtime(message.at)), FAINT),
            Span(cells.padded(kind, kind_width) + "  ", _TYPES.get(kind, "cyan")),
            Span(cells.padded(message.sender, sender_width) + "  "),
            Span(_addressee(message.envelope, message.sender), FAINT),
            Span(protocol.summary(message.envelope)),
        ]
        lines.append(_marked(line, screen.in_log and message is messages[selected]))
    return lines


def _log_title(screen: Screen, width: int) -> Line:
    filters = []
    for digit, kind in FILTERS.items():
        label = f" {digit} {_short(kind)} "
        if kind in screen.types:
            filters.append(Span(label, "reverse_cyan"))
        elif width >= 140:
            filters.append(Span(label, FAINT))
    title = [Span("─ ", FAINT), Span("Messages ", "bold_cyan" if screen.in_log else "bold")]
    return cells.spread(title, filters or [Span(" all ", FAINT)], width, "─")


def _addressee(envelope: dict[str, object], sender: str) -> str:
    to = envelope.get("agent_id", sender)
    return "" if to == sender else f"→ {to} "


def _short(kind: str) -> str:
    return kind.rpartition(".")[2]


def _page(screen: Screen, page: Page, width: int, room: int) -> tuple[list[Line], Line]:
    """Lay out the part of a page that is in view, and keep it from scrolling past its end."""
    lines = page.lines(max(width - 2, 1))
    height = max(room - 1, 1)
    screen.page_height = height
    page.top = max(min(page.top, len(lines) - height), 0)
    end = min(page.top + height, len(lines))

    place = ""
    if len(lines) > height:
        place = f" {page.top + 1}-{end} of {counted(len(lines), 'line')} "
    title = [Span("─ ", FAINT), Span(f"{page.title} ", "bold")]
    body = [cells.spread(title, [Span(place, FAINT)], width, "─")]
    for line in lines[page.top : end]:
        body.append([Span(" "), *line])
    return body, _hints("Esc close", "j/k scroll", "Space/b page", "g/G ends")


def _about(text: str, width: int) -> list[Line]:
    """Lay out what a prompt is about, under a rule."""
    if not text:
        return []
    lines = [[Span("─" * width, FAINT)]]
    for piece in cells.wrapped(text[:5000], max(width - 2, 1)):
        lines.append([Span(f" {piece}", "yellow")])
    return lines


def _prompt(prompt: Prompt, width: int) -> Line:
    if prompt.draft is None:
        return [Span(f" {cells.clipped(prompt.question, width - 8)} [y/N] ", ALERT)]
    label = f" {cells.clipped(prompt.question, width // 2)} "
    draft = cells.clean(prompt.draft[-width * 4 :].replace("\n", "⏎"))
    room = width - cells.width(label) - 3
    end_of_draft = cells.cut(draft[::-1], room)[::-1]
    cursor = Span(" ", "reverse")
    return [Span(label, "bold_black_on_cyan"), Span(f" {end_of_draft}"), cursor]


def _row_hints(row: Row | None, width: int) -> Line:
    if not row or not row.agent:
        if row and row.questions:
            return _hints("? help", "⏎ read", "A answer", "x dismiss")
        return _hints("? help")

    speak = "t tell"
    if row.status and row.status.interruption:
        speak = "c continue"
    elif row.questions:
        speak = "A answer"
    hints = ["? help", "⏎ go", speak, "i info", "d diff", "v verify", "L land"]
    if width >= 120:
        hints += ["s stop", "r restart", "x remove", "⇥ messages", "q quit"]
    return _hints(*hints)


def _hints(*hints: str) -> Line:
    """Lay out hints, each a key and then what it does."""
    line = []
    for hint in hints:
        key, does = hint.split(" ", 1)
        line += [Span(f" {key}", "bold"), Span(f" {does} ", FAINT)]
    return line
