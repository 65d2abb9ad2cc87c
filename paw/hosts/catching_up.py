"""Rebases or merges in an agent's worktree, on whichever machine that is. The caller holds its commit lock."""

from contextlib import AbstractContextManager, nullcontext

from paw.branches import rebase as rebasing
from paw.branches.remotes import RemoteBranch
from paw.link.calls import beside_agent
from paw.progress import Progress
from paw.state.model import Agent
from paw.state.project import Project


@beside_agent
def rebase(project: Project, agent: Agent, progress: Progress) -> str | None:
    with _hosts_lock(project, agent):
        return rebasing.onto_base(project, agent, progress)


@beside_agent
def merge(project: Project, agent: Agent, other: RemoteBranch | None) -> str:
    with _hosts_lock(project, agent):
        return rebasing.merge_in(project, agent, other)


def _hosts_lock(project: Project, agent: Agent) -> AbstractContextManager[None]:
    """On a host, take that lock there too, since the hub's does not keep the agent from committing."""
    if project.is_hosted:
        return project.lock(f"agents/{agent.id}/commit", 120)
    return nullcontext()
