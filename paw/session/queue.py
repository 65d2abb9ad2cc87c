"""Which tasks wait: for other agents to land, or for a free place."""

from collections.abc import Sequence

from paw.errors import PawError
from paw.mail import deliveries
from paw.panes.live import AgentView, Presence
from paw.state.model import MAX_AGENTS, Agent, Session
from paw.state.project import Project


def scheduled(project: Project, session: Session, new: list[Agent]) -> list[Agent]:
    """The new agents, those that cannot start yet marked as queued."""
    present = project.agents.all()
    if session.max_agents is None and (count := len(present) + len(new)) > MAX_AGENTS:
        raise PawError(
            f"{count} agents are more than the {MAX_AGENTS} that a session holds; "
            "split into multiple sessions, or start with --max-agents to queue the rest"
        )
    free = (session.max_agents or MAX_AGENTS) - sum(map(_occupies, present))
    starting = set([agent.id for agent in new if not agent.after][: max(free, 0)])
    return [agent if agent.id in starting else agent._replace(phase="queued") for agent in new]


def due(presence: Presence) -> list[Agent]:
    """The queued agents whose turn has come."""
    if presence.session.status != "active" or not presence.home:
        return []
    busy = sum(_occupies(view.agent) and view.state != "exited" for view in presence.views)
    ready = [view.agent for view in presence.views if view.state == "queued" and not view.agent.after]
    return ready[: max((presence.session.max_agents or MAX_AGENTS) - busy, 0)]


def at_rest(project: Project, presence: Presence) -> list[AgentView]:
    """List the agents whose panes may make room: those that have ended, then the finished ones that are idle."""
    from paw.delivery.screens import Observer

    ended = [view for view in presence.views if view.pane and not view.running]
    done = [view for view in presence.views if view.running and finished(view.agent)]
    observer = Observer(project)
    observer.look({view.agent.id for view in done})
    idle = []
    for view in done:
        agent = project.fresh(view.agent)
        sight = observer.sights.get(agent.launch.id or "")
        in_use = not sight or sight.in_mode or sight.reading.draft or sight.reading.shows in ("busy", "dialog")
        has_mail = any(mail.wakes for mail in deliveries.waiting(project, agent.id))
        if agent.activity.state in ("idle", "unknown") and view.state != "waiting" and not in_use and not has_mail:
            idle.append(view)
    return ended + idle


def mark_landed(project: Project, landed: Sequence[Agent]) -> None:
    """Record a landing. `launch.release` then starts whoever waited for it."""
    ids = {agent.id for agent in landed}
    with project.db.transaction():
        for agent in project.agents.all():
            after = [name for name in agent.after if name not in ids]
            if agent.id in ids:
                project.agents.update_work(agent.id, landed=True)
            if after != list(agent.after):
                project.agents.update(agent.id, after=after)


def finished(agent: Agent) -> bool:
    return agent.work.landed or bool(agent.work.done_tip)


def _occupies(agent: Agent) -> bool:
    return agent.phase in ("creating", "ready") and not finished(agent) and not agent.launch.failure
