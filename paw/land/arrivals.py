"""Records that agents' work has arrived in a branch, so that those who waited for it start from there."""

from collections.abc import Sequence

from paw.branches import history, proposals, stranded
from paw.branches.remotes import Branches
from paw.mail import post
from paw.session import queue
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project


def record(project: Project, landed: Sequence[Agent], target: str, commit: str) -> dict[str, str]:
    """Mark agents as landed, now that `commit` of the target holds their work.

    Return, by uid, the former base of each agent that has taken the target as its own.
    """
    former_bases = _follow(project, landed, target, commit)
    branches = {agent.branch for agent in landed}
    for agent_id, proposal in proposals.table(project).items().items():
        if proposal.base in branches:
            proposals.table(project).update(agent_id, outdated=True)
    queue.mark_landed(project, landed)
    return former_bases


def _follow(project: Project, landed: Sequence[Agent], target: str, commit: str) -> dict[str, str]:
    """Give the target as their base to the agents whose own is its other side, which lacks the work.

    That is so for those that waited for the work, as when a request is merged and the person has not pulled. After a
    landing on the local side it is so for all that have no request: they will land there too, and must merge with that.
    """
    others = [agent for agent in project.agents.all() if agent.base != target]
    if not others:
        return {}
    branches = Branches(project)
    lacking = []
    for side in branches.both_sides(target):
        tip = branches.tip(side)
        if tip and not project.git.is_ancestor(commit, tip):
            lacking.append(side)
    awaited = {word for agent in landed for word in agent.awaited_as}
    proposed = proposals.table(project).items()
    former_bases = {}
    for agent in others:
        has_waited = not awaited.isdisjoint(agent.after)
        lands_here = branches.local_of(agent.base) == target and agent.id not in proposed
        if agent.base in lacking and (has_waited or lands_here):
            project.agents.update(agent.id, base=target)
            former_bases[agent.uid] = agent.base
    return former_bases


def prepare_unstacking(project: Project, branches: Sequence[str], commit: str) -> None:
    """Note what these branches, which `commit` holds, have dropped. It runs git, so it goes before a transaction."""
    for agent in project.agents.all():
        if agent.base in branches:
            history.remember_dropped(project, agent, commit)


def unstack(project: Project, branch: str, target: str) -> dict[str, str]:
    """Give the target as their base to the agents that were built on a branch, all of which it now holds.

    Return their former bases, by uid.
    """
    stranded.table(project).delete(branch)
    former_bases = {}
    for agent in project.agents.all():
        if agent.base == branch and agent.branch != target:
            project.agents.update(agent.id, base=target)
            former_bases[agent.uid] = agent.base
    return former_bases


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
