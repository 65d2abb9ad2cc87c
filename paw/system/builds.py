"""Clears out the unpacked copies that earlier versions of the built file have left in the cache."""

import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

from paw.system import files

KEEP_SECONDS = 30 * 24 * 3600


def prune() -> None:
    """Spares this copy, recent ones, and any that a session or a process uses. A built file unpacks itself anew."""
    own = Path(sys.argv[0]).absolute().parent
    if not sys.flags.no_site or not (own / "launch").exists():  # not run from a built file
        return
    with suppress(OSError, files.Busy), files.locked(own.parent / "lock", 0):
        builds = {launch.parent for launch in own.parent.glob("*/launch")}
        if not (
            old := [one for one in builds - {own} if time.time() - (one / "launch").stat().st_mtime > KEEP_SECONDS]
        ):
            return
        from paw.system import processes

        users = [script.read_text(errors="replace") for script in files.data_folder().glob("repos/*/scripts/git-paw")]
        users += processes.command_lines()
        for build in old:
            if not any(f"/{build.name}/" in user for user in users):
                (build / "git-paw").unlink(missing_ok=True)  # first: without it, what is left counts for nothing
                shutil.rmtree(build)
        needed = "".join(path.read_text() for path in own.parent.glob("*/lib/lazy_sdk.py"))
        for archive in own.parent.glob("mcp-*.zip"):
            if archive.name not in needed:
                with suppress(FileNotFoundError):
                    shutil.rmtree(archive.with_suffix("").rename(archive.with_suffix(".unpacking")))
                archive.unlink()
