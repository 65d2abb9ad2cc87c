"""The log of each gate run: where it goes, how large it may grow, and the part that an agent is shown."""

import os
import time
from collections.abc import Collection
from pathlib import Path
from typing import IO

from paw.gates.slot import Gate
from paw.state.project import Project
from paw.system import files
from paw.system.text import plain

MAX_LOGS = 50
MAX_LOG_BYTES = 8 << 20
TAIL_LINES = 40
TAIL_BYTES = 4000


def folder(project: Project) -> Path:
    return project.folder / "logs/gates"


def new(project: Project, commit: str, still_needed: Collection[str]) -> Path:
    """Make an empty log for a run, and delete the oldest ones to make room."""
    place = folder(project)
    place.mkdir(parents=True, exist_ok=True)
    with project.lock("gate-logs"):
        newest_first = sorted(place.iterdir(), key=os.path.getmtime, reverse=True)
        for old in newest_first[MAX_LOGS - 1 :]:
            if str(old) not in still_needed:
                old.unlink()
        began = time.strftime("%Y%m%d-%H%M%S")
        suffix = os.urandom(2).hex()
        path = place / f"{began}-{commit[:7]}-{suffix}.log"
        path.touch()
    return path


def heading(gate: Gate) -> bytes:
    return os.fsencode(f"\n=== {gate.name}: {gate.command}\n")


def trim(log: IO[bytes]) -> None:
    """Drop the older half of a log that has grown too large."""
    if os.fstat(log.fileno()).st_size > MAX_LOG_BYTES:
        kept = files.tail(log, MAX_LOG_BYTES // 2)
        log.truncate(0)
        log.write(b"[earlier output dropped]\n" + kept)


def tail(log: IO[bytes], gate: Gate, worktree: Path) -> str:
    """Return the end of a gate's output, without the worktree's path, which would send an agent to the wrong files."""
    end = files.tail(log, 8 * TAIL_BYTES)
    _, _, own_output = end.rpartition(heading(gate))
    lines = readable(own_output.rstrip()).split("\n")
    text = "\n".join(lines[-TAIL_LINES:]).replace(f"{worktree}/", "")
    return text[-TAIL_BYTES:]


def readable(output: bytes) -> str:
    """Turn a command's output into plain lines."""
    lines = []
    for line in output.decode(errors="replace").split("\n"):
        _, _, last_drawn = line.rstrip().rpartition("\r")  # a progress bar draws over itself
        lines.append(plain(last_drawn))
    return "\n".join(lines)
