"""Keeps the dependency folders that stay between gate runs the same as a fresh install would make them.

Two things spoil one. A gate may edit it. Or it came from the main checkout, and holds a copy of the code there.
"""

import filecmp
import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from paw.gates import leftovers, stamps
from paw.worktree import pythons, reusable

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
    for entry in _files_under(str(folder)):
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
    lines.sort()
    return hashlib.blake2b(os.fsencode("\0".join(lines)), digest_size=12).hexdigest()


def uninstall_foreign_copies(virtualenv: Path, checkouts: Sequence[Path], worktree: Path) -> list[str]:
    """Remove the packages that were installed as copies of another checkout's code, and return their names."""
    removed = []
    for site in virtualenv.glob("lib/*/site-packages"):
        if not site.resolve().is_relative_to(virtualenv):
            continue
        for dist_info, source in list(pythons.local_installs(site)):
            is_foreign = any(source.is_relative_to(checkout) for checkout in checkouts)
            if is_foreign and not source.is_relative_to(worktree):
                _uninstall(dist_info, virtualenv)
                removed.append(dist_info.name.partition("-")[0])
    return removed


def update_package_copies(node_modules: Path, worktree: Path, main_checkout: Path, *, was_copied: bool) -> None:
    """Make each copy of one of the project's packages hold the commit's code, if it holds the main checkout's."""
    for copy, source in reusable.copied_packages(node_modules):
        if not source.is_relative_to(worktree) or not copy.resolve().is_relative_to(node_modules):
            continue
        theirs = main_checkout / source.relative_to(worktree)
        in_copy = _package_files(copy)
        in_commit = _package_files(source)
        in_main = _package_files(theirs)
        deleted = (in_copy & in_main) - in_commit
        edited = set()
        for name in in_copy & in_commit - {"package.json"}:  # some installers rewrite that one
            if not filecmp.cmp(copy / name, source / name, shallow=False):
                edited.add(name)
        added = set()
        if was_copied or deleted or edited:
            added = in_commit - in_main - in_copy

        for name in deleted | edited:
            (copy / name).unlink()  # it may be a hard link to the main checkout's file
        for name in edited | added:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / name, copy / name)


def _uninstall(dist_info: Path, virtualenv: Path) -> None:
    """Delete a package's files, and the folders that this empties, which Python could still import."""
    for file in pythons.installed_files(dist_info):
        folder = file.parent.resolve()
        if not folder.is_relative_to(virtualenv):
            continue
        file.unlink(missing_ok=True)
        leftovers.delete(folder / "__pycache__")
        while folder != dist_info.parent and folder.is_dir() and not os.listdir(folder):
            folder.rmdir()
            folder = folder.parent
    leftovers.delete(dist_info)


def _package_files(package: Path) -> set[str]:
    """Name a package's own plain files, relative to it."""
    names = set()
    for entry in _files_under(str(package), skipped={"node_modules", ".git"}):
        if entry.is_file(follow_symlinks=False):
            names.add(os.path.relpath(entry.path, package))
    return names


def _files_under(top: str, skipped: set[str] = _CACHES) -> Iterator[os.DirEntry[str]]:
    """List all but the folders. This takes strings, since making a Path for each of 30,000 files is slow."""
    waiting = [top]
    while waiting:
        try:
            entries = list(os.scandir(waiting.pop()))
        except (PermissionError, FileNotFoundError, NotADirectoryError):
            continue
        for entry in entries:
            if entry.name in skipped:
                continue
            if entry.is_dir(follow_symlinks=False):
                waiting.append(entry.path)
            else:
                yield entry
