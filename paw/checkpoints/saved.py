"""The folder beside a checkpoint, for all that a commit cannot hold.

`files/` is laid out like the worktree, and `git/` like git's folder for it. Things are first moved here whole.
`thin` then deletes those that `proof` shows to be held elsewhere, and a folder that is left with nothing goes.
"""

import os
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal

from paw.checkpoints import checkpoints, git_state, proof
from paw.checkpoints.checkpoints import Checkpoint
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import disk, environment, files
from paw.system.git import INERT, Git
from paw.system.run import detach, own_command
from paw.worktree import own_files, worktrees
from paw.worktree.snapshot import Snapshot

SMALL_FILES = 3000
SMALL_BYTES = 32 << 20
FILE_FOLDERS = ("files", "aside", "ignored")  # the last two are those of format 1
_UNSORTED = "unsorted"  # a file that is there until `thin` has finished; it says what was moved
_SORTING = "sorting"  # what `files/` is called while the only copies are taken out of it


def home(project: Project) -> Path:
    """Return the place of all these folders. It is in git's own, so that moving a worktree there is one rename."""
    return project.common / "git-paw/saved"


def folder(project: Project, checkpoint: Checkpoint) -> Path:
    older = project.folder / "saved" / checkpoint.id
    return older if older.exists() else home(project) / checkpoint.id


def lock(project: Project, checkpoint: Checkpoint) -> AbstractContextManager[None]:
    """Keep others from thinning, restoring or deleting the folders of this checkpoint's agent."""
    return project.lock(f"checkpoints/{checkpoint.agent_id}.files", 3600)


def save_copies(
    project: Project, agent: Agent, reason: str, seen: Snapshot, touched: Collection[str] = ()
) -> Checkpoint:
    """Checkpoint a worktree that stays. Its changed files and these others are copied unless the commit holds them."""
    made = checkpoints.draft(project, agent, reason, seen)
    assert made
    admin = worktrees.admin_folder(project, agent.worktree)
    keep: list[str] = []
    is_agents = agent.id != checkpoints.CHECKOUT
    flagged = _flagged(agent) if is_agents and reason != checkpoints.TURN else []
    if admin and is_agents and (flagged or git_state.operation(admin)):
        made, keep = checkpoints.with_git_state(project, made, admin)
        git_state.copy(admin, _made_folder(project, made) / "git")
    names = {found for name in {*seen.changed, *touched} if (found := disk.occupant(agent.worktree, name))}
    if reason == checkpoints.TURN:
        names = {name for name in names if not disk.is_folder(agent.worktree / name)}
    manifest = proof.examine(project.git, made.tree, agent.worktree, names) if names else proof.Manifest()
    absent = [name for name in {*touched, *flagged} if not disk.occupant(agent.worktree, name)]
    manifest = manifest._replace(absent=sorted(absent))
    for name in manifest.unique:
        disk.copy(agent.worktree / name, _made_folder(project, made) / "files" / name)
    return checkpoints.write(project, made, keep, manifest if any(manifest) else None)


def _flagged(agent: Agent) -> list[str]:
    """List the files that git is told to overlook. Only the index knows that, and a merge may make git forget."""
    entries = Git(agent.worktree).names(*INERT, "ls-files", "-z", "-v")
    return [entry[2:] for entry in entries if entry[0] != "H" and not own_files.is_reserved(entry[2:])]


def receive(project: Project, checkpoint: Checkpoint, what: Literal["worktree", "paths"]) -> Path:
    """Return the checkpoint's folder, ready for things to be moved into its `files/` and `git/`."""
    place = _made_folder(project, checkpoint)
    files.write(place / _UNSORTED, what)
    return place


def is_unsorted(project: Project, checkpoint: Checkpoint) -> bool:
    place = folder(project, checkpoint)
    return (place / _UNSORTED).exists() or (place / _SORTING).exists()


def is_small(paths: Sequence[Path]) -> bool:
    """Say whether reading or copying all this is too quick to be noticed."""
    return disk.is_within(paths, SMALL_FILES, SMALL_BYTES)


def thin_in_background(project: Project) -> None:
    """Start `thin_all`, if any folder is waiting for it."""
    if any(home(project).glob(f"*/{_UNSORTED}")) or any(home(project).glob(f"*/{_SORTING}")):
        detach([*own_command(), "__thin"], cwd=project.root, env=environment.inherited())


def thin_all(project: Project) -> None:
    """Thin every folder that is waiting for it, such as one that a crash left."""
    leaving = {agent.id for agent in project.agents.all() if agent.phase == "removing"}
    for checkpoint in checkpoints.listed(project):
        if checkpoint.agent_id not in leaving and is_unsorted(project, checkpoint):
            with lock(project, checkpoint):
                thin(project, checkpoint)
    worktrees.empty_trash(project)


def thin(project: Project, checkpoint: Checkpoint) -> None:
    """Delete what is held elsewhere. It may be repeated after a crash. The caller holds the checkpoint's lock."""
    if not is_unsorted(project, checkpoint):
        return
    place = folder(project, checkpoint)
    moved = place / "files"
    sorting = place / _SORTING
    checkpoint = checkpoints.fresh(project, checkpoint)
    if not sorting.exists() and moved.exists():
        checkpoint = checkpoints.amend(project, checkpoint, _examine(project, checkpoint, place))
        moved.rename(sorting)
    manifest = checkpoints.manifest_of(project, checkpoint)
    if _leaves_nothing(checkpoint, manifest, place):
        worktrees.throw_away(project, place)
        return
    for name in manifest.unique:
        if os.path.lexists(sorting / name):
            disk.move(sorting / name, moved / name)
    (place / _UNSORTED).unlink(missing_ok=True)
    if sorting.exists():
        worktrees.throw_away(project, sorting)


def delete(project: Project, doomed: Sequence[Checkpoint]) -> None:
    """Delete checkpoints with all that lies beside them."""
    for checkpoint in doomed:
        if (place := folder(project, checkpoint)).exists():
            with lock(project, checkpoint):
                worktrees.throw_away(project, place)
    checkpoints.delete(project, doomed)


def _made_folder(project: Project, checkpoint: Checkpoint) -> Path:
    home(project).mkdir(mode=0o700, parents=True, exist_ok=True)
    place = folder(project, checkpoint)
    place.mkdir(exist_ok=True)
    return place


def _examine(project: Project, checkpoint: Checkpoint, place: Path) -> proof.Manifest:
    moved = place / "files"
    if (place / _UNSORTED).read_text() == "worktree":
        found = proof.examine_worktree(project.git, checkpoint.tree, moved, project.root)
    else:
        found = proof.examine(project.git, checkpoint.tree, moved, os.listdir(moved))
        absent = checkpoints.manifest_of(project, checkpoint).absent
        # The folders that lead to what was moved were made for it here, so their modes mean nothing.
        found = found._replace(folders={}, absent=absent)
    if not checkpoint.files:
        return found
    differing = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=d")
    uncommitted = project.git.names(*differing, checkpoint.head, checkpoint.tree)
    return proof.without_uncommitted_conversions(found, uncommitted)


def _leaves_nothing(checkpoint: Checkpoint, manifest: proof.Manifest, place: Path) -> bool:
    """Say whether the checkpoint's commit and a new checkout can give everything back."""
    in_format_1 = any((place / name).exists() for name in ("aside", "ignored", "modules"))
    dirty = checkpoint.files or checkpoint.staged
    return checkpoint.ordinary and not (dirty or manifest.unique or in_format_1 or (place / "git/modules").exists())
