"""Rebases or merges in an agent's worktree, on whichever machine that is. The caller holds its commit lock."""

from contextlib import AbstractContextManager, nullcontext

from paw.branches import rebase as rebasing
from paw.branches.remotes import RemoteBranch
from paw.checkpoints import git_state
from paw.errors import PawError
from paw.link.calls import Remote, beside_agent
from paw.progress import Progress
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import NO_HOOKS, git_dir


@beside_agent
def rebase(project: Project, agent: Agent, progress: Progress) -> str | None:
    with _hosts_lock(project, agent):
        return rebasing.onto_base(project, agent, progress)


@beside_agent
def merge(project: Project, agent: Agent, other: RemoteBranch | None, commit: str | None) -> str:
    with _hosts_lock(project, agent):
        return rebasing.merge_in(project, agent, other, commit)


def replace_tip(project: Project, agent: Agent, old: str, new: str) -> None:
    """Move the branch to a commit of the hub's that has the same files as its tip."""
    if agent.host:
        Remote(project, agent.host, [new]).run(replace_tip_here, agent, old, new)
    else:
        replace_tip_here(project, agent, old, new)


def replace_tip_here(project: Project, agent: Agent, old: str, new: str) -> None:
    """Do as `replace_tip` does, on the machine that has the worktree."""
    with _hosts_lock(project, agent):
        if project.git.tip(agent.branch) != old:
            raise PawError(f"its branch no longer stands at {old[:7]}; try again")
        unfinished = git_state.operation(git_dir(agent.worktree)) if agent.worktree.exists() else None
        if unfinished:
            raise PawError(f"it is in the middle of a {unfinished}")
        project.git(*NO_HOOKS, "update-ref", "-m", "rebase (finish): copied", f"refs/heads/{agent.branch}", new, old)


def offer(project: Project, name: RemoteBranch, commit: str) -> None:
    """On a host, give a commit of the hub's a name by which an agent can merge it."""
    project.git(*NO_HOOKS, "update-ref", name.ref, commit)


def receive(project: Project) -> None:
    """Do nothing, for a call that only brings a host its bases, or some commits."""


def _hosts_lock(project: Project, agent: Agent) -> AbstractContextManager[None]:
    """On a host, take that lock there too, since the hub's does not keep the agent from committing."""
    if project.is_hosted:
        return project.lock(f"agents/{agent.id}/commit", 120)
    return nullcontext()
