"""Records what a worktree holds right now, through a private index so that git there never notices."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.link.records import Shot
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import INERT, Git, git_dir
from paw.worktree import own_files

MAX_FILE_BYTES = 100 << 20
_PRIVATE = (*INERT, "-c", "core.splitIndex=false", "-c", "core.safecrlf=false")
# Submodules are judged by their commit alone, so git never runs under a config that an agent wrote.
_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignored=matching", "--ignore-submodules=dirty"),
)
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1, "!": 1}
# In what `git ls-files -z -v --stage` prints.
_FLAGGED_ENTRY = re.compile(r"\0([a-zS]) [^\t]*\t([^\0]*)")
_SUBMODULE_ENTRY = re.compile(r"\0. 160000 [^\t]*\t([^\0]*)")


class Snapshot(NamedTuple):
    head: str
    branch: str | None  # what is checked out, which need not be the agent's branch
    tree: str  # a name for the content: a tree id, or HEAD's tree where nothing has changed
    staged: str | None  # the index's tree, where that differs from HEAD
    changed: Sequence[str]  # against HEAD, untracked files included
    ignored: Sequence[str]  # ignored files that are not inside an ignored folder
    unheld: Sequence[str]  # what a commit cannot hold: nested repositories and huge files
    submodules: Sequence[str]  # those that have something in them
    ignored_folders: Sequence[str] = ()


def from_shot(shot: Shot) -> Snapshot:
    """Describe a remote worktree by the snapshot that its host has sent."""
    tree = f"{shot.commit}^{{tree}}"
    return Snapshot(shot.head, shot.branch, tree, None, shot.changed, ignored=(), unheld=(), submodules=())


class Unborn(PawError):
    """The worktree is on a branch that has no commit yet. `seen` has all but a `head`."""

    def __init__(self, worktree: Path, seen: Snapshot) -> None:
        super().__init__(f"the branch that {worktree} is on has no commit")
        self.seen = seen


class Camera:
    """Takes one worktree's snapshots, keeping its private index in `folder` between them.

    git reads again every file that is no older than the index, which after a checkout may be all of them.
    The kept copy is refreshed as git would refresh the real one, so that happens once.
    """

    def __init__(
        self, worktree: Path, folder: Path, env: dict[str, str] | None = None, warm: Path | None = None
    ) -> None:
        """`warm` is another camera's folder, whose copy is used if it is of the same index."""
        self.worktree = worktree
        self._git = Git(worktree, env)
        self._warm = warm
        self._kept = folder / "index"
        self._draft = folder / "draft"
        self._kept_is_current = False
        self._submodules: list[str] = []

    def take(self, hidden: bool = True) -> Snapshot:
        """Take a snapshot. `hidden` includes the edits that assume-unchanged or skip-worktree keeps out of a commit."""
        if not (self.worktree / ".git").exists():
            raise PawError(f"{self.worktree} is not a worktree")
        draft = self._git.with_env({"GIT_INDEX_FILE": str(self._draft)})
        self._follow_index(draft, hidden)

        refreshing = self._git.with_env({"GIT_INDEX_FILE": str(self._kept), "GIT_OPTIONAL_LOCKS": "1"})
        entries = refreshing.names(*_PRIVATE, *_STATUS)
        _copy(self._kept, self._draft)
        seen = _record(draft, self.worktree, _Status(self.worktree, entries))
        return seen._replace(submodules=self._filled_submodules())

    def _follow_index(self, draft: Git, hidden: bool) -> None:
        """Make the kept index a copy of the worktree's own, unless it is one already."""
        index = git_dir(self.worktree) / "index"
        name = _versioned_name(index)
        if self._kept_is_current and name == self._kept.name:
            return
        self._kept_is_current = False
        self._kept.unlink(missing_ok=True)
        if not name or not self._copy_to_draft(index, name):
            draft(*_PRIVATE, "read-tree", "HEAD")

        self._submodules = []
        may_have_flags = True
        if hidden:
            self._submodules, may_have_flags = _reveal(draft, self.worktree)
        # A skipped file may come or go at any time, and no other camera may take cleared flags for the real ones.
        if may_have_flags or not name:
            name = "index"
        self._kept = self._draft.replace(self._kept.with_name(name))
        self._kept_is_current = not may_have_flags

    def _copy_to_draft(self, index: Path, name: str) -> bool:
        if self._warm and _copy(self._warm / name, self._draft):
            return True
        return _copy(index, self._draft)

    def _filled_submodules(self) -> list[str]:
        filled = []
        for name in self._submodules:
            path = self.worktree / name
            if path.is_dir() and os.listdir(path):
                filled.append(name)
        return filled


def take(worktree: Path, env: dict[str, str] | None = None, warm: Path | None = None, hidden: bool = True) -> Snapshot:
    """Take one snapshot. `env` can send the new objects elsewhere, through GIT_OBJECT_DIRECTORY."""
    with tempfile.TemporaryDirectory(prefix="paw-index-") as folder:
        return Camera(worktree, Path(folder), env, warm).take(hidden)


def of(project: Project, agent: Agent, env: dict[str, str] | None = None, hidden: bool = True) -> Snapshot:
    """Take a snapshot of an agent's worktree, starting from the index that the broker has refreshed."""
    return take(agent.worktree, env, camera_folder(broker_folder(project), agent.id), hidden)


def broker_folder(project: Project) -> Path:
    """Return the folder of the broker's throwaway objects and indexes, which goes when the agents' files do."""
    return project.agent_folder(".radar")


def camera_folder(folder: Path, agent_id: str) -> Path:
    return folder / "indexes" / agent_id.replace("/", "_")


def merging(worktree: Path) -> list[str]:
    """List the commits that an unfinished merge is bringing in."""
    try:
        return re.findall(r"\b[0-9a-f]{40,64}\b", (git_dir(worktree) / "MERGE_HEAD").read_text(errors="replace"))
    except FileNotFoundError:
        return []


def _copy(index: Path, target: Path) -> bool:
    """Copy an index, if it exists, with its time: git trusts an entry only if it is older than the index."""
    try:
        with open(index, "rb") as source:
            target.write_bytes(source.read())
            written_at = os.fstat(source.fileno()).st_mtime_ns
            os.utime(target, ns=(written_at, written_at))
    except FileNotFoundError:
        return False
    return True


def _versioned_name(index: Path) -> str | None:
    """Return a file name that stands for the index as it is now, or None if there is no index."""
    try:
        status = index.stat()
    except FileNotFoundError:
        return None
    return f"index-{status.st_ino}-{status.st_ctime_ns}-{status.st_size}"


def _reveal(git: Git, worktree: Path) -> tuple[list[str], bool]:
    """Clear the flags that make git overlook edits. Return the submodules, and whether there were flags."""
    listing = "\0" + git(*_PRIVATE, "ls-files", "-z", "-v", "--stage")
    flagged = _FLAGGED_ENTRY.findall(listing)
    assumed = []
    skipped = []
    for tag, path in flagged:
        if tag.islower():
            assumed.append(path)
        # Our own files stand in for the tracked ones at the reserved paths.
        if tag in "Ss" and os.path.lexists(worktree / path) and not own_files.is_reserved(path):
            skipped.append(path)
    _update_index(git, assumed, "--no-assume-unchanged")
    _update_index(git, skipped, "--no-skip-worktree")
    return _SUBMODULE_ENTRY.findall(listing), bool(flagged)


def _update_index(git: Git, paths: Sequence[str], *options: str) -> None:
    if paths:
        listing = "\0".join(paths) + "\0"
        git(*_PRIVATE, "update-index", *options, "-z", "--stdin", input=listing)


class _Status:
    """The entries of `git status --porcelain=v2`, sorted by what a snapshot does with them."""

    def __init__(self, worktree: Path, entries: Sequence[str]) -> None:
        self.headers: dict[str, str] = {}
        self.has_staged = False
        self.changed: list[str] = []
        self.deleted: list[str] = []  # and not staged
        self.edited: list[str] = []  # or new, and not staged
        self.unheld: list[str] = []
        self.ignored_files: list[str] = []
        self.ignored_folders: list[str] = []
        for entry in entries:
            self._add(worktree, entry)

    def _add(self, worktree: Path, entry: str) -> None:
        kind = entry[0]
        if kind == "#":
            key, _, value = entry[2:].partition(" ")
            self.headers[key] = value
            return

        path = entry.split(" ", _FIELDS_BEFORE_PATH[kind])[-1]
        is_folder = path.endswith("/")
        if kind == "!":
            ignored = self.ignored_folders if is_folder else self.ignored_files
            ignored.append(path)
            return

        unstaged = "M"  # as an untracked or conflicted file counts
        if kind == "1":
            self.has_staged |= entry[2] != "."
            unstaged = entry[3]
        if is_folder or size(worktree / path) > MAX_FILE_BYTES:
            self.unheld.append(path.rstrip("/"))
            return

        self.changed.append(path)
        if unstaged == "D":
            self.deleted.append(path)
        elif unstaged != ".":
            self.edited.append(path)


def _record(git: Git, worktree: Path, status: _Status) -> Snapshot:
    """Write the trees of the index and of the files, through the draft index that `git` uses."""
    head = status.headers["branch.oid"]
    branch = status.headers["branch.head"]
    is_unborn = head == "(initial)"
    staged = None
    if status.has_staged:
        staged = git.ask(*_PRIVATE, "write-tree")  # there is none during a conflict

    tree = f"{head}^{{tree}}"
    if status.changed or is_unborn:
        # Deletions first and by force: a file may have given way to a folder, or a folder to a symlink.
        _update_index(git, status.deleted, "--force-remove")
        _update_index(git, status.edited, "--add", "--remove", "--replace")
        tree = git(*_PRIVATE, "write-tree")

    seen = Snapshot(
        head=head,
        branch=None if branch == "(detached)" else branch,
        tree=tree,
        staged=staged,
        changed=sorted(set(status.changed)),
        ignored=status.ignored_files,
        unheld=status.unheld,
        submodules=(),
        ignored_folders=status.ignored_folders,
    )
    if is_unborn:
        raise Unborn(worktree, seen)
    return seen


def size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0
