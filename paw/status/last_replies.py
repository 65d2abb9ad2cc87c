"""Finds each agent's last reply. A hook reports it where it can; otherwise it is read once for each turn."""

from collections.abc import Sequence
from contextlib import suppress

from paw.delivery import replies
from paw.delivery.replies import Reply
from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project


def current(project: Project, agents: Sequence[Agent]) -> dict[str, Reply]:
    """Return the replies by agent id."""
    known = replies.table(project).items()
    for agent in agents:
        if _may_have_spoken(agent, known.get(agent.id, Reply())):
            with suppress(PawError):  # as with a broken config, which must not hide the agents
                known[agent.id] = _read(project, agent)
    return known


def _may_have_spoken(agent: Agent, last: Reply) -> bool:
    activity = agent.activity
    if agent.host or activity.state not in ("idle", "unknown") or activity.since <= last.at:
        return False
    return bool(activity.turns or agent.launch.prompted)


def _read(project: Project, agent: Agent) -> Reply:
    """Read the reply from the transcript, and keep it."""
    from paw.status import conversation  # it loads every CLI's reader

    text = replies.ending(conversation.last_said(project, agent))
    at = agent.activity.since
    table = replies.table(project)
    with project.db.transaction():
        project.fresh(agent)
        reply = table.get(agent.id) or Reply()
        if reply.at >= at:  # a hook has spoken meanwhile
            return reply
        if text and text != reply.text:
            reply = Reply(text, unread=True)
        reply = reply._replace(at=at)
        table.put(agent.id, reply)
    return reply
