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
from paw.state import names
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
    host: str | None = None  # where it was restored


def of_agent(project: Project, name: str, among: Sequence[Checkpoint] | None = None) -> list[Checkpoint]:
    """List the checkpoints of a present or former agent, newest first."""
    every = checkpoints.listed(project) if among is None else among
    exact = [checkpoint for checkpoint in every if checkpoint.branch == name]
    present = names.find(project.agents.all(), name)
    if exact and (not present or present.id == name):  # a removed agent's branch may be a later one's id
        return exact
    if present:
        return [checkpoint for checkpoint in every if checkpoint.branch == present.branch]
    return [checkpoint for checkpoint in every if name in (checkpoint.agent_id, checkpoint.name)]


def undo(project: Project, name: str, to: str | None = None) -> Restored:
    """Restore the checkpoint whose id starts with `to`, or else the newest that differs from what is there."""
    with project.lock():
        machine.require_ours(project)
        known = _restorable(project, name)
        present = _present_agent(project, known[0].branch)
        agent = present or _former_agent(project, known[0])
        _check_place(project, agent)
        if present and project.config.sandbox.enabled:  # or it could swap a folder for a link as we write
            stopping.end_agents(project, live.look(project), [present])

        seen = shelving.look(project, agent)
        if to is not None:
            chosen = _named(agent, known, to)
        elif seen:
            chosen = _newest_that_differs(project, known, seen)
        else:
            chosen = _fullest_of_last_worktree(known)
        restored = _restore(project, agent, chosen, seen)

        if present:
            project.agents.update_work(agent.id, done_tip=None, landed=False)
            helper_files.equip(project, agent.worktree, agent.id)
        return restored._replace(in_session=bool(present))


def _restorable(project: Project, name: str) -> list[Checkpoint]:
    """List the agent's checkpoints, which must be some. Those of the person's checkout are for `undo --land`."""
    known = [checkpoint for checkpoint in of_agent(project, name) if checkpoint.agent_id != checkpoints.CHECKOUT]
    if not known:
        raise PawError(f"there is no checkpoint of '{name}'; `git paw undo --list` shows them all")
    return known


def _present_agent(project: Project, branch: str) -> Agent | None:
    """Return the agent that is on the branch now, if there is one."""
    agent = names.find(project.agents.all(), branch)
    if not agent or agent.branch != branch:
        return None
    if agent.phase == "removing":
        raise PawError(f"the removal of {branch} was interrupted; finish it with `git paw remove {agent.argument}`")
    return agent


def _former_agent(project: Project, newest: Checkpoint) -> Agent:
    """Describe an agent that has been removed, from its newest checkpoint."""
    path = Path(newest.path)
    if not path.parent.exists():  # the repository may have been moved since
        path = naming.worktree_paths(project, newest.branch)[0]
    return Agent(
        id=newest.agent_id,
        branch=newest.branch,
        path=str(path),
        cli=newest.cli,
        base=newest.base,
        start=newest.head,
        phase="stopped",
    )


def _check_place(project: Project, agent: Agent) -> None:
    """Refuse if the branch is in use elsewhere, or if the path now belongs to something else."""
    for tree in project.git.worktrees():
        if not tree.path.exists():
            continue
        same_branch = tree.branch == agent.branch
        same_path = tree.path == agent.worktree
        if same_branch and not same_path:
            raise PawError(f"{agent.branch} is checked out in {tree.path}; switch that to another branch first")
        if same_path and not same_branch and not _may_overwrite(project, agent):
            raise PawError(f"{agent.path} is now the worktree of {tree.branch or 'a commit'}; move that first")
    if agent.worktree.exists() and any(agent.worktree.iterdir()):
        worktrees.check_removable(project, agent.worktree)


def _may_overwrite(project: Project, agent: Agent) -> bool:
    """Say whether the worktree at the agent's path is its own, or one that git-paw made and no agent has."""
    users = [other.id for other in project.agents.all() if other.path == agent.path]
    if users:
        return agent.id in users
    return worktrees.is_marked(project, agent.worktree)


def _named(agent: Agent, known: Sequence[Checkpoint], to: str) -> Checkpoint:
    """Return the one checkpoint whose id starts with `to`."""
    matching = [checkpoint for checkpoint in known if to and checkpoint.id.startswith(to)]
    if len(matching) != 1:
        raise PawError(f"'{to}' names {len(matching)} checkpoints; see `git paw undo --list {agent.branch}`")
    return matching[0]


def _fullest_of_last_worktree(known: Sequence[Checkpoint]) -> Checkpoint:
    """Choose the checkpoint for a worktree that is gone.

    The broker may have saved a turn just after the removal's own checkpoint, which has more.
    """
    newest = known[0]
    for checkpoint in known:
        is_removal = checkpoint.reason in shelving.REASONS
        if is_removal and checkpoint.worktree_id == newest.worktree_id and not checkpoint.restored:
            return checkpoint
    return newest


def _newest_that_differs(project: Project, known: Sequence[Checkpoint], seen: Snapshot) -> Checkpoint:
    """Return the newest checkpoint that has other content than the worktree, or files still to give back."""
    tree = project.git("rev-parse", seen.tree)
    for checkpoint in known:
        if checkpoint.head != seen.head or checkpoint.tree != tree:
            return checkpoint
        if checkpoint.reason == checkpoints.TURN or checkpoint.restored:
            continue
        if saved.folder(project, checkpoint).exists():
            return checkpoint
    raise PawError(f"{known[0].branch} already matches every checkpoint of it; there is nothing to undo")


def _commits_lost(project: Project, checkpoint: Checkpoint) -> list[str]:
    """List the commits that going back would take off the branch."""
    tip = project.git.tip(checkpoint.branch)
    if not tip:
        return []
    wanted = checkpoint.tip or checkpoint.head
    log = project.git("log", "--no-show-signature", "--format=%h %s", tip, f"^{wanted}", "--")
    return log.splitlines()


def _restore(project: Project, agent: Agent, chosen: Checkpoint, seen: Snapshot | None) -> Restored:
    """Put the branch and its worktree back as the chosen checkpoint saw them."""
    dropped = _commits_lost(project, chosen)
    with restore.source_of(project, chosen) as source:
        chosen = checkpoints.fresh(project, chosen)
        if worktrees.admin_folder(project, agent.worktree):
            before, outcome = _restore_in_place(project, agent, chosen, source, seen)
        else:
            before, outcome = _restore_anew(project, agent, chosen, source)
    if outcome.is_exact:  # or else it may still hold the only copy of something
        chosen = checkpoints.amend(project, chosen, restored=True)
    worktrees.empty_trash(project)
    return Restored(
        checkpoint=chosen._replace(path=agent.path),
        before=before,
        in_session=False,
        dropped=dropped,
        warnings=outcome.warnings,
    )


def _restore_in_place(
    project: Project, agent: Agent, chosen: Checkpoint, source: Path, seen: Snapshot | None
) -> tuple[Checkpoint | None, restore.Outcome]:
    """Restore into a worktree that exists. Also return the checkpoint of what that replaced."""
    admin = git_dir(agent.worktree)
    before = checkpoints.draft(project, agent._replace(start=chosen.head), "undo", seen)
    assert before
    before, keep = checkpoints.with_git_state(project, before, admin)
    # Its files stay, so a new checkout could not stand in for its git state.
    before = checkpoints.write(project, before._replace(ordinary=False), keep)

    present_tree = before.tree
    if not seen:  # git cannot say what the worktree holds, so every file of the checkpoint is to be written
        present_tree = project.git("mktree", input="")
    restoration = Restoration(project, chosen, source, agent.worktree, present_tree)
    git_state.copy(admin, saved.receive(project, before, "paths") / "git")
    with rewrite.guard_by_moving(project, before, restoration.touched):
        _move_branch(project, chosen)
        outcome = restoration.apply(saved.folder(project, before))
    return checkpoints.fresh(project, before), outcome


def _restore_anew(
    project: Project, agent: Agent, chosen: Checkpoint, source: Path
) -> tuple[Checkpoint | None, restore.Outcome]:
    """Make the worktree again and restore into it. Also return the checkpoint of what git still had, if any."""
    before = None
    tip = project.git.tip(agent.branch)
    branch_has_moved = tip not in (None, chosen.tip or chosen.head)
    if branch_has_moved or worktrees.registration(project, agent.worktree):
        before = shelving.checkpoint(project, agent, "undo", None)
    if before:
        shelving.move_aside(project, agent, before)
        saved.thin(project, before)
    _move_branch(project, chosen)
    worktrees.create(project, agent.worktree, agent.branch)
    copies.ignore_again(project, agent.worktree)
    restoration = Restoration(project, chosen, source, agent.worktree, f"refs/heads/{agent.branch}")
    for name in restoration.touched:
        occupant = disk.occupant(agent.worktree, name)
        if occupant:
            disk.delete(agent.worktree / occupant)  # git has just written it
    return before, restoration.apply(saved.folder(project, chosen) / "displaced")


def _move_branch(project: Project, checkpoint: Checkpoint) -> None:
    """Set the branch to where the checkpoint saw it."""
    ref = f"refs/heads/{checkpoint.branch}"
    tip = checkpoint.tip or checkpoint.head
    if project.git.tip(checkpoint.branch) != tip:
        project.git("update-ref", "--create-reflog", "-m", f"git-paw: undo to {checkpoint.id}", ref, tip)
