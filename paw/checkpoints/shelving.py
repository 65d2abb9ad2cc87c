"""Takes a worktree away without deleting any of it: a checkpoint, and then one move of the whole beside that."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paw.checkpoints import checkpoints, git_state, proof, saved
from paw.checkpoints.checkpoints import Checkpoint
from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import disk
from paw.system.git import INERT, Git, git_dir
from paw.worktree import caches, snapshot, worktrees
from paw.worktree.snapshot import Snapshot

REASONS = ("remove", "purge")


class Kept(NamedTuple):
    """The work of a removed worktree that no commit holds."""

    names: Sequence[str] = ()  # paths in the worktree
    git_state: Sequence[str] = ()  # in words
    bytes: int = 0
    folder: str = ""  # where the paths are now


def look(project: Project, agent: Agent) -> Snapshot | None:
    """Take a snapshot, if git can read the worktree. One that it cannot is still saved, by moving it."""
    if not worktrees.checked_out(project, agent.worktree):
        return None
    try:
        return snapshot.of(project, agent)
    except snapshot.Unborn as unborn:
        stand_in = project.git.tip(agent.branch) or project.git.commit_of(agent.start)
        return unborn.seen._replace(head=stand_in) if stand_in else None
    except PawError:
        return None


def checkpoint(project: Project, agent: Agent, reason: str, seen: Snapshot | None) -> Checkpoint | None:
    """Store the checkpoint that `move_aside` needs. Return None if the repository has nothing of the agent."""
    admin = worktrees.registration(project, agent.worktree)
    if not admin and not project.git.tip(agent.branch):
        return None
    made = checkpoints.draft(project, agent, reason, seen)
    if not made:
        raise PawError(f"the branch {agent.branch} and the commit that it started from are both gone")
    keep: list[str] = []
    if admin:
        made, keep = checkpoints.with_git_state(project, made, admin, leaving=True)
    if seen:
        busy = busy_submodules(project, agent, seen)
        made = made._replace(spare=[name for name in seen.submodules if name not in busy])
    return checkpoints.write(project, made, keep)


def move_aside(project: Project, agent: Agent, made: Checkpoint) -> None:
    """Move the worktree, and git's folder for it, beside the checkpoint. It may be repeated after a crash."""
    if not (admin := worktrees.registration(project, agent.worktree)):
        return
    place = saved.receive(project, made, "worktree")
    if worktrees.admin_folder(project, agent.worktree):
        if (place / "files").exists():  # a copy across disks, after which the original was not deleted
            worktrees.throw_away(project, place / "files")
        disk.move(agent.worktree, place / "files")
    with worktrees.registering:
        disk.move(admin, place / "git")


def busy_submodules(project: Project, agent: Agent, seen: Snapshot) -> list[str]:
    """List the submodules that have work of their own. git is never run in one that a sandboxed agent wrote."""
    if project.config.sandbox.enabled:
        return list(seen.submodules)
    return [name for name in seen.submodules if _has_work(agent.worktree / name)]


def suspects(seen: Snapshot, made: Checkpoint) -> list[str]:
    """List the paths that may hold an only copy, going by `git status` alone."""
    ignored = [name.rstrip("/") for name in (*seen.ignored, *seen.ignored_folders)]
    return [*seen.unheld, *(name for name in seen.submodules if name not in made.spare), *ignored]


def kept(project: Project, made: Checkpoint, suspected: Sequence[str]) -> Kept:
    """Say what lies beside a checkpoint. Until that is thinned, this is an estimate from the `suspected` paths.

    The caller holds the lock on the agent's saved files.
    """
    root = saved.folder(project, made) / "files"
    if not root.parent.exists():
        return Kept()
    sizes = {}
    if saved.is_unsorted(project, made):
        for name in suspected:
            if not _is_replaceable(project, root, name):
                sizes[name] = disk.size([root / name])
        sizes = {name: size for name, size in sizes.items() if not _has_size(project.root / name, size)}
    else:
        for name in checkpoints.manifest_of(project, checkpoints.fresh(project, made)).unique:
            if name not in made.spare:
                sizes[name] = disk.size([root / name])
    total = sum(sizes.values())
    if made.git_state:
        total += disk.size([root.with_name("git")])
    names = [f"{name}/" if disk.is_folder(root / name) else name for name in sorted(sizes)]
    return Kept(names, made.git_state, total, str(root))


def _is_replaceable(project: Project, root: Path, name: str) -> bool:
    """Say whether a path is a cache, or holds nothing but git-paw's own files."""
    path = root / name
    if proof.is_ours(root, name, project.root):
        return True
    if not disk.is_folder(path):
        return False
    if name.startswith(".git-paw"):
        return all(_is_replaceable(project, root, f"{name}/{child}") for child in os.listdir(path))
    return caches.is_cache(path)


def _has_size(path: Path, size: int) -> bool:
    """Say whether a file or folder holds exactly so many bytes, as the original of a copy does."""
    if not os.path.lexists(path):
        return False
    for _, length in disk.walk(path):
        size -= length
        if size < 0:
            return False
    return size == 0


def _has_work(submodule: Path) -> bool:
    """Say whether it has edits, local files, or commits that no remote has, here or further down."""
    if not (submodule / ".git").exists():
        return True
    git = Git(submodule)
    try:
        if git_state.has_own_commits(git_dir(submodule)) or git_state.operation(git_dir(submodule)):
            return True
        if git(*INERT, "status", "--porcelain", "--untracked-files=normal", "--ignored=matching"):
            return True
        entries = git.names(*INERT, "ls-files", "-z", "-v", "--stage")
    except (PawError, OSError):
        return True
    if any(not entry.startswith("H ") for entry in entries):  # a flag may hide an edit
        return True
    below = [submodule / entry.partition("\t")[2] for entry in entries if entry.startswith(f"H {proof.GITLINK} ")]
    return any(_has_work(path) for path in below if path.is_dir() and os.listdir(path))
