"""Clears the scratch worktree of the untracked files that a fresh clone, once set up, would not have."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from paw.system import patterns
from paw.system.git import INERT, Git
from paw.worktree import reusable


def untracked(repositories: Sequence[Path]) -> list[Path]:
    """List what git does not track, ignored or not. A folder with no tracked file stands for all in it."""
    found = []
    for repository in repositories:
        names = Git(repository).names(*INERT, "ls-files", "-z", "--others", "--directory")
        found += [repository / name for name in names]
    return found


def delete(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # some tools leave folders read-only
        path.chmod(0o700)
        for child in list(path.iterdir()):
            delete(child)
        path.rmdir()


class Sweeper:
    """`originals` is a folder with a copy of each file that the set-up made, other than dependencies and caches."""

    def __init__(self, worktree: Path, originals: Path, keep: Sequence[str]) -> None:
        self.worktree = worktree
        self.originals = originals
        self._has_patterns = bool(keep)
        self._matches = patterns.matcher(keep)

    def is_listed(self, path: Path) -> bool:
        """Say whether `[land] keep` names it."""
        return self._matches(str(path.relative_to(self.worktree)))

    def sweep(self, paths: Sequence[Path], is_reusable: Callable[[Path], bool]) -> None:
        """Delete these untracked paths, but for what is reusable, listed, or just as the set-up left it."""
        for path in paths:
            if is_reusable(path):
                _drop_finished_programs(path)
            else:
                self._sweep_one(path, is_reusable)

    def _sweep_one(self, path: Path, is_reusable: Callable[[Path], bool]) -> None:
        if self.is_listed(path):
            return
        original = self.originals / path.relative_to(self.worktree)
        if not _is_folder(path):
            if _signature(path) != _signature(original):
                path.unlink()
        elif _is_folder(original):
            self.sweep(list(path.iterdir()), is_reusable)
        elif self._has_patterns:
            path.chmod(0o755)
            for child in list(path.iterdir()):
                self._sweep_one(child, is_reusable)
            if not any(path.iterdir()):
                path.rmdir()
        else:
            delete(path)

    def save_originals(self, paths: Sequence[Path]) -> Iterator[Path]:
        """Copy what the set-up made. Yield each file that was copied, and each reusable path that was not."""
        for path in paths:
            original = self.originals / path.relative_to(self.worktree)
            original.parent.mkdir(parents=True, exist_ok=True)
            if reusable.holds_dependencies(path) or reusable.is_safe_cache(path):
                yield path
            elif _is_folder(path):
                original.mkdir(exist_ok=True)
                yield from self.save_originals(list(path.iterdir()))
            elif path.is_symlink() or path.is_file():
                shutil.copy2(path, original, follow_symlinks=False)
                yield path

    def restore_originals(self, folder: Path | None = None) -> None:
        """Put back what is missing of the set-up's files. What the commit tracks in their place stays."""
        for original in (folder or self.originals).glob("*"):
            path = self.worktree / original.relative_to(self.originals)
            if not _is_folder(original):
                if not os.path.lexists(path):
                    shutil.copy2(original, path, follow_symlinks=False)
                continue
            if not os.path.lexists(path):
                path.mkdir()
            if _is_folder(path):
                self.restore_originals(original)


def _drop_finished_programs(cache: Path) -> None:
    """Delete the programs in Cargo's target/debug and the like, which outlive their sources.

    Cargo links each there again, without compiling, if the commit still has it.
    """
    if cache.is_symlink() or not reusable.is_cargo_target(cache):
        return
    for marker in (*cache.glob("*/.fingerprint"), *cache.glob("*/*/.fingerprint")):
        if marker.resolve().is_relative_to(cache):
            for path in marker.parent.glob("[!.]*"):
                if path.is_file():
                    path.unlink()


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _signature(path: Path) -> object:
    if not os.path.lexists(path):
        return None
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(path)
    return status.st_mode, status.st_size, status.st_mtime_ns
