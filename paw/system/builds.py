"""Clears out the unpacked copies that earlier versions of the built file have left in the cache."""

import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from paw.system import files

KEEP_SECONDS = 30 * 24 * 3600


def prune() -> None:
    """Delete old copies, but not this one nor any that a session or a process uses. A built file unpacks anew."""
    own = Path(sys.argv[0]).absolute().parent
    if not sys.flags.no_site or not (own / "launch").exists():  # not run from a built file
        return
    cache = own.parent
    with suppress(OSError, files.Busy), files.locked(cache / "lock", 0):
        old = [build for build in _old_builds(cache) if build != own]
        if old:
            _delete_unused_builds(old)
            _delete_unused_archives(cache)


def _old_builds(cache: Path) -> Iterator[Path]:
    for launch in cache.glob("*/launch"):
        if time.time() - launch.stat().st_mtime > KEEP_SECONDS:
            yield launch.parent


def _delete_unused_builds(builds: list[Path]) -> None:
    from paw.system import processes

    scripts = files.data_folder().glob("repos/*/scripts/git-paw")
    users = [script.read_text(errors="replace") for script in scripts]
    users += processes.command_lines()
    for build in builds:
        if not any(f"/{build.name}/" in user for user in users):
            (build / "git-paw").unlink(missing_ok=True)  # first: without it, what is left counts for nothing
            shutil.rmtree(build)


def _delete_unused_archives(cache: Path) -> None:
    """Delete the copies of the MCP library that no remaining build names."""
    loaders = "".join(path.read_text() for path in cache.glob("*/lib/lazy_sdk.py"))
    for archive in cache.glob("mcp-*.zip"):
        if archive.name in loaders:
            continue
        with suppress(FileNotFoundError):
            unpacked = archive.with_suffix("")
            shutil.rmtree(unpacked.rename(archive.with_suffix(".unpacking")))
        archive.unlink()
