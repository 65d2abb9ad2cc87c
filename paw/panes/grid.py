"""The arithmetic of tiling: how many panes fit in a window, and where each goes. It never calls tmux."""

import math
from collections.abc import Sequence
from typing import NamedTuple

MIN_WIDTH = 60
MIN_HEIGHT = 15
MIN_DASHBOARD = 9  # lines, with its border
MAX_COLUMNS = 5
_BORDER = 1
_DASHBOARD_FRAME = 20  # the lines that the dashboard would like beyond one for each agent


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


def windows_for(agents: int, dashboard: bool, size: tuple[int, int], mode: str) -> list[int]:
    """Return how many agents each window gets. The dashboard, if there is one, is in the first."""
    width, height = size
    if mode == "windows":
        per_window = 1
        below_dashboard = 0
    else:
        columns = _columns(width)
        per_window = max(_rows(height), 1) * columns
        below_dashboard = _rows(height - MIN_DASHBOARD) * columns

    counts = []
    if dashboard:
        counts.append(min(agents, below_dashboard))
    remaining = agents - sum(counts)
    windows = math.ceil(remaining / per_window)
    return counts + _shares(remaining, windows)


def layout_string(pane_ids: Sequence[str], dashboard: bool, size: Size, agents: int) -> str:
    """Describe a window as `select-layout` wants it: the dashboard across the top, and rows of equal panes below.

    `agents` counts those of all windows, since the dashboard lists them all.
    """
    count = len(pane_ids)
    if dashboard:
        count -= 1
    row_count = math.ceil(count / _columns(size.width))
    panes_per_row = _shares(count, row_count)
    if dashboard:
        first_height = _dashboard_height(size.height, row_count, agents)
        heights = [first_height, *_lengths(size.height - first_height - _BORDER, row_count)]
        panes_per_row.insert(0, 1)
    else:
        heights = _lengths(size.height, row_count)

    rows = []
    top = 0
    for columns, height in zip(panes_per_row, heights, strict=True):
        rows.append(_row(pane_ids[:columns], Size(size.width, height), top))
        pane_ids = pane_ids[columns:]
        top += height + _BORDER

    body = ",".join(rows)
    if len(rows) > 1:
        body = f"{size},0,0[{body}]"
    return f"{_checksum(body):04x},{body}"


def _dashboard_height(height: int, rows: int, agents: int) -> int:
    """Return the dashboard's share of a window that has so many rows of agents below it."""
    if not rows:
        return height
    spare = height - rows * (MIN_HEIGHT + _BORDER) - _BORDER
    wanted = min(spare, height // 3, agents + _DASHBOARD_FRAME)
    return max(wanted, MIN_DASHBOARD - _BORDER)


def _row(pane_ids: Sequence[str], size: Size, top: int) -> str:
    """Describe one row of equally wide panes."""
    widths = _lengths(size.width, len(pane_ids))
    cells = []
    left = 0
    for pane_id, width in zip(pane_ids, widths, strict=True):
        number = pane_id.removeprefix("%")
        cells.append(f"{width}x{size.height},{left},{top},{number}")
        left += width + _BORDER
    if len(cells) == 1:
        return cells[0]
    return f"{size},0,{top}" + "{" + ",".join(cells) + "}"


def _checksum(body: str) -> int:
    """Compute the 16-bit sum with which tmux checks a layout."""
    checksum = 0
    for byte in body.encode():
        rotated = (checksum >> 1) + ((checksum & 1) << 15)
        checksum = (rotated + byte) & 0xFFFF
    return checksum


def _columns(width: int) -> int:
    fitting = (width + _BORDER) // (MIN_WIDTH + _BORDER)
    return min(max(fitting, 1), MAX_COLUMNS)


def _rows(height: int) -> int:
    return max(height, 0) // (MIN_HEIGHT + _BORDER)


def _shares(total: int, parts: int) -> list[int]:
    """Divide a number as evenly as possible, the larger shares first."""
    if not parts:
        return []
    share, larger = divmod(total, parts)
    return [share + 1] * larger + [share] * (parts - larger)


def _lengths(length: int, parts: int) -> list[int]:
    """Divide a length into equal parts with a border between them."""
    return _shares(length - (parts - 1) * _BORDER, parts)
