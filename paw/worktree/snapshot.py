"""A commit of what a worktree holds right now, made through a private index so that git there never notices."""

import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import INERT, OWN_IDENTITY, Git, git_dir
from paw.worktree import own_files

MAX_FILE_BYTES = 100 << 20
_PRIVATE = (*INERT, "-c", "core.splitIndex=false", "-c", "core.safecrlf=false")
# Submodules are judged by their commit alone, so git never runs under a config that an agent wrote.
_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignored=matching", "--ignore-submodules=dirty"),
)
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1, "!": 1}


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
        self.worktree, self._git, self._warm = worktree, Git(worktree, env), warm
        self._kept, self._draft, self._current = folder / "index", folder / "draft", False
        self._links: list[str] = []

    def take(self, hidden: bool = True) -> Snapshot:
        """`hidden` includes the edits that assume-unchanged or skip-worktree keeps out of a commit."""
        if not (self.worktree / ".git").exists():
            raise PawError(f"{self.worktree} is not a worktree")
        draft = self._git.with_env({"GIT_INDEX_FILE": str(self._draft)})
        self._follow(git_dir(self.worktree) / "index", draft, hidden)
        refreshing = self._git.with_env({"GIT_INDEX_FILE": str(self._kept), "GIT_OPTIONAL_LOCKS": "1"})
        status = refreshing.names(*_PRIVATE, *_STATUS)
        _copy(self._kept, self._draft)
        filled = [name for name in self._links if (path := self.worktree / name).is_dir() and os.listdir(path)]
        return _record(draft, self.worktree, status)._replace(submodules=filled)

    def _follow(self, index: Path, draft: Git, hidden: bool) -> None:
        found = index.stat() if index.exists() else None
        name = f"index-{found.st_ino}-{found.st_ctime_ns}-{found.st_size}" if found else "index"
        if found and self._current and name == self._kept.name:
            return
        self._current = False
        self._kept.unlink(missing_ok=True)
        if not (found and ((self._warm and _copy(self._warm / name, self._draft)) or _copy(index, self._draft))):
            draft(*_PRIVATE, "read-tree", "HEAD")
        self._links, flagged = _reveal(draft, self.worktree) if hidden else ([], True)
        # A skipped file may come or go at any time, and no other camera may take cleared flags for the real ones.
        self._kept = self._draft.replace(self._kept.with_name("index" if flagged else name))
        self._current = not flagged


def take(worktree: Path, env: dict[str, str] | None = None, warm: Path | None = None, hidden: bool = True) -> Snapshot:
    """`env` can send the new objects elsewhere, through GIT_OBJECT_DIRECTORY."""
    with tempfile.TemporaryDirectory(prefix="paw-index-") as folder:
        return Camera(worktree, Path(folder), env, warm).take(hidden)


def of(project: Project, agent: Agent, env: dict[str, str] | None = None, hidden: bool = True) -> Snapshot:
    """An agent's worktree, starting from the index that the broker has refreshed."""
    return take(agent.worktree, env, camera_folder(broker_folder(project), agent.id), hidden)


def broker_folder(project: Project) -> Path:
    """The broker's throwaway objects and indexes. They lie among the agents' files, and go when those do."""
    return project.agent_folder(".radar")


def camera_folder(folder: Path, agent_id: str) -> Path:
    return folder / "indexes" / agent_id.replace("/", "_")


def merging(worktree: Path) -> list[str]:
    """The commits that an unfinished merge is bringing in."""
    try:
        return re.findall(r"\b[0-9a-f]{40,64}\b", (git_dir(worktree) / "MERGE_HEAD").read_text(errors="replace"))
    except FileNotFoundError:
        return []


def commit(git: Git, tree: str, parents: Sequence[str], message: str = "Snapshot") -> str:
    arguments = [word for parent in dict.fromkeys(parents) for word in ("-p", parent)]
    return git.with_env(OWN_IDENTITY)("commit-tree", "--no-gpg-sign", *arguments, tree, input=message)


def _copy(index: Path, target: Path) -> bool:
    """With the time of the very file that was read, as git trusts an entry only if it is older than the index."""
    try:
        with open(index, "rb") as source:
            target.write_bytes(source.read())
            os.utime(target, ns=(os.fstat(source.fileno()).st_mtime_ns,) * 2)
    except FileNotFoundError:
        return False
    return True


def _reveal(git: Git, worktree: Path) -> tuple[list[str], bool]:
    """Clear the flags that make git overlook edits. Returns the submodules, and whether there were flags."""
    listing = "\0" + git(*_PRIVATE, "ls-files", "-z", "-v", "--stage")
    flagged = re.findall(r"\0([a-zS]) [^\t]*\t([^\0]*)", listing)
    assumed = [path for tag, path in flagged if tag.islower()]
    skipped = [path for tag, path in flagged if tag in "Ss" and os.path.lexists(worktree / path)]
    skipped = [path for path in skipped if not own_files.is_reserved(path)]  # ours stand in for tracked files there
    for flag, paths in (("--no-assume-unchanged", assumed), ("--no-skip-worktree", skipped)):
        if paths:
            git(*_PRIVATE, "update-index", flag, "-z", "--stdin", input="\0".join(paths) + "\0")
    links = re.findall(r"\0. 160000 [^\t]*\t([^\0]*)", listing)
    return links, bool(flagged)


def _record(git: Git, worktree: Path, status: list[str]) -> Snapshot:
    facts, changed, ignored, unheld = {}, list[str](), list[str](), list[str]()
    any_staged, gone, present, folders = False, list[str](), list[str](), list[str]()
    for entry in status:
        if entry[0] == "#":
            key, _, value = entry[2:].partition(" ")
            facts[key] = value
            continue
        path = entry.split(" ", _FIELDS_BEFORE_PATH[entry[0]])[-1]
        any_staged |= entry[0] == "1" and entry[2] != "."
        if entry[0] == "!":
            (folders if path.endswith("/") else ignored).append(path)
        elif path.endswith("/") or size(worktree / path) > MAX_FILE_BYTES:
            unheld.append(path.rstrip("/"))
        else:
            changed.append(path)
            unstaged = entry[3] if entry[0] == "1" else "M"
            if unstaged != ".":
                (gone if unstaged == "D" else present).append(path)
    head, branch = facts["branch.oid"], facts["branch.head"]
    unborn = head == "(initial)"
    staged = git.ask(*_PRIVATE, "write-tree") if any_staged else None  # there is none during a conflict
    tree = f"{head}^{{tree}}"
    if changed or unborn:
        # Deletions first and by force: a file may have given way to a folder, or a folder to a symlink.
        for flags, paths in ((["--force-remove"], gone), (["--add", "--remove", "--replace"], present)):
            if paths:
                git(*_PRIVATE, "update-index", *flags, "-z", "--stdin", input="\0".join(paths) + "\0")
        tree = git(*_PRIVATE, "write-tree")
    on = None if branch == "(detached)" else branch
    seen = Snapshot(head, on, tree, staged, sorted(set(changed)), ignored, unheld, (), folders)
    if unborn:
        raise Unborn(worktree, seen)
    return seen


def size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0
