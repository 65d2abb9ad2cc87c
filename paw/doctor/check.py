"""One line of doctor's report, and a view of the project through which nothing can be written."""

import sqlite3
from pathlib import Path
from typing import Literal, NamedTuple

from paw.errors import PawError
from paw.state.database import MIGRATIONS, Database
from paw.state.model import Agent, Session, Task
from paw.state.project import Project

Status = Literal["ok", "warn", "fail"]


class Check(NamedTuple):
    name: str
    status: Status
    detail: str
    remedy: str | None = None
    group: str = ""


class _ReadOnly(Database):
    """An ordinary connection would fold the write-ahead log into the database as it closed."""

    def _connect(self) -> sqlite3.Connection:
        if not self._connection:
            mode = "mode=ro&readonly_shm=1" if Path(f"{self.path}-shm").exists() else "immutable=1"
            connection = sqlite3.connect(f"{self.path.as_uri()}?{mode}", uri=True, isolation_level=None)
            if connection.execute("PRAGMA user_version").fetchone()[0] > len(MIGRATIONS):
                raise PawError(f"{self.path} was written by a newer git-paw; upgrade this one")
            self._connection = connection
        return self._connection


class Observed(Project):
    def __init__(self, common: Path, root: Path, here: Path | None = None) -> None:
        super().__init__(common, root, here)
        self.db = _ReadOnly(self.folder)
        self.agents, self.tasks = self.table("agents", Agent), self.table("tasks", Task)
        self._sessions = self.table("session", Session)
