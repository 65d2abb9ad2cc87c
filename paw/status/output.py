"""An agent's output without attaching: from its log, its pane, or the conversation that its CLI kept."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from paw.ai_clis import registry, resuming
from paw.ai_clis.transcripts import readers
from paw.delivery import headless
from paw.errors import PawError
from paw.panes import live, windows
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import recording
from paw.system.text import one_line, plain
from paw.system.tmux import Pane, Tmux

FIRST_BYTES, MOST_BYTES = 1 << 18, 1 << 26  # read from the end of a log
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
    """The last `count` lines."""
    here = live.look(project)
    pane = here.of(agent).pane
    log = headless.log_file(project, agent) if agent.headless else windows.log_file(project, agent.branch)
    # While logging is off, a log is from an earlier launch.
    if (agent.headless or project.config.logging.enabled) and log.is_file() and not log.is_symlink():
        size = log.stat().st_size
        return Output("log", _tail(log, size, count), _follow_log(project, agent, log, size))
    if pane and (seen := _capture(here.tmux, pane, max(count * 4, FOLLOWED_LINES))):
        said = _conversation(project, agent) if seen.full_screen else []
        lines = [*said, *["", "─── now on screen ───"] * bool(said), *seen.lines]
        return Output("transcript" if said else "pane", lines[-count:], _follow_pane(here.tmux, pane, seen))
    if said := _conversation(project, agent):
        return Output("transcript", said[-count:])
    raise PawError(
        f"{agent.label} has no pane ({here.of(agent).state}), log or saved conversation; "
        "set `enabled = true` under [logging] to keep the output of stopped agents"
    )


def added(old: Sequence[str], new: Sequence[str], unsettled: int) -> list[str]:
    """The lines that a pane has gained. Its history scrolls away, and its last `unsettled` lines get redrawn."""
    settled = max(len(old) - unsettled, 0)
    # The first line of a capture may be the end of a longer one, so it is not compared.
    shifts = (at for at in range(settled - 1) if new[1:2] == old[at + 1 : at + 2])
    if (shift := next((at for at in shifts if new[1 : settled - at] == old[at + 1 : settled]), None)) is not None:
        new = new[settled - shift :]
    shown, fresh = Counter(old[settled:] if shift is not None else old), []
    for line in new:
        shown[line] -= 1
        fresh += [line] * (shown[line] < 0)
    return fresh


def _capture(tmux: Tmux, pane: Pane, history: int) -> _Capture | None:
    facts = "#{pane_height} #{alternate_on} #{pane_dead}#{@paw_exit}"
    asked = ["display-message", "-p", "-t", pane.id, facts, ";", "capture-pane", "-p", "-J", "-t", pane.id]
    result = tmux.run(*asked, "-S", str(-min(history, 1 << 30)))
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
        if not (now := _capture(tmux, pane, FOLLOWED_LINES)):
            return
        # A last line that is still growing waits for the next look.
        growing = now.lines[-1:] != last.lines[-1:] and not now.ended
        lines = now.lines[:-1] if growing else now.lines
        yield added(shown, lines, now.height)
        shown, last = lines, now


def _tail(log: Path, size: int, count: int) -> list[str]:
    """Reads back only as far as it takes, into the log's older part if need be."""
    older, span = Path(f"{log}.1"), FIRST_BYTES
    before = older.stat().st_size if older.is_file() and not older.is_symlink() else 0
    while True:
        data = _bytes(older, before - (span - size), before) + _bytes(log, size - span, size)
        whole = span >= before + size
        lines = _lines(data)
        if whole or len(lines) > count or span >= MOST_BYTES:
            return lines[-count:]
        span *= 4


def _follow_log(project: Project, agent: Agent, log: Path, at: int) -> Iterator[list[str]]:
    running, mid_line = True, _bytes(log, at - 1, at) not in (b"", b"\n")
    while True:
        size = log.stat().st_size if log.exists() else 0
        at = at if at <= size else 0  # it has been rotated
        if data := _bytes(log, at, min(size, at + FIRST_BYTES)):
            data = data[: data.rfind(b"\n") + 1] or data  # an unfinished line gets another chance to end
            yield _lines(data.removeprefix(b"\r").removeprefix(b"\n") if mid_line else data)
            at, mid_line = at + len(data), not data.endswith(b"\n")
        elif not running:
            return
        if len(data) < FIRST_BYTES // 2:
            views = live.look(project).views if project.session else []
            running = any(view.running for view in views if view.agent.id == agent.id)
            time.sleep(POLL_SECONDS * running)


def _bytes(path: Path, start: int, end: int) -> bytes:
    if end <= (start := max(start, 0)):
        return b""
    with open(path, "rb") as file:
        return os.pread(file.fileno(), end - start, start)


def _lines(raw: bytes) -> list[str]:
    return "".join(recording.readable([raw])).splitlines()


def _conversation(project: Project, agent: Agent) -> list[str]:
    profile, env = registry.profile(project.config, agent.cli), agent.environment
    reader = readers.of(profile)
    if not reader or not (saved := resuming.resumable(agent, profile, env)):
        return []
    lines = []
    for role, text, tool, output in reader.transcripts.turns(saved, env):
        if role == "tool":
            lines += [f"  {one_line(tool)}: {one_line(text)}", *[f"    {one_line(output)}"] * bool(output)]
        else:
            lines += ["", *(f"> {line}" if role == "user" else line for line in plain(text).splitlines())]
    return lines[1:] if lines[:1] == [""] else lines
