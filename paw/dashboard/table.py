"""Lays the rows out as a table, with as many columns as there is room for."""

from collections.abc import Sequence

from paw.dashboard import cells
from paw.dashboard.cells import Line, Span
from paw.dashboard.picture import Row
from paw.dashboard.styles import FAINT, STATES, marked
from paw.status import wording
from paw.status.agents import AgentStatus
from paw.system.text import age

UNREAD = "◆"
_COLUMNS = ("AGENT", "REPO", "HOST", "STATE", "CLI", "GIT", "GATES", "REVIEW", "PR", "PORTS", "TOKENS", "AGE")
# These are in the order in which they give way.
_DISPENSABLE = ("CLI", "TOKENS", "AGE", "PORTS", "PR", "REVIEW", "HOST", "GATES")
_NOTE_WIDTH = 24  # the least; it gets a third of a wider screen
_GATES = {"passed": Span("✓ pass", "green"), "failed": Span("✗ fail", "bold_red"), "running": Span("◌ run", "cyan")}
_REVIEWS = {"approved": "green", "commented": "cyan", "changed": "yellow"}
_CHECKS = {"fail": "red", "pass": "green"}


def lay_out(rows: Sequence[Row], with_repository: bool, width: int, now: float) -> tuple[Line, list[Line]]:
    """Return the heading, and a line for each row."""
    table = [_cells(row, with_repository, now) for row in rows]
    widths = _column_widths(table, width)
    titles = {name: Span(name, FAINT) for name in _COLUMNS}
    heading = [*_aligned(titles, widths), Span("NOTE", FAINT)]
    lines = [_aligned(columns, widths) + _note(row) for columns, row in zip(table, rows, strict=True)]
    return marked(heading, False), lines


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
        note_width = max(_NOTE_WIDTH, width // 3) if name in ("CLI", "TOKENS") else _NOTE_WIDTH
        if sum(widths.values()) + gaps + note_width > width:
            widths.pop(name, None)
    return widths


def _aligned(columns: dict[str, Span], widths: dict[str, int]) -> Line:
    line = []
    for name, size in widths.items():
        text, style = columns[name]
        padded = cells.padded(text, size, right=name in ("TOKENS", "AGE"))
        line.append(Span(f"{padded}  ", style))
    return line


def _cells(row: Row, with_repository: bool, now: float) -> dict[str, Span]:
    """Return a row's cell for each column."""
    glyph, colour = STATES.get(row.state, ("·", ""))
    star = " ★" if row.agent and row.agent.starred else ""
    seconds = now - row.since
    found = dict.fromkeys(_COLUMNS, Span(""))
    found["AGENT"] = Span(row.label + star, _name_style(row))
    found["STATE"] = Span(f"{glyph} {cells.clipped(row.state, 12)}", colour)
    found["CLI"] = Span(row.cli, FAINT)
    # In minutes, so that a quiet dashboard has nothing to draw.
    found["AGE"] = Span(age(seconds) if seconds >= 60 else "now", FAINT)
    if with_repository:
        found["REPO"] = Span(row.repository.project.name, "blue")
    if row.status:
        found |= _work_cells(row.status)
    return found


def _name_style(row: Row) -> str:
    if row.urgent:
        return "bold_yellow"
    return "bold" if row.unread else ""


def _work_cells(status: AgentStatus) -> dict[str, Span]:
    review = status.git.review or ""
    checks = status.pull_request.ci if status.pull_request else ""
    pull_style = "red" if status.pull_request_trouble else _CHECKS.get(checks, "")
    return {
        "HOST": Span(status.agent.host or "", "blue"),
        "GIT": _git_cell(status),
        "GATES": _GATES.get(status.git.gates or "", Span("")),
        "REVIEW": Span(review, _REVIEWS.get(review, "")),
        "PR": Span(wording.pull_request(status), pull_style),
        "PORTS": Span(wording.ports(status), FAINT),
        "TOKENS": Span(status.spent.tokens_text, FAINT),
    }


def _git_cell(status: AgentStatus) -> Span:
    git = status.git
    ahead = f"+{git.ahead}" if git.ahead else ""
    dirty = "*" if git.dirty else ""
    behind = f"-{git.behind}" if git.behind and status.state != "landed" else ""
    return Span(f"{ahead}{dirty} {behind}".strip())


def _note(row: Row) -> Line:
    """Return the unread mark, the remark and the last reply."""
    line = [Span(f"{UNREAD} ", "bold_cyan")] if row.unread else []
    line += _remark(row)
    said = wording.last_words(row.status) if row.status else ""
    if said and not row.at_dialog:
        gap = " " if row.remark else ""
        line.append(Span(f"{gap}“{said}”", "" if row.unread else FAINT))
    return line


def _remark(row: Row) -> Line:
    """Return the remark, with the collisions in it picked out."""
    style = "yellow" if row.urgent else ""
    if not row.status or not row.status.conflicts:
        return [Span(row.remark, style)]
    before, clash, after = row.remark.partition(wording.conflicts(row.status))
    return [Span(before, style), Span(clash, "bold_red"), Span(after)]
