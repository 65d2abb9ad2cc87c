"""Tiles the panes into a grid, and into further windows rather than make any too small to use.

All that it needs is kept in tmux options, so tmux's own hook can call it when a client arrives.
"""

import math
import os
import re
from collections.abc import Sequence
from itertools import accumulate

from paw.panes.live import BROKER, DASHBOARD
from paw.system.tmux import LIST_PANES, Command, Pane, Tmux, literal, parse_panes, script

Size = tuple[int, int]
DETACHED = (480, 140)
MIN_WIDTH, MIN_HEIGHT, MAX_COLUMNS = 60, 15, 5
MIN_DASHBOARD = 9
_CLIENT = "client #{client_width} #{client_height}"
# A CLI overwrites the pane's title, so the label comes from our own options.
_BORDER = " #{pane_index}: #{?@paw_role,#{@paw_role},#{pane_title}} #{?@paw_mark,#[reverse] #{@paw_mark} #[default],}"


def terminal_size() -> Size | None:
    """The room that a window would have in the caller's terminal, below tmux's status line."""
    for descriptor in (1, 2, 0):
        if os.isatty(descriptor) and (size := os.get_terminal_size(descriptor)).lines > 1:
            return size.columns, size.lines - 1
    return None


def caller_size(tmux: Tmux) -> Size | None:
    """The same, or from inside tmux the room in the caller's client."""
    return _room(tmux.run("display-message", "-p", _CLIENT).out) if tmux.holds_caller() else terminal_size()


def _room(listing: str) -> Size | None:
    found = re.search(r"(?m)^client (\d+) (\d\d+|[2-9])$", listing)
    return (int(found[1]), int(found[2]) - 1) if found else None


def windows_for(agents: int, dashboard: bool, size: Size, mode: str) -> list[int]:
    """How many agents each window gets. The dashboard, if any, is in the first."""
    columns = _columns(size)
    usual = 1 if mode == "windows" else max(size[1] // (MIN_HEIGHT + 1), 1) * columns
    beside = 0 if mode == "windows" else max(size[1] - MIN_DASHBOARD, 0) // (MIN_HEIGHT + 1) * columns
    counts = [min(agents, beside)] if dashboard else []
    rest = agents - sum(counts)
    return counts + _shares(rest, math.ceil(rest / usual))


def retile(tmux: Tmux, session_id: str, size: Size | None = None, only_if_resized: bool = False) -> list[Pane]:
    """`size` is used when no client is attached; without either, the last size stays. Returns the server's panes."""
    listing = tmux.run(*LIST_PANES, ";", "list-clients", "-t", session_id, "-F", _CLIENT).out
    every = parse_panes(listing)
    if not (panes := [pane for pane in every if pane.session_id == session_id]):
        return every
    mode, _, last = panes[0].tiling.partition(" ")
    width, height = size = _room(listing) or size or _parsed(last) or DETACHED
    if only_if_resized and size == _parsed(last):
        return every
    ours = sorted((pane for pane in panes if pane.part not in ("", BROKER)), key=lambda pane: pane.order)
    dashboard = bool(ours) and ours[0].part == DASHBOARD
    counts = windows_for(len(ours) - dashboard, dashboard, size, mode)
    ends = list(accumulate(counts, initial=int(dashboard)))[1:]
    groups = [ours[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    commands = [*_gathered(groups, panes, session_id, size)]
    for group in groups:
        commands += _dressed(group, panes, size, len(ours) - dashboard)
    broker = [[pane] for pane in panes if pane.part == BROKER]
    commands += [["rename-window", "-t", group[0].id, BROKER] for group in broker]
    for group in reversed(groups + broker):
        commands.append(["move-window", "-d", "-b", "-s", group[0].id, "-t", f"{session_id}:^"])
    focus = next((pane for pane in panes if pane.focused), panes[0])
    commands += [
        ["move-window", "-r", "-t", f"{session_id}:"],
        *focusing(focus),
        ["set-option", "-t", session_id, "@paw_tiling", f"{mode} {width}x{height}"],
        ["set-option", "-t", session_id, "default-size", f"{width}x{height}"],
    ]
    # One line each: a pane that has just closed must not keep the others from their places.
    return parse_panes(tmux.attempt("\n".join(script(command) for command in [*commands, LIST_PANES])).out)


def focusing(pane: Pane) -> list[Command]:
    return [["select-window", "-t", pane.id], ["select-pane", "-t", pane.id]]


def _gathered(groups: list[list[Pane]], panes: list[Pane], session_id: str, size: Size) -> list[Command]:
    """Commands that leave each group in a window of its own, in order, moving as few panes as they can."""
    leaving: list[Command] = []
    joining: list[Command] = []
    for group in groups:
        there = [pane for pane in panes if pane.window == group[0].window and pane.part]
        settled = sum(there[: at + 1] == group[: at + 1] for at in range(len(group)))
        for pane in group[settled:]:
            if sum(other.window == pane.window for other in panes) > 1:
                leaving.append(["break-pane", "-d", "-s", pane.id, "-t", f"{session_id}:"])
        first = group[0].id
        if settled < len(group) or (group[0].width, group[0].height) != size:
            joining.append(["resize-window", "-t", first, "-x", str(size[0]), "-y", str(size[1])])
            joining.append(["set-option", "-w", "-u", "-t", first, "window-size"])
        for at in range(max(settled, 1), len(group)):
            joining.append(["select-layout", "-t", first, "tiled"])  # a split needs room
            joining.append(["join-pane", "-d", "-s", group[at].id, "-t", group[at - 1].id])
    return leaving + joining


def _dressed(group: list[Pane], panes: list[Pane], size: Size, agents: int) -> list[Command]:
    first = group[0]
    shared = any(pane.window == first.window and not pane.part for pane in panes)  # with a pane of the user's
    name = literal(first.label) if len(group) == 1 else "agents"
    commands: list[Command] = [
        ["select-layout", "-t", first.id, "tiled" if shared else _layout(group, size, agents)],
        ["rename-window", "-t", first.id, name],
    ]
    looks = {
        "pane-border-status": "top",
        "pane-border-lines": "double",
        "pane-active-border-style": "fg=cyan",
        "pane-border-format": _BORDER,
    }
    return commands + [["set-option", "-w", "-t", first.id, *look] for look in looks.items() if first.bordered]


def _layout(group: Sequence[Pane], size: Size, agents: int) -> str:
    """tmux's own layout string: the dashboard across the top, and rows of equal panes below it."""
    (width, height), on_top = size, group[0].part == DASHBOARD
    count = len(group) - on_top
    rows = _shares(count, math.ceil(count / _columns(size)))
    heights = _spans(height, len(rows))
    if on_top:
        room = height - len(rows) * (MIN_HEIGHT + 1) - 1
        top = max(min(room, height // 3, agents + 20), MIN_DASHBOARD - 1) if rows else height
        rows, heights = [1, *rows], [top, *_spans(height - top - 1, len(rows))]
    ids, lines = iter(pane.id[1:] for pane in group), []
    for columns, tall, y in zip(rows, heights, _offsets(heights), strict=False):
        widths = _spans(width, columns)
        cells = [f"{wide}x{tall},{x},{y},{next(ids)}" for wide, x in zip(widths, _offsets(widths), strict=False)]
        lines.append(cells[0] if columns == 1 else f"{width}x{tall},0,{y}{{{','.join(cells)}}}")
    body = lines[0] if len(lines) == 1 else f"{width}x{height},0,0[{','.join(lines)}]"
    checksum = 0
    for byte in body.encode():
        checksum = ((checksum >> 1) + ((checksum & 1) << 15) + byte) & 0xFFFF
    return f"{checksum:04x},{body}"


def _columns(size: Size) -> int:
    return min(max((size[0] + 1) // (MIN_WIDTH + 1), 1), MAX_COLUMNS)


def _shares(total: int, parts: int) -> list[int]:
    return [total // parts + (at < total % parts) for at in range(parts)]


def _spans(length: int, parts: int) -> list[int]:
    """Equal lengths with a one-cell border between them."""
    return _shares(length - parts + 1, parts)


def _offsets(spans: list[int]) -> list[int]:
    return list(accumulate((span + 1 for span in spans), initial=0))


def _parsed(text: str) -> Size | None:
    width, _, height = text.partition("x")
    return (int(width), int(height)) if height else None
