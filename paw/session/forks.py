"""What a fork takes from its source. One that was queued may start after the source has been removed."""

from paw.branches import history
from paw.checkpoints import checkpoints
from paw.checkpoints.checkpoints import Checkpoint
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import Git
from paw.worktree import snapshot


def follow_source(project: Project, fork: Agent, source_id: str) -> str | None:
    """Note what the source has committed while the fork was queued, and return the tip of that."""
    source = project.agents.get(source_id)
    if not source:
        left = _last_removal(project, source_id)
        return left.tip if left and left.at >= fork.created_at else None
    tip = project.git.tip(source.branch)
    if tip:
        history.remember_inherited(project, fork._replace(start=tip), source)
    return tip


def note_commits(project: Project, fork: Agent, source_id: str) -> None:
    """Record that the source's own commits are the fork's too."""
    source = project.agents.get(source_id)
    if source:
        history.remember_inherited(project, fork, source)


def copy_uncommitted(project: Project, fork: Agent, source_id: str) -> None:
    """Give the fork's new worktree the uncommitted changes of the source."""
    source = project.agents.get(source_id)
    if source:
        tree = snapshot.of(project, source).tree
    else:
        left = _last_removal(project, source_id)
        if not left or left.tip != fork.start:
            return
        tree = left.tree
    git = Git(fork.worktree)
    git("read-tree", "--reset", "-u", tree)
    git("read-tree", "--reset", "HEAD")


def _last_removal(project: Project, agent_id: str) -> Checkpoint | None:
    for checkpoint in checkpoints.listed(project, agent_id):
        if checkpoint.reason == "remove":
            return checkpoint
    return None
