"""Keeps two machines that share a home folder from both running one session.

From another machine a live session looks like a crashed one, since its tmux server cannot be seen. Recovering
it there would start a second CLI in each worktree, and purging it would take the worktrees from under the first.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.panes import live
from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project


class Machine(NamedTuple):
    name: str
    id: str  # stays when the machine is restarted; empty where the system has none


def claim(project: Project) -> None:
    """Record that the session runs here."""
    _table(project).put("", _this())


def elsewhere(project: Project) -> str | None:
    """Name the other machine on which the session may be running, if there is one."""
    session = project.session
    if not session or session.status == "stopped":
        return None
    recorded = _table(project).get("")
    if recorded and recorded != _this():
        if live.look(project).home:  # this machine has only been renamed
            return None
        return recorded.name
    if _has_foreign_broker(project):
        return "another machine or container"
    return None


def require_ours(project: Project) -> None:
    """Refuse to act on a session that may be running elsewhere."""
    if name := elsewhere(project):
        raise PawError(
            f"this session was started on {name}, and its agents may still be running there. Use it or stop it "
            "there; if they are gone for good, `git paw stop --force` takes the session over"
        )


def _this() -> Machine:
    identity = ""
    with suppress(OSError):
        identity = Path("/etc/machine-id").read_text().strip()
    return Machine(os.uname().nodename, identity)


def _has_foreign_broker(project: Project) -> bool:
    """Say whether the broker's lock is held by a process that is not on this machine, as in a container."""
    holder = project.holder("broker")
    if not holder or _is_local_broker(holder) or live.look(project).home:
        return False
    return project.holder("broker") == holder  # a local broker may have ended just now


def _is_local_broker(pid: int) -> bool:
    """Say whether this process is a broker, or one that is ending."""
    import psutil

    try:
        process = psutil.Process(pid)
        return process.status() == psutil.STATUS_ZOMBIE or process.cmdline()[-1:] in ([], ["__broker"])
    except psutil.Error:
        return False


def _table(project: Project) -> Table[Machine]:
    return project.table(tables.MACHINE, Machine)
