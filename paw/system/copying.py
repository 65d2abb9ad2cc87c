"""Copies files and folders, without using more disk where the file system can share blocks."""

import os
import shutil
import sys
from pathlib import Path

from paw.system.run import run

MACOS = sys.platform == "darwin"
TIMEOUT_SECONDS = 3600


def copy(source: Path, target: Path) -> None:
    """Copy with modes, times and links. The target must not exist."""
    if os.path.lexists(target):
        raise FileExistsError(f"{target} already exists")
    if not MACOS:
        run(["cp", "-Rp", "--reflink=auto", "--", source, target], timeout=TIMEOUT_SECONDS)
        return
    cloned = run(["cp", "-Rpc", "--", source, target], timeout=TIMEOUT_SECONDS, check=False)
    if cloned.code == 0:
        return
    # -c fails across volumes and on any but APFS. By then it has made the folders, which cp would now copy into.
    if target.is_dir() and not target.is_symlink():
        shutil.rmtree(target)
    run(["cp", "-Rp", "--", source, target], timeout=TIMEOUT_SECONDS)
