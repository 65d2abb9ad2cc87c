"""Lays a picture of the session out as lines of styled text, for any size from 80x8 up."""

import time
from collections import Counter
from collections.abc import Sequence

from paw.dashboard import cells, panels, table
from paw.dashboard.cells import Line, Span
from paw.dashboard.picture import Health, Picture, Row
from paw.dashboard.screen import Drawn, Page, Prompt, Screen
from paw.dashboard.styles import ALARM, ALERT, FAINT, STATES, marked, rule
from paw.status import overview
from paw.system.text import age, counted

_FOCUSED_LOG_HEIGHT = 6  # the least that the messages get while they have the keys
_ROOMY = 20  # lines from which the panels keep a third, however many rows there are


def render(picture: Picture, screen: Screen, busy: str, width: int, height: int) -> list[Line]:
    """Lay out a header, a body and a foot. `busy` says what is running in the background."""
    room = max(height - 2, 1)
    now = time.time()
    screen.drawn = Drawn()
    if screen.page:
        body, foot = _page(screen, screen.page, width, room)
    else:
        body, foot = _overview(picture, screen, width, room, now)
    while len(body) < room:
        body.append([])

    if screen.prompt:
        above = _above_prompt(screen.prompt, width)[-room:]
        body[room - len(above) :] = above
        foot = _prompt(screen.prompt, width)
        screen.drawn.dialog = None  # it may be covered
    elif screen.notice:
        foot = [Span(" "), screen.notice]
    elif busy and not screen.choosing:
        foot = [Span(" "), Span(f"◌ {busy}", "cyan")]
    lines = [_header(picture, screen, width, now), *body, foot]
    return [cells.fit(line, width) for line in lines[-height:]]


def waiting(trouble: str, width: int) -> list[Line]:
    """Lay out what is shown until there is a picture."""
    line = [Span(" git-paw dashboard  ", "bold"), Span(trouble, "red")]
    return [cells.fit(line, width)]


def _header(picture: Picture, screen: Screen, width: int, now: float) -> Line:
    left = [Span(" git-paw dashboard ", "bold")]
    if width >= 110 and not screen.everywhere:
        left.append(Span(f" {screen.name} ", FAINT))
    left += _counts(picture.rows)
    if screen.everywhere or len(picture.sessions) != 1:
        return cells.spread(left, _repositories(picture), width)
    [health] = picture.sessions.values()
    return cells.spread(left, _session_state(health, now), width)


def _repositories(picture: Picture) -> Line:
    """Count the repositories in view, and name those whose broker is down."""
    line = []
    for repository, health in picture.sessions.items():
        if health.broker == "down":
            line += [Span(f" {repository.project.name}: broker down ", ALARM), Span(" ")]
    count = len(picture.sessions)
    noun = "repository" if count == 1 else "repositories"
    return [*line, Span(f"{count} {noun} ", "blue")]


def _counts(rows: Sequence[Row]) -> Line:
    """Count the rows that need a person, those in conflict, and the other agents by state."""
    line = []
    urgent = sum(row.urgent for row in rows)
    if urgent:
        verb = "needs" if urgent == 1 else "need"
        line += [Span(" "), Span(f" {urgent} {verb} you ", ALERT), Span(" ")]

    unread = sum(row.unread for row in rows)
    if unread:
        line.append(Span(f" {table.UNREAD} {unread} unread ", "bold_cyan"))

    colliding = sum(1 for row in rows if row.status and row.status.conflicts)
    if colliding:
        line.append(Span(f" {colliding} in conflict ", "bold_red"))

    states = Counter(row.state for row in rows if row.agent and not row.urgent)
    for state in overview.URGENCY:
        if states[state]:
            _, colour = STATES[state]
            line.append(Span(f" {states[state]} {state} ", colour))
    return line


def _session_state(health: Health, now: float) -> Line:
    line = []
    idle = now - health.wave["last_progress_unix_secs"]
    if health.broker == "up" and 0 < health.wave["stall_threshold_seconds"] < idle:
        line.append(Span(f"stalled {age(idle)}  ", "yellow"))

    if health.here.status != "active":
        line.append(Span(f" {health.here.status} ", "bold_white_on_blue"))
    elif health.broker == "down":
        line.append(Span(" broker down ", ALARM))
    elif health.broker == "stopped":
        line.append(Span("broker stopped ", "yellow"))
    else:
        line.append(Span(f"broker {health.broker} ", FAINT))
    return line


def _overview(picture: Picture, screen: Screen, width: int, room: int, now: float) -> tuple[list[Line], Line]:
    """Lay out the agents above the panels, and the hints that go with them."""
    rows = picture.rows
    table_room = room - _kept_for_panels(screen, room)
    selected = screen.row_at([row.key for row in rows])
    has_heading = len(rows) < table_room or table_room > _FOCUSED_LOG_HEIGHT
    shown = screen.window("rows", selected, len(rows), table_room - has_heading)

    heading, lines = table.lay_out(rows, screen.everywhere, width, now)
    body = []
    if has_heading:
        body.append(heading if rows else [Span(_no_agents(picture), FAINT)])
    for number in shown:
        body.append(marked(lines[number], number == selected and not screen.in_log))
    row = screen.chosen(rows)
    body += panels.lay_out(picture, row, screen, width, room - len(body))

    if screen.in_log:
        return body, _hints(width, "⏎ open", "1-0 filter", "a no filter", "⇥ agents", "l hide", "? help")
    more = _out_of_view(shown, len(rows))
    hints = _hints(width - sum(len(span.text) + 1 for span in more), *_row_hints(row))
    return body, cells.spread(hints, more, width) if more else hints


def _no_agents(picture: Picture) -> str:
    if not picture.sessions:
        return "  No repository has a session. Start one with: git paw start"
    return "  No agents. Press n to hand out a task."


def _kept_for_panels(screen: Screen, room: int) -> int:
    """Return the lines that the rows may not take."""
    kept = 0
    if room >= _ROOMY and screen.preview_shown:
        kept = room // 3
    if screen.in_log:
        kept = max(kept, min(room, screen.log_height + 1, _FOCUSED_LOG_HEIGHT))
    return kept


def _out_of_view(shown: range, row_count: int) -> Line:
    counts = []
    if shown.start:
        counts.append(f"↑{shown.start}")
    if shown.stop < row_count:
        counts.append(f"↓{row_count - shown.stop}")
    if not counts:
        return []
    return [Span(f"{' '.join(counts)} more ", "bold")]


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
    title = Span(page.title, "bold_yellow" if screen.choosing else "bold")
    body = [rule(title, [Span(place, FAINT)], width)]
    for line in lines[page.top : end]:
        body.append([Span(" "), *line])
    if not screen.choosing:
        return body, _hints(width, "Esc close", "j/k scroll", "Space/b page", "g/G ends")
    dialog = screen.choosing.dialog
    screen.drawn.dialog = dialog.identity
    keys = " ".join(dialog.choices)
    return body, [Span(f" Answer with {keys} ", ALERT), *_hints(width, "Esc leave it", "j/k scroll")]


def _above_prompt(prompt: Prompt, width: int) -> list[Line]:
    """Lay out what a prompt is about, and the keys for editing its text."""
    if prompt.draft is None:
        return []
    lines: list[Line] = []
    if prompt.about:
        lines.append([Span("─" * width, FAINT)])
        for piece in cells.wrapped(prompt.about[:5000], max(width - 2, 1)):
            lines.append([Span(f" {piece}", "yellow")])
    keys = " ⏎ send · Esc cancel · Ctrl-G editor · Alt-⏎ new line · ↑ earlier "
    return [*lines, cells.spread([], [Span(keys, FAINT)], width, "─")]


def _prompt(prompt: Prompt, width: int) -> Line:
    if prompt.draft is None:
        return [Span(f" {cells.clipped(prompt.question, width - 8)} [y/N] ", ALERT)]
    label = f" {cells.clipped(prompt.question, width // 2)} "
    draft = prompt.draft.shown(max(width - cells.width(label) - 2, 2))
    return [Span(label, "bold_black_on_cyan"), Span(" "), *draft]


def _row_hints(row: Row | None) -> list[str]:
    """List the keys that suit a row, the most useful first."""
    if not row or not row.status:
        if row and row.questions:
            return ["? help", "⏎ read", "A answer", "x dismiss", "n new task"]
        return ["? help", "n new task", "* all repositories", "q quit"]

    speak = "t tell"
    if row.status.interruption:
        speak = "c continue"
    elif row.questions or row.at_dialog:
        speak = "A answer"
    often = ["? help", speak, "⏎ go", "p read", "n new", "R review", "L land", "P pr", "! shell", "e edit"]
    if row.status.git.gates in ("running", "failed"):
        often.insert(2, "T gate output")
    return [*often, "⇥ messages", "v verify", "i info", "x remove", "q quit"]


def _hints(width: int, *hints: str) -> Line:
    """Lay out as many of the hints as fit, each a key and then what it does."""
    line = []
    for hint in hints:
        width -= len(hint) + 2
        if width < 0:
            break
        key, does = hint.split(" ", 1)
        line += [Span(f" {key}", "bold"), Span(f" {does} ", FAINT)]
    return line
