"""Checkpoints on the hub of agents on other machines, so that their work outlives their host."""

from paw.checkpoints import checkpoints
from paw.checkpoints.checkpoints import Checkpoint
from paw.link import parcels, records, snapshots
from paw.state.model import Agent
from paw.state.project import Project
from paw.worktree import naming, snapshot

LOST = "missing"  # the reason of a checkpoint of an agent that its host no longer has


def as_local(project: Project, agent: Agent) -> Agent:
    """Describe a remote agent as it would be on this machine."""
    return agent._replace(host=None, path=str(naming.worktree_paths(project, agent.branch)[0]))


def save(project: Project, agent: Agent, reason: str) -> Checkpoint | None:
    """Store a checkpoint of the last that the hub saw of an agent. Return None if it has nothing of it."""
    assert agent.host
    tip = project.git.tip(agent.branch)
    shot = records.shots(project).get(agent.id)
    hosted = records.hosted(project).get(agent.id)
    if shot and hosted and hosted.tip and shot.branch == agent.branch and shot.head != hosted.tip:
        # The branch has moved since the snapshot, and must not go back with it.
        shot = shot._replace(branch=None) if shot.changed else None
    seen = None
    if shot and shot.commit:
        parcels.copy(snapshots.store(project, agent.host), project.git, [shot.commit], [tip or agent.start])
        seen = snapshot.from_shot(shot)
    if not seen:
        last = _saved_when_lost(project, agent, tip)
        if last or not tip:
            return last
    made = checkpoints.draft(project, as_local(project, agent), reason, seen)
    if not made:
        return None
    hosts_tip = [hosted.tip] if hosted and hosted.tip else []
    return checkpoints.write(project, made._replace(host=agent.host), [*hosts_tip, *([tip] if tip else [])])


def _saved_when_lost(project: Project, agent: Agent, tip: str | None) -> Checkpoint | None:
    """Return the checkpoint that took the agent's last snapshot. A newer one of the bare branch would hide it."""
    for checkpoint in checkpoints.listed(project, agent.id)[:1]:
        if checkpoint.reason == LOST and checkpoint.at >= agent.created_at and checkpoint.tip == tip:
            return checkpoint
    return None
