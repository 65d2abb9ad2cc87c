"""Checkpoints on the hub of agents on other machines, so that their work outlives their host."""

from paw.checkpoints import checkpoints
from paw.checkpoints.checkpoints import Checkpoint
from paw.link import parcels, records, snapshots
from paw.state.model import Agent
from paw.state.project import Project
from paw.worktree import naming, snapshot


def as_local(project: Project, agent: Agent) -> Agent:
    """Describe a remote agent as it would be on this machine."""
    return agent._replace(host=None, path=str(naming.worktree_paths(project, agent.branch)[0]))


def save(project: Project, agent: Agent, reason: str) -> Checkpoint | None:
    """Store a checkpoint of the last that the hub saw of an agent. Return None if it has nothing of it."""
    assert agent.host
    tip = project.git.tip(agent.branch)
    shot = records.shots(project).get(agent.id)
    seen = None
    if shot and shot.commit:
        parcels.copy(snapshots.store(project, agent.host), project.git, [shot.commit], [tip or agent.start])
        seen = snapshot.from_shot(shot)
    if not seen and not tip:
        return None
    made = checkpoints.draft(project, as_local(project, agent), reason, seen)
    if not made:
        return None
    hosted = records.hosted(project).get(agent.id)
    hosts_tip = [hosted.tip] if hosted and hosted.tip else []
    return checkpoints.write(project, made._replace(host=agent.host), [*hosts_tip, *([tip] if tip else [])])
