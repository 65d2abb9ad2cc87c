"""The colours and marks that the dashboard's parts share."""

from paw.dashboard import cells
from paw.dashboard.cells import Line, Span

FAINT = "bright_black"
ALERT = "bold_black_on_yellow"
ALARM = "bold_white_on_red"
STATES = {
    "waiting": ("▲", "bold_yellow"),
    "cut off": ("▲", "bold_yellow"),
    "review": ("▲", "bold_yellow"),
    "unreachable": ("⊘", "yellow"),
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


def marked(line: Line, chosen: bool) -> Line:
    """Indent a line. The chosen one gets a pointer, and its first cell in reverse."""
    if not chosen or not line:
        return [Span("  "), *line]
    first, *rest = line
    name = first.text.rstrip()
    padding = first.text[len(name) :]
    style = f"reverse_{first.style}" if first.style else "reverse"
    return [Span("▸ ", "bold_cyan"), Span(name, style), Span(padding), *rest]


def rule(title: Span, right: Line, width: int) -> Line:
    """Lay out the line that opens a panel."""
    return cells.spread([Span("─ ", FAINT), Span(f"{title.text} ", title.style)], right, width, "─")
