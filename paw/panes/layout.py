"""Tiles the panes into a grid, and into further windows rather than make any too small to use.

All that it needs is kept in tmux options, so tmux's own hook can call it when a client comes, goes or is resized.
"""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from paw.panes import grid
from paw.panes.grid import Size
from paw.panes.live import BROKER, DASHBOARD
from paw.system.tmux import LIST_PANES, Command, Pane, Tmux, literal, parse_panes, script

DETACHED = Size(480, 140)
WINDOW_CHOSEN = "after-select-window"  # the hook that runs even if the window was the current one
_TURN_SECONDS = 10
_ZOOMED = "#{?#{&&:#{window_zoomed_flag},#{pane_active}},zoomed #{pane_id},}"
_CLIENT = "client #{client_width} #{client_height}"
# A CLI overwrites the pane's title, so the label comes from our own options.
_LABEL = " #{pane_index}: #{?@paw_role,#{@paw_role},#{pane_title}} #{?@paw_mark,#[reverse] #{@paw_mark} #[default],}"
_BORDER_OPTIONS = {
    "pane-border-status": "top",
    "pane-border-lines": "double",
    "pane-active-border-style": "fg=cyan",
    "pane-border-format": _LABEL,
}

Group = list[Pane]  # the panes that are to share a window, in order


def terminal_size() -> Size | None:
    """Return the room that a window would have in the caller's terminal, below tmux's status line."""
    for descriptor in (1, 2, 0):
        if not os.isatty(descriptor):
            continue
        size = os.get_terminal_size(descriptor)
        if size.lines > 1:
            return Size(size.columns, size.lines - 1)
    return None


def caller_size(tmux: Tmux) -> Size | None:
    """Return the room that a window would have in the caller's tmux client, or else in its terminal."""
    if tmux.holds_caller():
        return _client_size(tmux.run("display-message", "-p", _CLIENT).out)
    return terminal_size()


def retile(tmux: Tmux, session_id: str, size: Size | None = None, only_if_resized: bool = False) -> list[Pane]:
    """Tile the session's panes, and return all panes of the server.

    `size` is used when no client is attached. Without either, the last size stays.
    """
    with _turn(tmux):
        return _retile(tmux, session_id, size, only_if_resized)


@contextmanager
def _turn(tmux: Tmux) -> Iterator[None]:
    """Wait until no other process is tiling, since dragging a terminal's edge starts many. Tile anyway in the end."""
    with ExitStack() as stack:
        with suppress(OSError):
            folder = os.open(os.path.dirname(tmux.socket_path()), os.O_RDONLY)  # so that no lock file is left
            stack.callback(os.close, folder)
            deadline = time.monotonic() + _TURN_SECONDS
            while not _lock(folder) and time.monotonic() < deadline:
                time.sleep(0.02)
        yield


def _lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _retile(tmux: Tmux, session_id: str, size: Size | None, only_if_resized: bool) -> list[Pane]:
    list_clients = ["list-clients", "-t", session_id, "-F", _CLIENT]
    list_zoomed = ["list-panes", "-s", "-t", session_id, "-F", _ZOOMED]
    listing = tmux.run(*LIST_PANES, ";", *list_clients, ";", *list_zoomed).out
    all_panes = parse_panes(listing)
    panes = [pane for pane in all_panes if pane.session_id == session_id]
    if not panes:
        return all_panes

    mode, last_size = _last_tiling(panes[0])
    size = _client_size(listing) or size or last_size or DETACHED
    if only_if_resized and size == last_size:
        return all_panes

    groups = _groups(panes, size, mode)
    agents = sum(pane.part not in ("", BROKER, DASHBOARD) for pane in panes)
    commands = []
    for group in groups:
        commands += _leaving(group, panes)
    for group in groups:
        commands += _joining(group, panes, size)
    for group in groups:
        commands += _arranging(group, panes, size, agents)
    for pane in panes:
        if pane.part == BROKER:
            commands += _joining([pane], panes, size)
        if pane.part == DASHBOARD:
            commands.append(_leading_to(pane))
    commands += _ordering_windows(groups, panes, session_id)
    commands += focusing(_focused(panes))
    for pane_id in re.findall(r"(?m)^zoomed (%\d+)$", listing):
        zoom = script(["resize-pane", "-Z", "-t", pane_id])
        commands.append(["if-shell", "-F", "-t", pane_id, "#{?window_zoomed_flag,,1}", zoom])
    commands.append(["set-option", "-t", session_id, "@paw_tiling", f"{mode} {size}"])
    commands.append(["set-option", "-t", session_id, "default-size", str(size)])
    commands.append(LIST_PANES)

    # One line each: a pane that has just closed must not keep the others from their places.
    result = tmux.attempt("\n".join(map(script, commands)))
    return parse_panes(result.out)


def focusing(pane: Pane) -> list[Command]:
    """Return the commands that bring a pane to the front."""
    return [["select-window", "-t", pane.id], ["select-pane", "-t", pane.id]]


def _leading_to(dashboard: Pane) -> Command:
    """Return the command after which choosing the dashboard's window, as with `Ctrl-b 0`, also selects its pane.

    Otherwise the keyboard stays with an agent that shares the window, and the next Enter may approve its dialog.
    """
    holds_dashboard = "#{P:#{?#{==:#{pane_id}," + dashboard.id + "},1,}}"
    select = script(["select-pane", "-t", dashboard.id])
    return ["set-hook", "-t", dashboard.session_id, WINDOW_CHOSEN, script(["if-shell", "-F", holds_dashboard, select])]


def _client_size(listing: str) -> Size | None:
    """Return the room, less the status line, that every usable client in tmux's answer has.

    tmux fits a window to the client that was used last, and panes that suit the smallest can only grow.
    """
    sizes = []
    for width, height in re.findall(r"(?m)^client (\d+) (\d+)$", listing):
        if int(height) > 1:
            sizes.append(Size(int(width), int(height) - 1))
    if not sizes:
        return None
    return Size(min(size.width for size in sizes), min(size.height for size in sizes))


def _last_tiling(pane: Pane) -> tuple[str, Size | None]:
    """Return the layout mode of the pane's session, and the size for which that was last tiled."""
    mode, _, size = pane.tiling.partition(" ")
    if not size:
        return mode, None
    width, height = size.split("x")
    return mode, Size(int(width), int(height))


def _focused(panes: list[Pane]) -> Pane:
    for pane in panes:
        if pane.focused:
            return pane
    return panes[0]


def _groups(panes: list[Pane], size: Size, mode: str) -> list[Group]:
    """Share the dashboard and the agents' panes out among windows."""
    waiting = [pane for pane in panes if pane.part not in ("", BROKER)]
    waiting.sort(key=lambda pane: pane.order)
    if waiting and waiting[0].part == DASHBOARD:
        counts = grid.windows_for(len(waiting) - 1, True, size, mode)
        counts[0] += 1
    else:
        counts = grid.windows_for(len(waiting), False, size, mode)

    groups = []
    for count in counts:
        groups.append(waiting[:count])
        waiting = waiting[count:]
    return groups


def _count_in_place(group: Group, panes: list[Pane]) -> int:
    """Count the group's first panes that are in one window already, and in the right order."""
    window = group[0].window
    present = [pane for pane in panes if pane.window == window and pane.part]
    count = 0
    for wanted, found in zip(group, present, strict=False):
        if wanted != found:
            break
        count += 1
    return count


def _leaving(group: Group, panes: list[Pane]) -> list[Command]:
    """Return the commands that give each misplaced pane of the group a window of its own."""
    commands: list[Command] = []
    in_place = _count_in_place(group, panes)
    for pane in group[in_place:]:
        neighbours = [other for other in panes if other.window == pane.window]
        if len(neighbours) > 1:
            commands.append(["break-pane", "-d", "-s", pane.id, "-t", f"{pane.session_id}:"])
    return commands


def _joining(group: Group, panes: list[Pane], size: Size) -> list[Command]:
    """Return the commands that size the group's window, and bring the misplaced panes into it."""
    commands: list[Command] = []
    first = group[0]
    in_place = _count_in_place(group, panes)
    if in_place < len(group) or Size(first.width, first.height) != size:
        commands.append(["resize-window", "-t", first.id, "-x", str(size.width), "-y", str(size.height)])
        commands.append(["set-option", "-w", "-u", "-t", first.id, "window-size"])
    for position in range(max(in_place, 1), len(group)):
        pane = group[position]
        previous = group[position - 1]
        commands.append(["select-layout", "-t", first.id, "tiled"])  # a split needs room
        commands.append(["join-pane", "-d", "-s", pane.id, "-t", previous.id])
    return commands


def _arranging(group: Group, panes: list[Pane], size: Size, agents: int) -> list[Command]:
    """Return the commands that give the group's window its layout, name and borders."""
    first = group[0]
    has_persons_pane = any(pane.window == first.window and not pane.part for pane in panes)
    if has_persons_pane:
        layout = "tiled"
    else:
        pane_ids = [pane.id for pane in group]
        layout = grid.layout_string(pane_ids, first.part == DASHBOARD, size, agents)

    name = literal(first.label) if len(group) == 1 else "agents"
    commands: list[Command] = [
        ["select-layout", "-t", first.id, layout],
        ["rename-window", "-t", first.id, name],
    ]
    if first.bordered:
        for option, value in _BORDER_OPTIONS.items():
            commands.append(["set-option", "-w", "-t", first.id, option, value])
    return commands


def _ordering_windows(groups: list[Group], panes: list[Pane], session_id: str) -> list[Command]:
    """Return the commands that put the groups' windows first, then the broker's, then the person's own."""
    commands: list[Command] = []
    leaders = [group[0] for group in groups]
    for pane in panes:
        if pane.part == BROKER:
            commands.append(["rename-window", "-t", pane.id, BROKER])
            leaders.append(pane)
    for pane in reversed(leaders):
        commands.append(["move-window", "-d", "-b", "-s", pane.id, "-t", f"{session_id}:^"])
    commands.append(["move-window", "-r", "-t", f"{session_id}:"])
    return commands
