"""Looks at the session as it is now, whether or not a broker keeps the agents' states true."""

from paw.panes import live
from paw.panes.live import AgentView, Presence
from paw.state.project import Project

# Those that need a person come first.
URGENCY = (
    "waiting",
    "unreachable",
    "missing",
    "exited",
    "idle",
    "unknown",
    "working",
    "starting",
    "queued",
    "stopped",
    "landed",
)


def current(project: Project) -> Presence:
    """Look at the session. With no broker, read the agents' hooks and screens first."""
    presence = live.look(project)
    if live.broker_pid(project):
        return presence
    if live.BROKER in presence.parts:  # it is just starting
        return presence
    if not any(view.running or view.agent.launch.id for view in presence.views if not view.hosted):
        return presence

    from paw.delivery import screens, spool

    for view in presence.views:
        spool.absorb_hooks(project, view.agent)
    screens.Observer(project).look()
    return live.look(project)


def by_urgency(views: list[AgentView]) -> list[AgentView]:
    return sorted(views, key=lambda view: URGENCY.index(view.state))
