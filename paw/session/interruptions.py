"""An agent whose turn was cut off looks idle, but is not finished. This says which agents those are, and why."""

from paw.clis.failures import Failure
from paw.session import activity, spool
from paw.session.presence import AgentView, Presence
from paw.state.model import Agent
from paw.state.project import Project

_REBOOT = Failure("reboot", "its tmux session ended in the middle of a turn")


def of(view: AgentView) -> Failure | None:
    """Return what cut this agent off, if it has not worked since."""
    agent = view.agent
    if view.state == "landed":
        return None
    if view.state == "stopped" and _in_a_turn(agent):
        return _REBOOT
    if agent.interrupted:
        return Failure(agent.interrupted, agent.interruption_detail)
    return None


def record_reboot(project: Project, here: Presence) -> list[Agent]:
    """Mark the agents that were at work when the tmux session went, before a new launch hides that. Return them."""
    if here.home:
        return []
    found = []
    for view in here.views:
        spool.absorb_hooks(project, view.agent)
        agent = project.fresh(view.agent)
        if not view.pane and _in_a_turn(agent):
            project.agents.update(agent.id, **activity.becoming(agent, "unknown"), **activity.cut_off(_REBOOT))
            found.append(agent)
    return found


def _in_a_turn(agent: Agent) -> bool:
    """Say whether it was last seen at work. `stop` clears the launch, so what the person ended does not count."""
    return bool(agent.launch) and agent.phase == "ready" and agent.activity in ("working", "waiting")
