"""Records that agents' work has arrived in a branch, so that those who waited for it start from there."""

from collections.abc import Sequence

from paw.branches import proposals
from paw.branches.remotes import Branches
from paw.mail import post
from paw.session import queue
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project


def record(project: Project, landed: Sequence[Agent], target: str, commit: str) -> None:
    """Mark agents as landed, now that `commit` of the target holds their work.

    That may be on one side of the base only, as when a request is merged and the person has not pulled.
    An agent that waited for the work then takes that side as its base.
    """
    ids = {word for agent in landed for word in agent.awaited_as}
    waiting = [agent for agent in project.agents.all() if agent.base != target and not ids.isdisjoint(agent.after)]
    sides = Branches(project).both_sides(target) if waiting else []
    for agent in waiting:
        if agent.base in sides and not project.git.is_ancestor(commit, project.base_ref(agent)):
            project.agents.update(agent.id, base=target)
    branches = {agent.branch for agent in landed}
    for agent_id, proposal in proposals.table(project).items().items():
        if proposal.base in branches:
            proposals.table(project).update(agent_id, outdated=True)
    queue.mark_landed(project, landed)


def announce(project: Project, branch: str, target: str, commit: str) -> None:
    """Tell all agents that the target has moved to a commit that holds this branch."""
    news = {
        "type": "agent.advanced-main",
        "from": SUPERVISOR,
        "merged_branch": branch,
        "new_main_sha": commit,
        "base": target,
    }
    post.publish(project, news)
