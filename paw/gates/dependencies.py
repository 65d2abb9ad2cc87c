"""Notices when a gate edits a dependency folder that stays between runs, which a fresh install would not have."""

import hashlib
import os
from pathlib import Path

from paw.gates import stamps
from paw.worktree import installed_copies

# Their tools rebuild these from the sources each time they run, so a change is no news.
_WORKING_FOLDERS = (".tox", ".nox", ".dart_tool", ".egg-info", "install-state.gz")
# Where tools keep caches inside a dependency folder.
_CACHES = {"__pycache__", ".cache", ".tmp", ".vite", ".vite-temp", ".vitest"}


def stamp(folder: Path) -> str:
    """Digest the names, sizes and times of what is installed in a folder, less caches and installers' notes."""
    if folder.name.endswith(_WORKING_FOLDERS):
        return ""
    if not folder.is_dir():
        return stamps.of_path(folder)

    notes = f"{folder}/."  # such as .package-lock.json
    lines = []
    for entry in installed_copies.files_under(str(folder), _CACHES):
        path = entry.path
        if path.startswith(notes) and "/" not in path[len(notes) :]:
            continue
        if entry.is_symlink():
            facts = os.readlink(path)
        elif "/.bin/" in path or path.endswith("/.pnpm/lock.yaml"):  # each `pnpm install` writes these again
            facts = stamps.of_path(Path(path))
        else:
            status = entry.stat()
            facts = f"{status.st_mode} {status.st_size} {status.st_mtime_ns}"
        lines.append(f"{path} {facts}")
    if not lines:
        return ""
    lines.sort()
    return hashlib.blake2b(os.fsencode("\0".join(lines)), digest_size=12).hexdigest()
