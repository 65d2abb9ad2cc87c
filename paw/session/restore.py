"""Puts a branch and its worktree back as a checkpoint saw them."""

import json
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.session import checkpoints, equipment, halt, naming, presence, snapshot, worktree
from paw.session.checkpoints import Checkpoint
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import files
from paw.system.git import NO_HOOKS, Git


class Restored(NamedTuple):
    checkpoint: Checkpoint
    before: Checkpoint | None  # what it replaced
    in_session: bool


def of_agent(project: Project, name: str) -> list[Checkpoint]:
    """The checkpoints of a present or former agent, newest first."""
    present = next((agent for agent in project.agents.all() if agent.name == name), None)
    every = checkpoints.listed(project)
    exact = [one for one in every if one.branch == (present.branch if present else name)]
    return exact or [one for one in every if name in (one.agent_id, one.name)]


def undo(project: Project, name: str, to: str | None = None) -> Restored:
    with project.lock():
        if not (known := of_agent(project, name)):
            raise PawError(f"there is no checkpoint of '{name}'; `git paw undo --list` shows them all")
        newest = known[0]
        present = next((agent for agent in project.agents.all() if agent.branch == newest.branch), None)
        if present and present.phase == "removing":
            raise PawError(f"the removal of {name} was interrupted; finish it with `git paw remove {present.id}`")
        # The repository may have been moved since.
        path = newest.path if Path(newest.path).parent.exists() else naming.worktree_paths(project, newest.branch)[0]
        agent = present or Agent(
            newest.agent_id, newest.branch, str(path), newest.cli, newest.base, newest.head, "stopped"
        )
        _check_place(project, agent)
        chosen = _choose(project, agent, known, to)
        if present and project.config.sandbox.enabled:  # or it could swap a folder for a link as we write
            halt.end_agents(project, presence.look(project), [present])
        before = _set_aside(project, agent)
        _restore(project, agent, chosen)
        if present:
            project.agents.update(agent.id, done_tip=None, landed=False)
            equipment.equip(project, agent.worktree, agent.id)
        return Restored(chosen._replace(path=agent.path), before, bool(present))


def _check_place(project: Project, agent: Agent) -> None:
    for tree in project.git.worktrees():
        if tree.branch == agent.branch and tree.path != agent.worktree and tree.path.exists():
            raise PawError(f"{agent.branch} is checked out in {tree.path}; switch that to another branch first")
    if agent.worktree.exists() and any(agent.worktree.iterdir()):
        worktree.check_removable(project, agent.worktree)


def _choose(project: Project, agent: Agent, known: list[Checkpoint], to: str | None) -> Checkpoint:
    if to is not None:
        matching = [one for one in known if to and one.id.startswith(to)]
        if len(matching) != 1:
            raise PawError(f"'{to}' names {len(matching)} checkpoints; see `git paw undo --list {agent.branch}`")
        return matching[0]
    if not worktree.admin_folder(project, agent.worktree):
        return known[0]
    now = snapshot.of(project, agent)
    state = (now.head, project.git("rev-parse", now.tree))
    for checkpoint in known:
        if (checkpoint.head, checkpoint.tree) != state or _lacking(project, agent, checkpoint):
            return checkpoint
    raise PawError(f"{agent.branch} already matches every checkpoint of it; there is nothing to undo")


def _lacking(project: Project, agent: Agent, checkpoint: Checkpoint) -> bool:
    """Whether it kept files outside git that the worktree no longer has."""
    saved = checkpoints.folder(project, checkpoint)
    local = (path.relative_to(saved / "ignored") for path in saved.glob("ignored/**/*"))
    return (saved / "aside.json").exists() or any(not os.path.lexists(agent.worktree / name) for name in local)


def _set_aside(project: Project, agent: Agent) -> Checkpoint | None:
    """Save what is there now. A huge file that git tracks is about to be overwritten, so it is moved."""
    seen = snapshot.of(project, agent) if worktree.admin_folder(project, agent.worktree) else None
    before = checkpoints.save(project, agent, "undo", seen)
    if seen and before:
        huge = [name for name in seen.unheld if (agent.worktree / name).is_file()]
        checkpoints.move_aside(project, agent, before, huge)
        git = Git(agent.worktree)
        for operation in ("rebase", "merge", "cherry-pick", "revert"):
            git.run(*NO_HOOKS, operation, "--quit")
        git(*NO_HOOKS, "read-tree", "--reset", seen.tree)  # so that its untracked files go with the rest
    return before


def _restore(project: Project, agent: Agent, checkpoint: Checkpoint) -> None:
    ref, tip = f"refs/heads/{agent.branch}", checkpoint.tip or checkpoint.head
    project.git("update-ref", "--create-reflog", "-m", f"git-paw: undo to {checkpoint.id}", ref, tip)
    worktree.create(project, agent.worktree, agent.branch)
    git = Git(agent.worktree)
    if checkpoint.head == tip:
        git("symbolic-ref", "HEAD", ref)
    else:
        git("update-ref", "--no-deref", "HEAD", checkpoint.head)
    git(*NO_HOOKS, "read-tree", "--reset", "-u", "--no-recurse-submodules", checkpoint.tree)
    git(*NO_HOOKS, "read-tree", "--reset", checkpoint.staged or checkpoint.head)
    git.run(*NO_HOOKS, "update-index", "-q", "--refresh")
    saved = checkpoints.folder(project, checkpoint)
    for path in saved.glob("ignored/**/*"):
        if path.is_symlink() or path.is_file():
            name = path.relative_to(saved / "ignored")
            target = _vacated(files.inside(agent.worktree, str(name.parent)) / name.name)
            shutil.copy2(path, target, follow_symlinks=False)
    _move_back(project, agent, saved)


def _move_back(project: Project, agent: Agent, saved: Path) -> None:
    if not (listing := saved / "aside.json").exists():
        return
    admin = worktree.admin_folder(project, agent.worktree)
    if admin and (saved / "modules").exists() and not (admin / "modules").exists():
        shutil.move(saved / "modules", admin / "modules")
    for name in json.loads(listing.read_text()):
        target = agent.worktree / name
        if not (target.is_dir() and any(target.iterdir())):  # never over another repository
            shutil.move(saved / "aside" / name, _vacated(target))
    listing.unlink()


def _vacated(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir() and not path.is_symlink():
        path.rmdir()
    else:
        path.unlink(missing_ok=True)
    return path
