"""File events for a checkout, from the folders that git does not ignore.

A recursive watch would also spend a watch on every folder of node_modules, so folders are watched one by one.
Nothing here waits: one thread can serve many checkouts by calling `poll` on each every `POLL_SECONDS`.
"""

import itertools
import os
import sys
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.system import mounts
from paw.system.git import INERT, Git, git_dir

POLL_SECONDS = 0.1
SWEEP_SECONDS = 10.0
_CLOCK_SLACK = 0.05  # file times come from a coarser clock than ours
_MAX_VERDICTS = 10_000
_MODIFIED = 2  # watchfiles.Change.modified


class Unwatchable(PawError):
    """The system gives no events for these folders, usually because it has run out of watches."""


class Change(NamedTuple):
    paths: Collection[str] = ()  # relative to the checkout; a folder may stand for what has left it
    git: bool = False  # its HEAD or its index was written


class _Quiet(Exception):
    pass


class _Glance:
    """A stop event that ends a wait at once. It raises, because answering yes would discard pending events."""

    def __init__(self) -> None:
        self._asked = itertools.count()

    def is_set(self) -> bool:
        if next(self._asked) == 2:  # watchfiles hands a batch over on its second look
            raise _Quiet
        return False


class Events:
    """Raw events from some folders. watchfiles' own generator would need a waking thread for each of these."""

    def __init__(self, folders: Iterable[Path | str], recursive: bool = False) -> None:
        from watchfiles._rust_notify import RustNotify

        names = [str(folder) for folder in folders]
        if reason := mounts.why_silent(names):
            raise Unwatchable(reason)
        try:
            self._source = RustNotify(names, False, False, 0, recursive, False)
        except FileNotFoundError:
            raise
        except (OSError, RuntimeError, UnicodeError) as error:
            raise Unwatchable(str(error).partition(" about [")[0]) from error

    def take(self) -> set[tuple[int, str]] | None:
        """Those since the last call. None if it has broken down, as a name that is not UTF-8 makes it."""
        try:
            found = self._source.watch(0, 0, 0, _Glance())
        except _Quiet:
            return set()
        except RuntimeError:
            return None
        return None if isinstance(found, str) else found

    def close(self) -> None:
        self._source.close()


class Tree:
    """One checkout. Without watches it is swept every `SWEEP_SECONDS` instead, and `slow` says why."""

    def __init__(self, root: Path) -> None:
        self.root, self._prefix, self._own = root, f"{root}/", str(git_dir(root))
        self.slow: str | None = None
        self._git = Git(root)
        self._events: Events | None = None
        self._folders, self._forced = set[str](), set[str]()
        self._verdicts: dict[str, bool] = {}
        self._seen_at, self._stale = time.time(), False
        self._list_forced()
        self._arm()

    def poll(self) -> Change | None:
        """What has changed since the last call, if anything that git would notice has."""
        now = time.time()
        if self.slow and 0 <= now - self._seen_at < SWEEP_SECONDS:
            return None
        since, self._seen_at = self._seen_at - _CLOCK_SLACK, now
        events = self._events.take() if self._events else None
        if events is not None and not events and not self._stale:
            return None
        if not (self.root / ".git").exists():
            return None
        paths = self._touched(since) if events is None else {path for _, path in events}
        git = bool(paths & {f"{self._own}/HEAD", f"{self._own}/index"})
        names, forced = self._names(paths), self._forced
        rules = any(os.path.basename(name) == ".gitignore" for name in names)
        if git or rules:
            self._list_forced()
        names = self._unignored(names)
        moved = names & self._names(path for kind, path in events or () if kind != _MODIFIED)
        reshaped = any(name in self._folders or self._is_folder(name) for name in moved)
        if events is None or self._stale or rules or reshaped or forced != self._forced:
            names |= self._unignored(self._arm())
        return Change(sorted(names), git) if names or git else None

    def close(self) -> None:
        if self._events:
            self._events.close()
        self._events = None

    def _arm(self) -> set[str]:
        """Watch the folders that there are now. Returns what may have changed unseen meanwhile."""
        old, known = self._events, self._folders
        self._folders, self._stale = self._walk(), False
        whole = sys.platform == "darwin"  # where one recursive watch costs the same as a plain one
        folders = [self.root] if whole else [self._prefix + name for name in self._folders]
        try:
            self._events, self.slow = Events([self._own, *folders], whole), None
        except FileNotFoundError:  # one went away since the walk
            self._folders, self._stale = known, True
            return set()
        except Unwatchable as error:
            self._events, self.slow = None, str(error)
        missed = set[str]()
        if old:
            missed = {path for _, path in old.take() or ()}
            old.close()
        missed |= {entry.path for name in self._folders - known for entry in self._entries(name) if known}
        names = self._names(missed)
        fresh = self._subfolders(self._folders - known) | {name for name in names if self._is_folder(name)}
        self._stale = bool(self._unignored(fresh - self._folders))
        return names

    def _walk(self) -> set[str]:
        found, level = set[str](), {""}
        while level:
            found |= level
            level = self._unignored(self._subfolders(level))
        return found

    def _subfolders(self, folders: Iterable[str]) -> set[str]:
        entries = (entry for name in folders for entry in self._entries(name))
        found = (entry.path.removeprefix(self._prefix) for entry in entries if entry.is_dir(follow_symlinks=False))
        return set(filter(self._is_folder, found))

    def _is_folder(self, name: str) -> bool:
        """One of this checkout's own: no link, no repository inside it, and not closed to us."""
        path = self._prefix + name
        real = os.path.isdir(path) and not os.path.islink(path) and os.access(path, os.R_OK)
        return real and os.path.basename(name) != ".git" and not os.path.lexists(f"{path}/.git")

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            return list(os.scandir(os.path.join(self._prefix, folder)))
        except OSError:
            return []

    def _touched(self, since: float) -> set[str]:
        """The sweep. A deletion shows as a change to its folder."""
        found = set()
        paths = (entry.path for name in (*self._folders, self._own) for entry in self._entries(name))
        for path in itertools.chain([f"{self._prefix}."], paths):
            with suppress(OSError):
                if os.lstat(path).st_ctime >= since:
                    found.add(path)
        return found

    def _names(self, paths: Iterable[str]) -> set[str]:
        names = {path.removeprefix(self._prefix) for path in paths if path.startswith(self._prefix)}
        return {name for name in names - {"", ".git"} if os.path.dirname(name) in self._folders}

    def _list_forced(self) -> None:
        """Files that are tracked although a pattern ignores them, and the folders that lead to them."""
        listing = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        names = self._git.names(*INERT, *listing)
        self._forced = {str(path) for name in names for path in (name, *Path(name).parents)}
        self._verdicts = {}

    def _unignored(self, names: set[str]) -> set[str]:
        if len(self._verdicts) > _MAX_VERDICTS:
            self._verdicts = {}
        # A pattern may hold for folders alone, so a verdict lasts only while the name is the same kind of thing.
        keys = {name: name + "/" * os.path.isdir(self._prefix + name) for name in names - self._forced}
        if unknown := [name for name, key in keys.items() if key not in self._verdicts]:
            asked = "".join(f"./{name}\0" for name in unknown)  # a leading colon would be pathspec magic
            ignored = set(self._git.run("check-ignore", "--no-index", "-z", "--stdin", input=asked).out.split("\0"))
            self._verdicts |= {keys[name]: f"./{name}" in ignored for name in unknown}
        return {name for name in names if name not in keys or not self._verdicts[keys[name]]}
