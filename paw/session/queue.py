"""Which tasks wait: for other agents to land, or for a free place."""

from collections import Counter
from collections.abc import Sequence

from paw.errors import PawError
from paw.mail import deliveries
from paw.panes.live import AgentView, Presence
from paw.state import groups
from paw.state.model import MAX_AGENTS, Agent, Session
from paw.state.project import Project


def scheduled(project: Project, session: Session, new: list[Agent]) -> list[Agent]:
    """Return the new agents, with those that cannot start yet marked as queued."""
    present = project.agents.all()
    for host, total in Counter(agent.host for agent in [*present, *new]).items():
        if session.max_agents is None and total > MAX_AGENTS and any(agent.host == host for agent in new):
            raise PawError(
                f"{total} agents are more than the {MAX_AGENTS} that a session holds on {host or 'one machine'}; "
                "split into multiple sessions, spread them with --host auto, or queue the rest with --max-agents"
            )
    starting = {agent.id for agent in _with_room(session, present, [agent for agent in new if not agent.after])}
    return [agent if agent.id in starting else agent._replace(phase="queued") for agent in new]


def due(presence: Presence) -> list[Agent]:
    """List the queued agents whose turn has come."""
    if presence.session.status != "active" or not presence.home:
        return []
    alive = [view.agent for view in presence.views if view.state != "exited"]
    ready = [agent for agent in alive if agent.phase == "queued" and not agent.after]
    landed_groups = {view.agent.group for view in presence.views if view.agent.work.landed} - {None}
    ready = [agent for agent in ready if agent.group not in landed_groups]
    out_of_reach = {view.agent.id for view in presence.views if view.trouble}
    return _with_room(presence.session, alive, [agent for agent in ready if agent.id not in out_of_reach])


def at_rest(project: Project, presence: Presence) -> list[AgentView]:
    """List the agents whose panes may make room: those that have ended, then the finished ones that are idle."""
    from paw.delivery.screens import Observer

    ended = [view for view in presence.views if view.pane and not view.running]
    done = [view for view in presence.views if view.pane and view.running and finished(view.agent)]
    observer = Observer(project)
    observer.look({view.agent.id for view in done})

    idle = []
    for view in done:
        agent = project.fresh(view.agent)  # looking may have changed its activity
        if view.state == "waiting" or agent.activity.state not in ("idle", "unknown"):
            continue
        sight = observer.sights.get(agent.launch.id or "")
        if not sight or sight.in_mode:  # the person may be reading it
            continue
        if sight.reading.draft or sight.reading.shows in ("busy", "dialog"):
            continue
        if not any(mail.wakes for mail in deliveries.waiting(project, agent.id)):
            idle.append(view)
    return ended + idle


def mark_landed(project: Project, landed: Sequence[Agent]) -> None:
    """Record a landing. `launch.release` then starts whoever waited for it."""
    ids = {agent.id for agent in landed}
    arrived = {word for agent in landed for word in agent.awaited_as}
    with project.db.transaction():
        for agent in landed:
            groups.mark_landed(project, agent)
        for agent in project.agents.all():
            if agent.id in ids:
                project.agents.update_work(agent.id, landed=True)
            if arrived.intersection(agent.after):
                awaited = [one for one in landed if one.awaited_as.intersection(agent.after)]
                words = dict.fromkeys([*agent.after, *carriers(project, awaited, agent)])
                project.agents.update(agent.id, after=[word for word in words if word not in arrived])


def carriers(project: Project, landed: Sequence[Agent], waiter: Agent) -> list[str]:
    """Return the ids of the agents that must land too, since this work has got only as far as their branches."""
    from paw.branches import merged

    by_branch = {agent.branch: agent for agent in project.agents.all() if agent.phase != "queued"}
    found = []
    for agent in landed:
        lower = by_branch.get(agent.base)
        if not lower or lower.branch == waiter.base:
            continue
        tip = project.git.tip(agent.branch)
        head = project.git.commit_of(project.base_ref(waiter))
        if tip and head and not merged.merged(project, tip, head):
            found.append(lower.id)
    return found


def finished(agent: Agent) -> bool:
    """Say whether the agent has declared its work done, or that has landed."""
    return agent.work.landed or bool(agent.work.done_tip)


def _with_room(session: Session, present: Sequence[Agent], waiting: Sequence[Agent]) -> list[Agent]:
    """Choose the first of the waiting agents for which both the session and their machine have a place."""
    at_work = Counter(agent.host for agent in present if _occupies_a_place(agent))
    chosen = []
    for agent in waiting:
        if session.max_agents and at_work.total() >= session.max_agents:
            break
        if at_work[agent.host] < session.host_limits.get(agent.host or "", MAX_AGENTS):
            at_work[agent.host] += 1
            chosen.append(agent)
    return chosen


def _occupies_a_place(agent: Agent) -> bool:
    if finished(agent) or agent.launch.failure:
        return False
    return agent.phase in ("creating", "ready")
