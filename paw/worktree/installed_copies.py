"""Takes another checkout's code out of a dependency folder that was copied from there."""

import filecmp
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from paw.system import disk
from paw.worktree import pythons, reusable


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
        disk.delete(folder / "__pycache__")
        while folder != dist_info.parent and folder.is_dir() and not os.listdir(folder):
            folder.rmdir()
            folder = folder.parent
    disk.delete(dist_info)


def _package_files(package: Path) -> set[str]:
    """Name a package's own plain files, relative to it."""
    names = set()
    for entry in files_under(str(package), skipped={"node_modules", ".git"}):
        if entry.is_file(follow_symlinks=False):
            names.add(os.path.relpath(entry.path, package))
    return names


def files_under(top: str, skipped: set[str]) -> Iterator[os.DirEntry[str]]:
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
