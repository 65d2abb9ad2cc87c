"""Notices a session that an older git-paw started, and has its broker and scripts replaced."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import paw
from paw.state.database import Database
from paw.state.model import Session
from paw.system import environment, files
from paw.system.run import detach, own_command

LOCK = "upgrade"


def is_due(session: Session | None) -> bool:
    """Say whether the session runs the broker and scripts of an older version."""
    if not session or session.version == paw.__version__:
        return False
    return _numbers(session.version) < _numbers(paw.__version__)


def begin_if_due(db: Database, session: Session | None, root: Path) -> None:
    """End an older broker now, before it acts on anything that it cannot record, and start its replacement."""
    if not is_due(session) or files.lock_holder(db.folder / f"{LOCK}.lock"):
        return
    if broker := files.lock_holder(db.folder / "broker.lock"):
        _end_broker(broker)
    detach([*own_command(), "__upgrade"], cwd=root, env=environment.inherited())


def _end_broker(pid: int) -> None:
    import psutil

    # The lock may be held from another machine, where that number is another process.
    with suppress(psutil.Error, OSError):
        if psutil.Process(pid).cmdline()[-1:] == ["__broker"]:
            os.kill(pid, signal.SIGKILL)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:3]]
