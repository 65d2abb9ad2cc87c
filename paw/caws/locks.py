"""Turn-taking for `.caws/`, among git-paw's processes and with CAWS itself."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from paw.caws.formats import caws_time
from paw.system import checkouts, files

STALE_SECONDS = 30  # CAWS breaks a lock of this age
PATIENCE_SECONDS = 60


def private(root: Path, name: str) -> Path:
    """Return the path of a file of our own in `.caws/state/`, which git is told to ignore."""
    path = files.inside(root, f".caws/state/{name}")
    if not path.with_name(".gitignore").exists():
        checkouts.write(root, ".caws/state/.gitignore", "*\n")
    return path


@contextmanager
def held(root: Path, name: str) -> Iterator[None]:
    """Queue on a lock that dies with its process, then take the lock file that CAWS looks for."""
    path = files.inside(root, f".caws/{name}.lock")
    busy = f"another command holds .caws/{name}.lock"
    with files.locked(private(root, f"{name}.queue"), PATIENCE_SECONDS, busy):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not _try_to_take(root, path):
            if time.monotonic() > deadline:
                raise files.Busy(f"{busy}; try again, or delete it if nothing is running")
            time.sleep(0.01)  # nothing tells us when CAWS lets go
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def _try_to_take(root: Path, path: Path) -> bool:
    """Make the lock file, breaking a stale one, and say whether that worked."""
    with suppress(FileNotFoundError):
        # One of ours is left over from a crash, since whoever made it no longer holds the queue.
        stale = time.time() - path.lstat().st_mtime > STALE_SECONDS
        if stale or b'"git-paw"' in (checkouts.read(root, f".caws/{path.name}") or b""):
            path.unlink()
    try:
        with open(path, "x") as file:
            json.dump({"pid": os.getpid(), "at": caws_time(), "by": "git-paw"}, file)
    except FileExistsError:
        return False
    return True
