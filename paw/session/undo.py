"""`undo`: chooses a checkpoint, saves what is there now, and puts the branch and its worktree back."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paw.agent import helper_files
from paw.checkpoints import checkpoints, git_state, restore, rewrite, saved, shelving
from paw.checkpoints.checkpoints import Checkpoint
from paw.checkpoints.restore import Restoration
from paw.errors import PawError
from paw.panes import live
from paw.session import machine, stopping
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import disk
from paw.system.git import git_dir
from paw.worktree import copies, naming, worktrees
from paw.worktree.snapshot import Snapshot


class Restored(NamedTuple):
    checkpoint: Checkpoint
    before: Checkpoint | None  # what it replaced
    in_session: bool
    dropped: Sequence[str] = ()  # the commits that it took off the branch, each as an id and a subject
    warnings: Sequence[str] = ()


def of_agent(project: Project, name: str) -> list[Checkpoint]:
    """List the checkpoints of a present or former agent, newest first."""
    present = next((agent for agent in project.agents.all() if agent.name == name), None)
    every = checkpoints.listed(project)
    exact = [one for one in every if one.branch == (present.branch if present else name)]
    return exact or [one for one in every if name in (one.agent_id, one.name)]


def undo(project: Project, name: str, to: str | None = None) -> Restored:
    """Restore the checkpoint whose id starts with `to`, or else the newest that differs from what is there."""
    with project.lock():
        machine.require_ours(project)
        known = [one for one in of_agent(project, name) if one.agent_id != checkpoints.CHECKOUT]
        if not known:
            raise PawError(f"there is no checkpoint of '{name}'; `git paw undo --list` shows them all")
        present = next((agent for agent in project.agents.all() if agent.branch == known[0].branch), None)
        if present and present.phase == "removing":
            raise PawError(f"the removal of {name} was interrupted; finish it with `git paw remove {present.id}`")
        agent = present or _former_agent(project, known[0])
        _check_place(project, agent)
        if present and project.config.sandbox.enabled:  # or it could swap a folder for a link as we write
            stopping.end_agents(project, live.look(project), [present])
        in_place = bool(worktrees.admin_folder(project, agent.worktree))
        seen = shelving.look(project, agent)
        chosen = _named(agent, known, to) if to is not None else _newest_that_differs(project, agent, known, seen)
        dropped = _commits_lost(project, chosen)
        with restore.source_of(project, chosen) as source:
            chosen = checkpoints.fresh(project, chosen)
            if in_place:
                before, outcome = _restore_in_place(project, agent, chosen, source, seen)
            else:
                before, outcome = _restore_anew(project, agent, chosen, source)
        if outcome.is_exact:  # or else it may still hold the only copy of something
            chosen = checkpoints.amend(project, chosen, restored=True)
        worktrees.empty_trash(project)
        if present:
            project.agents.update_work(agent.id, done_tip=None, landed=False)
            helper_files.equip(project, agent.worktree, agent.id)
        return Restored(chosen._replace(path=agent.path), before, bool(present), dropped, outcome.warnings)


def _former_agent(project: Project, newest: Checkpoint) -> Agent:
    path = Path(newest.path)
    if not path.parent.exists():  # the repository may have been moved since
        path = naming.worktree_paths(project, newest.branch)[0]
    return Agent(newest.agent_id, newest.branch, str(path), newest.cli, newest.base, newest.head, "stopped")


def _check_place(project: Project, agent: Agent) -> None:
    """Refuse if the branch is in use elsewhere, or if the path now belongs to something else."""
    owned = any(other.id == agent.id and other.path == agent.path for other in project.agents.all())
    for tree in project.git.worktrees():
        if not tree.path.exists():
            continue
        if tree.branch == agent.branch and tree.path != agent.worktree:
            raise PawError(f"{agent.branch} is checked out in {tree.path}; switch that to another branch first")
        if tree.path == agent.worktree and tree.branch != agent.branch and not owned:
            ours = worktrees.is_marked(project, tree.path)
            if not ours or any(other.path == agent.path for other in project.agents.all()):
                raise PawError(f"{agent.path} is now the worktree of {tree.branch or 'a commit'}; move that first")
    if agent.worktree.exists() and any(agent.worktree.iterdir()):
        worktrees.check_removable(project, agent.worktree)


def _named(agent: Agent, known: Sequence[Checkpoint], to: str) -> Checkpoint:
    matching = [one for one in known if to and one.id.startswith(to)]
    if len(matching) != 1:
        raise PawError(f"'{to}' names {len(matching)} checkpoints; see `git paw undo --list {agent.branch}`")
    return matching[0]


def _newest_that_differs(
    project: Project, agent: Agent, known: Sequence[Checkpoint], seen: Snapshot | None
) -> Checkpoint:
    if not seen:
        # The broker may have saved a turn just after the removal's own checkpoint, which has more.
        same_worktree = [one for one in known if one.worktree_id == known[0].worktree_id]
        removals = [one for one in same_worktree if one.reason in shelving.REASONS and not one.restored]
        return (removals or known)[0]
    state = (seen.head, project.git("rev-parse", seen.tree))
    for checkpoint in known:
        has_files = checkpoint.reason != checkpoints.TURN and saved.folder(project, checkpoint).exists()
        if (checkpoint.head, checkpoint.tree) != state or (has_files and not checkpoint.restored):
            return checkpoint
    raise PawError(f"{agent.branch} already matches every checkpoint of it; there is nothing to undo")


def _commits_lost(project: Project, checkpoint: Checkpoint) -> list[str]:
    if not (tip := project.git.tip(checkpoint.branch)):
        return []
    wanted = checkpoint.tip or checkpoint.head
    return project.git("log", "--no-show-signature", "--format=%h %s", tip, f"^{wanted}", "--").splitlines()


def _restore_in_place(
    project: Project, agent: Agent, chosen: Checkpoint, source: Path, seen: Snapshot | None
) -> tuple[Checkpoint | None, restore.Outcome]:
    admin = git_dir(agent.worktree)
    before = checkpoints.draft(project, agent._replace(start=chosen.head), "undo", seen)
    assert before
    before, keep = checkpoints.with_git_state(project, before, admin)
    # Its files stay, so a new checkout could not stand in for its git state.
    before = checkpoints.write(project, before._replace(ordinary=False), keep)
    # If git cannot say what the worktree holds, every file of the checkpoint counts as one to be written.
    present_tree = before.tree if seen else project.git("mktree", input="")
    restoration = Restoration(project, chosen, source, agent.worktree, present_tree)
    git_state.copy(admin, saved.receive(project, before, "paths") / "git")
    with rewrite.guard_by_moving(project, before, restoration.touched):
        _move_branch(project, chosen)
        outcome = restoration.apply(saved.folder(project, before))
    return checkpoints.fresh(project, before), outcome


def _restore_anew(
    project: Project, agent: Agent, chosen: Checkpoint, source: Path
) -> tuple[Checkpoint | None, restore.Outcome]:
    before = None
    tip = project.git.tip(agent.branch)
    if worktrees.registration(project, agent.worktree) or tip not in (None, chosen.tip or chosen.head):
        before = shelving.checkpoint(project, agent, "undo", None)
    if before:
        shelving.move_aside(project, agent, before)
        saved.thin(project, before)
    _move_branch(project, chosen)
    worktrees.create(project, agent.worktree, agent.branch)
    copies.ignore_again(project, agent.worktree)
    restoration = Restoration(project, chosen, source, agent.worktree, f"refs/heads/{agent.branch}")
    for name in disk.outermost(found for name in restoration.touched if (found := disk.occupant(agent.worktree, name))):
        disk.delete(agent.worktree / name)  # git has just written it
    return before, restoration.apply(saved.folder(project, chosen) / "displaced")


def _move_branch(project: Project, checkpoint: Checkpoint) -> None:
    ref = f"refs/heads/{checkpoint.branch}"
    tip = checkpoint.tip or checkpoint.head
    if project.git.tip(checkpoint.branch) != tip:
        project.git("update-ref", "--create-reflog", "-m", f"git-paw: undo to {checkpoint.id}", ref, tip)
