"""Reads an agent's output without attaching: from its log, its pane, or the conversation that its CLI kept."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from paw.delivery import headless
from paw.errors import PawError
from paw.link.calls import beside_agent
from paw.panes import live, windows
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import conversation
from paw.system import recording
from paw.system.text import one_line, plain
from paw.system.tmux import Pane, Tmux

FIRST_BYTES = 1 << 18  # read from the end of a log at first...
MOST_BYTES = 1 << 26  # ...and at most
POLL_SECONDS = 0.25  # tmux tells nobody when a pane prints
FOLLOWED_LINES = 2000  # of a pane's history, between two polls


class Output(NamedTuple):
    source: str  # log, pane or transcript
    lines: Sequence[str]
    more: Iterable[Sequence[str]] = ()  # what follows, as it comes, until the CLI ends


class _Capture(NamedTuple):
    lines: list[str]
    height: int  # so many of the last lines may still change
    full_screen: bool
    ended: bool


def read(project: Project, agent: Agent, count: int) -> Output:
    """Return the last `count` lines from the best source that there is."""
    presence = live.look(project)
    view = presence.of(agent)
    log = _current_log(project, agent)
    if log:
        size = log.stat().st_size
        return Output("log", _tail(log, size, count), _follow_log(project, agent, log, size))
    if view.pane:
        output = _from_pane(project, agent, presence.tmux, view.pane, count)
        if output:
            return output
    said = _conversation(project, agent)
    if said:
        return Output("transcript", said[-count:])
    raise PawError(
        f"{agent.label} has no pane ({view.state}), log or saved conversation; "
        "set `enabled = true` under [logging] to keep the output of stopped agents"
    )


@beside_agent
def last_lines(project: Project, agent: Agent, count: int) -> Output:
    """Do the same on the agent's own machine, with nothing to follow."""
    return read(project, agent, count)._replace(more=())


def _current_log(project: Project, agent: Agent) -> Path | None:
    if agent.headless:
        log = headless.log_file(project, agent)
    elif project.config.logging.enabled:  # while logging is off, a log is from an earlier launch
        log = windows.log_file(project, agent.branch)
    else:
        return None
    return log if _is_plain_file(log) else None


def _from_pane(project: Project, agent: Agent, tmux: Tmux, pane: Pane, count: int) -> Output | None:
    """Read a pane. A full-screen CLI leaves no history there, so its conversation goes before the screen."""
    seen = _capture(tmux, pane, max(count * 4, FOLLOWED_LINES))
    if not seen:
        return None
    more = _follow_pane(tmux, pane, seen)
    said = _conversation(project, agent) if seen.full_screen else []
    if not said:
        return Output("pane", seen.lines[-count:], more)
    lines = [*said, "", "─── now on screen ───", *seen.lines]
    return Output("transcript", lines[-count:], more)


def added(old: Sequence[str], new: Sequence[str], unsettled: int) -> list[str]:
    """List the lines that a pane has gained. Its history scrolls away, and its last `unsettled` lines get redrawn."""
    settled = max(len(old) - unsettled, 0)
    scrolled = _lines_scrolled(old[:settled], new)
    if scrolled is not None:
        old = old[settled:]
        new = new[settled - scrolled :]

    shown = Counter(old)
    fresh = []
    for line in new:
        if shown[line]:
            shown[line] -= 1
        else:
            fresh.append(line)
    return fresh


def _lines_scrolled(old: Sequence[str], new: Sequence[str]) -> int | None:
    """Count the lines of `old` that have gone from the top of `new`. Return None if the two do not line up."""
    # The first line of a capture may be the end of a longer one, so it is not compared.
    for gone in range(len(old) - 1):
        second_line_fits = new[1:2] == old[gone + 1 : gone + 2]
        if second_line_fits and new[1 : len(old) - gone] == old[gone + 1 :]:
            return gone
    return None


def _capture(tmux: Tmux, pane: Pane, history: int) -> _Capture | None:
    facts = ("display-message", "-p", "-t", pane.id, "#{pane_height} #{alternate_on} #{pane_dead}#{@paw_exit}")
    contents = ("capture-pane", "-p", "-J", "-t", pane.id, "-S", str(-min(history, 1 << 30)))
    result = tmux.run(*facts, ";", *contents)
    if result.code:
        return None
    first, _, text = result.out.partition("\n")
    height, full_screen, ended = first.split()
    lines = [line.rstrip() for line in plain(text).rstrip().splitlines()]
    return _Capture(lines, int(height), full_screen == "1", ended != "0")


def _follow_pane(tmux: Tmux, pane: Pane, last: _Capture) -> Iterator[list[str]]:
    shown = last.lines
    while not last.ended:
        time.sleep(POLL_SECONDS)
        now = _capture(tmux, pane, FOLLOWED_LINES)
        if not now:
            return
        lines = now.lines
        if lines[-1:] != last.lines[-1:] and not now.ended:
            lines = lines[:-1]  # a last line that is still growing waits for the next look
        yield added(shown, lines, now.height)
        shown = lines
        last = now


def _tail(log: Path, size: int, count: int) -> list[str]:
    """Read back only as far as it takes, into the log's older part if need be."""
    older = Path(f"{log}.1")
    older_size = older.stat().st_size if _is_plain_file(older) else 0
    span = FIRST_BYTES
    while True:
        start = size - span  # below 0, it reaches into the older part
        lines = _lines(_bytes(older, older_size + start, older_size) + _bytes(log, start, size))
        read_all = span >= older_size + size
        if read_all or len(lines) > count or span >= MOST_BYTES:
            return lines[-count:]
        span *= 4


def _follow_log(project: Project, agent: Agent, log: Path, position: int) -> Iterator[list[str]]:
    running = True
    mid_line = _bytes(log, position - 1, position) not in (b"", b"\n")
    while True:
        size = log.stat().st_size if log.exists() else 0
        if position > size:  # it has been rotated
            position = 0
        data = _whole_lines(_bytes(log, position, min(size, position + FIRST_BYTES)))
        if data:
            # The end of a line that has been shown is no new line.
            yield _lines(data.removeprefix(b"\r").removeprefix(b"\n") if mid_line else data)
            position += len(data)
            mid_line = not data.endswith(b"\n")
        elif not running:
            return
        caught_up = len(data) < FIRST_BYTES // 2
        if caught_up:
            running = _is_running(project, agent)
            if running:
                time.sleep(POLL_SECONDS)


def _whole_lines(data: bytes) -> bytes:
    """Drop an unfinished last line, so that it gets another chance to end, unless it is all that there is."""
    end = data.rfind(b"\n") + 1
    return data[:end] or data


def _is_running(project: Project, agent: Agent) -> bool:
    if not project.session:
        return False
    return any(view.running for view in live.look(project).views if view.agent.id == agent.id)


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _bytes(path: Path, start: int, end: int) -> bytes:
    start = max(start, 0)
    if end <= start:
        return b""
    with open(path, "rb") as file:
        return os.pread(file.fileno(), end - start, start)


def _lines(raw: bytes) -> list[str]:
    return "".join(recording.readable([raw])).splitlines()


def _conversation(project: Project, agent: Agent) -> list[str]:
    """Return the conversation that the agent's CLI saved, with a blank line before each speaker but the first."""
    saved = conversation.find(project, agent)
    if not saved:
        return []

    lines = []
    for role, text, tool, output in saved.turns():
        if role == "tool":
            lines.append(f"  {one_line(tool)}: {one_line(text)}")
            if output:
                lines.append(f"    {one_line(output)}")
            continue
        if lines:
            lines.append("")
        mark = "> " if role == "user" else ""
        lines += [mark + line for line in plain(text).splitlines()]
    return lines
