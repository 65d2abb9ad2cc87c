"""`forget`: the person deletes checkpoints, which is the one way in which an only copy goes."""

from collections.abc import Sequence

from paw.checkpoints import saved
from paw.checkpoints.checkpoints import Checkpoint
from paw.errors import PawError
from paw.session import undo
from paw.state.project import Project
from paw.system import disk
from paw.worktree import worktrees


def choose(project: Project, names: Sequence[str], every: Sequence[Checkpoint]) -> list[Checkpoint]:
    """Return the checkpoints of these branches or with these ids; with no names, all but the present agents'."""
    if not names:
        present = {agent.id for agent in project.agents.all()}
        return [checkpoint for checkpoint in every if checkpoint.agent_id not in present]
    chosen: dict[str, Checkpoint] = {}
    for name in names:
        found = undo.of_agent(project, name, every)
        if not found:
            found = [checkpoint for checkpoint in every if checkpoint.id == name]
        if not found:
            raise PawError(f"there is no checkpoint of or with the id '{name}'; `git paw undo --list` shows them all")
        for checkpoint in found:
            chosen[checkpoint.id] = checkpoint
    return list(chosen.values())


def forget(project: Project, doomed: Sequence[Checkpoint]) -> int:
    """Delete these checkpoints, and return how many bytes lay beside them."""
    with project.lock():
        freed = disk.size([saved.folder(project, checkpoint) for checkpoint in doomed])
        saved.delete(project, doomed)
    worktrees.empty_trash(project)
    return freed
