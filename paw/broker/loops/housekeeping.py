"""Writes the log file, starts queued agents when their turn comes, and keeps growth bounded."""

import logging
import time
from contextlib import suppress

from paw.checkpoints import retention, saved
from paw.mail import deliveries, log, protocol
from paw.panes import live, windows
from paw.session import launch
from paw.state.project import Project

TIDY_SECONDS = 600
STATUS_SECONDS = 30 * 24 * 3600  # these are most of the log, and the board holds each member's latest
OUTCOME_SECONDS = 24 * 3600  # longer than anyone waits to hear what became of a message
CALL_MEMORY_SECONDS = 30 * 24 * 3600  # a spooled repeat of a call may lie unread as long as a session is paused


def run(project: Project) -> None:
    seq = log.head(project.db)
    tidy_at = time.monotonic() + TIDY_SECONDS
    with project.db.listen() as bell:
        while True:
            seq = _write_log_file(project, seq)
            launch.release(project)
            if time.monotonic() >= tidy_at:
                tidy_at = time.monotonic() + TIDY_SECONDS
                _tidy(project)
            bell.wait(tidy_at - time.monotonic(), gather=0.5)


def _write_log_file(project: Project, seq: int) -> int:
    """Write a line for each message after `seq`, and return the number of the last."""
    while True:
        entries = log.since(project.db, seq, limit=25)
        if not entries:
            return seq
        lines = map(_log_line, entries)
        logging.getLogger("messages").info("%s", "\n".join(lines))
        seq = entries[-1].seq
        time.sleep(0.005)  # small pages and pauses: a request waits for whichever thread holds the GIL


def _log_line(entry: log.Entry) -> str:
    """Describe a message for the log file. Only reports are quoted, since people pass that file on."""
    line = f"[{entry.seq}] {int(entry.at)} [{entry.sender}] {entry.type}"
    if entry.type in ("agent.status", "agent.artifact"):
        return f"{line} {protocol.summary(entry.envelope)}"
    return line


def _tidy(project: Project) -> None:
    retention.expire(project)
    saved.thin_in_background(project)
    project.db.execute("DELETE FROM calls WHERE at < ?", time.time() - CALL_MEMORY_SECONDS)
    deliveries.expire_outcomes(project, time.time() - OUTCOME_SECONDS)
    log.expire(project.db, "agent.status", time.time() - STATUS_SECONDS)
    here = live.look(project)
    for view in here.views:
        path = windows.log_file(project, view.agent.branch)
        with suppress(FileNotFoundError):
            if view.pane and path.stat().st_size > windows.MAX_LOG_BYTES:
                here.tmux(windows.piped(view.pane.id, path))
