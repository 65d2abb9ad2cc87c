"""Records which agents a reboot cut off, before a new launch overwrites the only sign of it."""

from paw.panes.live import Presence
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import interruptions


def record(project: Project, here: Presence) -> list[Agent]:
    """Mark the agents that were at work when the tmux session went, and return them."""
    launched = [view for view in here.views if view.agent.phase not in ("queued", "creating")]
    if here.home or not launched:
        return []
    from paw.delivery import activity, spool

    found = []
    for view in launched:
        spool.absorb_hooks(project, view.agent)
        agent = project.fresh(view.agent)
        if not view.pane and not view.hosted and interruptions.in_a_turn(agent):
            activity.interrupt(project, agent, "unknown", interruptions.REBOOT)
            found.append(agent)
    return found
