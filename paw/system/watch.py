"""File events for a checkout, from the folders that git does not ignore.

A recursive watch would also spend a watch on every folder of node_modules, so folders are watched one by one.
Nothing here waits: one thread can serve many checkouts by calling `poll` on each every `POLL_SECONDS`.
"""

import itertools
import os
import sys
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.system import mounts
from paw.system.git import INERT, Git, git_dir

POLL_SECONDS = 0.1
SWEEP_SECONDS = 10.0
_CLOCK_SLACK = 0.05  # file times come from a coarser clock than ours
_MAX_REMEMBERED = 10_000
_MODIFIED = 2  # watchfiles.Change.modified


class Unwatchable(PawError):
    """The system gives no events for these folders, usually because it has run out of watches."""


class Change(NamedTuple):
    paths: Collection[str] = ()  # relative to the checkout; a folder may stand for what has left it
    git: bool = False  # its HEAD or its index was written


class _NoEvents(Exception):
    """Nothing has happened since the last look."""


class _StopAtOnce:
    """A stop event that ends a wait at once. It raises, because answering yes would discard pending events."""

    def __init__(self) -> None:
        self._asked = itertools.count()

    def is_set(self) -> bool:
        if next(self._asked) == 2:  # watchfiles hands a batch over on its second look
            raise _NoEvents
        return False


class Events:
    """Raw events from some folders. watchfiles' own generator would need a waking thread for each of these."""

    def __init__(self, folders: Iterable[Path | str], recursive: bool = False) -> None:
        from watchfiles._rust_notify import RustNotify

        names = [str(folder) for folder in folders]
        reason = mounts.why_silent(names)
        if reason:
            raise Unwatchable(reason)
        try:
            self._source = RustNotify(names, False, False, 0, recursive, False)
        except FileNotFoundError:
            raise
        except (OSError, RuntimeError, UnicodeError) as error:
            raise Unwatchable(str(error).partition(" about [")[0]) from error

    def take(self) -> set[tuple[int, str]] | None:
        """Return the events since the last call, or None if it has broken down, as on a name that is not UTF-8."""
        try:
            found = self._source.watch(0, 0, 0, _StopAtOnce())
        except _NoEvents:
            return set()
        except RuntimeError:
            return None
        if isinstance(found, str):
            return None
        return found

    def close(self) -> None:
        self._source.close()


class Tree:
    """One checkout. Without watches it is swept every `SWEEP_SECONDS` instead, and `slow` says why."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.slow: str | None = None
        self._prefix = f"{root}/"
        self._git_dir = str(git_dir(root))
        self._git = Git(root)
        self._events: Events | None = None
        self._folders: set[str] = set()  # that are watched, relative to the root
        self._forced: set[str] = set()
        self._ignored: dict[str, bool] = {}  # what git has answered so far
        self._seen_at = time.time()
        self._must_renew = False  # the folders changed while the watches were being set
        self._list_forced()
        self._renew_watches()

    def poll(self) -> Change | None:
        """Return what has changed since the last call, if anything that git would notice has."""
        now = time.time()
        if self.slow and 0 <= now - self._seen_at < SWEEP_SECONDS:
            return None
        since = self._seen_at - _CLOCK_SLACK
        self._seen_at = now
        events = self._events.take() if self._events else None
        if events == set() and not self._must_renew:
            return None
        if not (self.root / ".git").exists():
            return None

        paths = self._sweep(since) if events is None else {path for _, path in events}
        names = self._relative_names(paths)
        git_changed = f"{self._git_dir}/HEAD" in paths or f"{self._git_dir}/index" in paths
        rules_changed = any(os.path.basename(name) == ".gitignore" for name in names)
        forced_before = self._forced
        if git_changed or rules_changed:
            self._list_forced()
        names = self._unignored(names)

        ignores_changed = rules_changed or forced_before != self._forced
        if events is None or self._must_renew or ignores_changed or self._folders_changed(events, names):
            names |= self._unignored(self._renew_watches())
        if not names and not git_changed:
            return None
        return Change(sorted(names), git_changed)

    def _folders_changed(self, events: set[tuple[int, str]], names: set[str]) -> bool:
        """Say whether one of these names is a folder that has come or gone."""
        came_or_went = self._relative_names(path for kind, path in events if kind != _MODIFIED)
        return any(name in self._folders or self._is_folder(name) for name in names & came_or_went)

    def close(self) -> None:
        if self._events:
            self._events.close()
        self._events = None

    def _renew_watches(self) -> set[str]:
        """Watch the folders that there are now, and return what may have changed unseen meanwhile."""
        old_events = self._events
        old_folders = self._folders
        self._folders = self._walk()
        try:
            self._events = self._watch()
            self.slow = None
        except FileNotFoundError:  # one went away since the walk
            self._folders = old_folders
            self._must_renew = True
            return set()
        except Unwatchable as error:
            self._events = None
            self.slow = str(error)

        missed: set[str] = set()
        if old_events:
            missed = {path for _, path in old_events.take() or ()}
            old_events.close()
        new_folders = self._folders - old_folders
        if old_folders:  # at the first call, nothing counts as a change
            missed.update(entry.path for entry in self._entries(new_folders))
        names = self._relative_names(missed)

        # A folder that was made after the walk has no watch yet.
        present = self._subfolders(new_folders) | set(filter(self._is_folder, names))
        self._must_renew = bool(self._unignored(present - self._folders))
        return names

    def _watch(self) -> Events:
        if sys.platform == "darwin":  # where one recursive watch costs the same as a plain one
            return Events([self._git_dir, self.root], recursive=True)
        folders = [self._prefix + name for name in self._folders]
        return Events([self._git_dir, *folders])

    def _walk(self) -> set[str]:
        """Find the folders that git does not ignore, asking it once for each level."""
        found: set[str] = set()
        level = {""}
        while level:
            found |= level
            level = self._unignored(self._subfolders(level))
        return found

    def _subfolders(self, folders: Iterable[str]) -> set[str]:
        found = set()
        for entry in self._entries(folders):
            if entry.is_dir(follow_symlinks=False):
                found.add(sys.intern(entry.path.removeprefix(self._prefix)))  # every worktree has the same names
        return set(filter(self._is_folder, found))

    def _is_folder(self, name: str) -> bool:
        """Say whether this is a folder of the checkout's own: no link, no repository inside it, and open to us."""
        path = self._prefix + name
        if not os.path.isdir(path) or os.path.islink(path):
            return False
        if os.path.basename(name) == ".git" or os.path.lexists(f"{path}/.git"):
            return False
        return os.access(path, os.R_OK)

    def _entries(self, folders: Iterable[str]) -> Iterator[os.DirEntry[str]]:
        """Yield what these folders hold, passing over any that cannot be read."""
        for folder in folders:
            try:
                entries = list(os.scandir(os.path.join(self._prefix, folder)))
            except OSError:
                continue
            yield from entries

    def _sweep(self, since: float) -> set[str]:
        """Find the paths that changed since a time, without events. A deletion shows as a change to its folder."""
        paths = [entry.path for entry in self._entries([*self._folders, self._git_dir])]
        paths.append(f"{self._prefix}.")
        found = set()
        for path in paths:
            with suppress(OSError):
                if os.lstat(path).st_ctime >= since:
                    found.add(path)
        return found

    def _relative_names(self, paths: Iterable[str]) -> set[str]:
        """Return, relative to the root, those of the paths that lie directly in a watched folder."""
        names = set()
        for path in paths:
            if not path.startswith(self._prefix):
                continue
            name = path.removeprefix(self._prefix)
            if name not in ("", ".git") and os.path.dirname(name) in self._folders:
                names.add(name)
        return names

    def _list_forced(self) -> None:
        """Note the files that are tracked although a pattern ignores them, and the folders that lead to them."""
        names = self._git.names(*INERT, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        self._forced = set(names)
        for name in names:
            self._forced.update(map(str, Path(name).parents))
        self._ignored = {}

    def _unignored(self, names: set[str]) -> set[str]:
        """Drop the names that git ignores."""
        if len(self._ignored) > _MAX_REMEMBERED:
            self._ignored = {}
        # A pattern may hold for folders alone, so an answer lasts only while the name is the same kind of thing.
        keys = {}
        for name in names - self._forced:
            keys[name] = sys.intern(f"{name}/") if os.path.isdir(self._prefix + name) else name
        unknown = [name for name, key in keys.items() if key not in self._ignored]
        if unknown:
            asked = "".join(f"./{name}\0" for name in unknown)  # a leading colon would be pathspec magic
            result = self._git.run("check-ignore", "--no-index", "-z", "--stdin", input=asked)
            answered = set(result.out.split("\0"))
            for name in unknown:
                self._ignored[keys[name]] = f"./{name}" in answered
        return names - {name for name, key in keys.items() if self._ignored[key]}
