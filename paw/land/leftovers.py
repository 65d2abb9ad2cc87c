"""Clears away what is still kept of agents whose work is merged, once they have been removed."""

from collections.abc import Sequence

from paw.checkpoints import checkpoints, retention, saved
from paw.session.removed import Report
from paw.state.model import Agent
from paw.state.project import Project


def clear(project: Project, report: Report, landed: Sequence[Agent]) -> Report:
    """Delete the checkpoints that would expire anyway, and return the report without them."""
    ids = {agent.id for agent in landed}
    gone = [one for one in report.removed if one.agent.id in ids and one.branch and one.branch.delete]
    if not gone:
        return report
    with project.lock():
        needed = {copy.checkpoint.agent_id for copy in retention.only_copies(project)}
        needed.update(agent.id for agent in project.agents.all())  # a new agent may have the name already
        spare = {one.agent.id for one in gone} - needed
        saved.delete(project, [one for one in checkpoints.listed(project) if one.agent_id in spare])
        _forget_pushed(project, {one.branch.branch: one.branch.tip for one in gone if one.branch})
    removed = [one._replace(checkpoint=None) if one.agent.id in spare else one for one in report.removed]
    return report._replace(removed=removed)


def _forget_pushed(project: Project, tips: dict[str, str]) -> None:
    """Delete our copies of these branches as they were pushed, or a new agent of that name would start from there.

    The next fetch brings back any that the remote still has.
    """
    git = project.git
    copies = git.refs("refs/remotes")
    for remote in git("remote").split():
        for branch, tip in tips.items():
            ref = f"refs/remotes/{remote}/{branch}"
            if ref in copies and git.is_ancestor(copies[ref], tip):
                git.run("update-ref", "--no-deref", "-d", ref, copies[ref])
