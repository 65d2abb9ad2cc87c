"""What the broker records of its present run, so that other processes can ask after it."""

import time
from pathlib import Path
from typing import NamedTuple

from paw.panes import live
from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project


class Run(NamedTuple):
    started_at: float
    reload_asked: float = 0.0
    reload_done: float = 0.0


def log_file(project: Project) -> Path:
    return project.folder / "logs" / f"{project.require_session().name}.broker.log"


def runs(project: Project) -> Table[Run]:
    return project.table(tables.BROKER, Run)


def record_start(project: Project) -> None:
    runs(project).put("", Run(time.time()))


def present(project: Project) -> Run:
    return runs(project).get("") or Run(time.time())


def uptime(project: Project) -> float | None:
    """Return for how many seconds the broker has been up, or None while none is."""
    if not live.broker_pid(project):
        return None
    return time.time() - present(project).started_at
