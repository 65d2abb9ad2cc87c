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

FAINT, ALERT, ALARM = "bright_black", "bold_black_on_yellow", "bold_white_on_red"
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


def render(picture: Picture, screen: Screen, busy: str, width: int, height: int) -> list[Line]:
    """`busy` says what is running in the background."""
    room, now = max(height - 2, 1), time.time()
    if screen.page:
        body, hints = _page(screen, screen.page, width, room)
    else:
        body, hints = _overview(picture, screen, width, room, now)
    body += [Line()] * (room - len(body))
    if screen.prompt:
        about = _about(screen.prompt.about, width)[:room]
        body[room - len(about) :], foot = about, _prompt(screen.prompt, width)
    elif screen.notice or busy:
        foot = [Span(" "), screen.notice or Span(f"◌ {busy}", "cyan")]
    else:
        foot = hints
    lines = [_header(picture, screen, width, now), *body, foot]
    return [cells.fit(line, width) for line in lines[-height:]]


def waiting(trouble: str, width: int) -> list[Line]:
    """For when there is no picture yet."""
    return [cells.fit([Span(" git-paw dashboard  ", "bold"), Span(trouble, "red")], width)]


def _header(picture: Picture, screen: Screen, width: int, now: float) -> Line:
    urgent = sum(row.urgent for row in picture.rows)
    states = Counter(row.state for row in picture.rows if row.agent and not row.urgent)
    left = [Span(" git-paw dashboard ", "bold"), Span(f" {screen.name} " * (width >= 110), FAINT)]
    if urgent:
        left += [Span(" "), Span(f" {urgent} need{'s' * (urgent == 1)} you ", ALERT), Span(" ")]
    colliding = sum(1 for row in picture.rows if row.status and row.status.conflicts)
    if colliding:
        left.append(Span(f" {colliding} in conflict ", "bold_red"))
    left += [Span(f" {states[name]} {name} ", _STATES[name][1]) for name in overview.URGENCY if states[name]]
    wave, right = picture.wave, Line()
    idle = now - wave["last_progress_unix_secs"]
    if picture.broker == "up" and 0 < wave["stall_threshold_seconds"] < idle:
        right = [Span(f"stalled {age(idle)}  ", "yellow")]
    if picture.here.status != "active":
        right.append(Span(f" {picture.here.status} ", "bold_white_on_blue"))
    elif picture.broker == "down":
        right.append(Span(" broker down ", ALARM))
    else:
        right.append(Span(f"broker {picture.broker} ", "yellow" if picture.broker == "stopped" else FAINT))
    return cells.spread(left, right, width)


def _overview(picture: Picture, screen: Screen, width: int, room: int, now: float) -> tuple[list[Line], Line]:
    """The agents get the lines that they need, and the messages what is left."""
    rows = picture.rows
    for_log = min(room - max(len(rows), 1) - 1, screen.log_height + 1) if screen.log_shown else 0
    if screen.in_log:
        for_log = max(for_log, min(room, screen.log_height + 1, 6))
    for_log *= for_log > 1
    at = screen.row_at([row.key for row in rows])
    shown = screen.window("rows", at, len(rows), room - for_log)
    heading, *table = _table(picture, width, now)
    body = [heading] * (len(rows) < room - for_log)
    for number in shown:
        chosen = number == at and not screen.in_log
        body.append(_marked(table[number], chosen))
    if not rows and room > for_log:
        body = [[Span("  No agents. Add one with: git paw add BRANCH", FAINT)]]
    if for_log:
        body += [Line()] * (len(body) + for_log < room or for_log > 6)
        body += _log(picture, screen, width, min(for_log, room - len(body)))
    if screen.in_log:
        return body, _hints("⏎ open", "1-0 filter", "a all", "⇥ agents", "l hide", "? help")
    beyond = [f"↑{shown.start}"] * bool(shown.start) + [f"↓{len(rows) - shown.stop}"] * (shown.stop < len(rows))
    more = [Span(f"{' '.join(beyond)} more ", "bold")] if beyond else []
    return body, cells.spread(_row_hints(rows[at] if rows else None, width), more, width)


def _table(picture: Picture, width: int, now: float) -> list[Line]:
    """The heading, and a line for each row. A column that nobody fills is left out."""
    table = [_cells(row, now) for row in picture.rows]
    widths = {
        name: min(max(len(name), *(cells.width(cells.clean(row[name].text)) for row in table)), width // 4)
        for name in _COLUMNS
        if any(row[name].text for row in table)
    }
    for name in _DISPENSABLE:
        if sum(widths.values()) + 2 * len(widths) + 2 + _NOTE_WIDTH > width:
            widths.pop(name, None)

    def line(row: dict[str, Span], note: Line) -> Line:
        return [
            Span(cells.padded(row[name].text, size, name in ("TOKENS", "AGE")) + "  ", row[name].style)
            for name, size in widths.items()
        ] + note

    heading = line({name: Span(name, FAINT) for name in _COLUMNS}, [Span("NOTE", FAINT)])
    lines = [line(columns, _note(row)) for columns, row in zip(table, picture.rows, strict=True)]
    return [_marked(heading, False), *lines]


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
    if not chosen or not line:
        return [Span("  "), *line]
    name = line[0].text.rstrip()
    style = "_".join(filter(None, ["reverse", line[0].style]))
    return [Span("▸ ", "bold_cyan"), Span(name, style), Span(line[0].text[len(name) :]), *line[1:]]


def _log(picture: Picture, screen: Screen, width: int, room: int) -> list[Line]:
    chips = [
        Span(f" {digit} {_short(kind)} ", "reverse_cyan" if kind in screen.types else FAINT)
        for digit, kind in FILTERS.items()
        if kind in screen.types or width >= 140
    ]
    title = [Span("─ ", FAINT), Span("Messages ", "bold_cyan" if screen.in_log else "bold")]
    lines = [cells.spread(title, chips or [Span(" all ", FAINT)], width, "─")]
    at = screen.message_at([message.seq for message in picture.messages])
    shown = [picture.messages[number] for number in screen.window("log", at, len(picture.messages), room - 1)]
    kinds = max((len(_short(message.type)) for message in shown), default=0)
    senders = min(max((cells.width(message.sender) for message in shown), default=0), width // 5)
    for message in shown:
        kind = _short(message.type)
        line = [
            Span(time.strftime("%H:%M:%S", time.localtime(message.at)) + "  ", FAINT),
            Span(cells.padded(kind, kinds) + "  ", _TYPES.get(kind, "cyan")),
            Span(cells.padded(message.sender, senders) + "  "),
            Span(_addressee(message.envelope, message.sender), FAINT),
            Span(protocol.summary(message.envelope)),
        ]
        lines.append(_marked(line, screen.in_log and message is picture.messages[at]))
    return lines if shown else [*lines, [Span("  No messages yet.", FAINT)]]


def _addressee(envelope: dict[str, object], sender: str) -> str:
    return f"→ {to} " if (to := envelope.get("agent_id", sender)) != sender else ""


def _short(kind: str) -> str:
    return kind.rpartition(".")[2]


def _page(screen: Screen, page: Page, width: int, room: int) -> tuple[list[Line], Line]:
    lines, room = page.lines(max(width - 2, 1)), max(room - 1, 1)
    screen.page_height, page.top = room, max(min(page.top, len(lines) - room), 0)
    end = min(page.top + room, len(lines))
    place = f" {page.top + 1}-{end} of {counted(len(lines), 'line')} " * (len(lines) > room)
    rule = cells.spread([Span("─ ", FAINT), Span(f"{page.title} ", "bold")], [Span(place, FAINT)], width, "─")
    body = [rule, *([Span(" "), *line] for line in lines[page.top : end])]
    return body, _hints("Esc close", "j/k scroll", "Space/b page", "g/G ends")


def _about(text: str, width: int) -> list[Line]:
    lines = [[Span(f" {line}", "yellow")] for line in cells.wrapped(text[:5000], max(width - 2, 1))]
    return [[Span("─" * width, FAINT)], *lines] if text else []


def _prompt(prompt: Prompt, width: int) -> Line:
    if prompt.draft is None:
        return [Span(f" {cells.clipped(prompt.question, width - 8)} [y/N] ", ALERT)]
    label = f" {cells.clipped(prompt.question, width // 2)} "
    backwards = cells.clean(prompt.draft[-width * 4 :].replace("\n", "⏎"))[::-1]
    end = cells.cut(backwards, width - cells.width(label) - 3)[::-1]
    return [Span(label, "bold_black_on_cyan"), Span(f" {end}"), Span(" ", "reverse")]


def _row_hints(row: Row | None, width: int) -> Line:
    if not row or not row.agent:
        return _hints("? help", *(["⏎ read", "A answer", "x dismiss"] if row and row.questions else []))
    rare: Sequence[str] = ("s stop", "r restart", "x remove", "⇥ messages", "q quit") if width >= 120 else ()
    speak = "t tell"
    if row.status and row.status.interruption:
        speak = "c continue"
    elif row.questions:
        speak = "A answer"
    return _hints("? help", "⏎ go", speak, "i info", "d diff", "v verify", "L land", *rare)


def _hints(*hints: str) -> Line:
    pairs = (hint.split(" ", 1) for hint in hints)
    return [span for key, does in pairs for span in (Span(f" {key}", "bold"), Span(f" {does} ", FAINT))]
