"""The end of what each agent last said, and whether the person has yet to see it."""

from typing import NamedTuple

from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project
from paw.system.text import plain

MAX_CHARACTERS = 1000


class Reply(NamedTuple):
    text: str = ""
    at: float = 0.0  # nothing newer had been said by then
    unread: bool = False


def table(project: Project) -> Table[Reply]:
    """Return the replies, by agent id."""
    return project.table(tables.REPLIES, Reply)


def record(project: Project, agent_id: str, said: str, at: float) -> None:
    """Keep a new reply."""
    table(project).put(agent_id, Reply(ending(said), at, unread=True))


def ending(said: str) -> str:
    """Keep the end of a long reply, which is where its conclusion or question is."""
    text = plain(said[-2 * MAX_CHARACTERS :]).strip()
    if len(text) <= MAX_CHARACTERS:
        return text
    return "…" + text[1 - MAX_CHARACTERS :]


def mark_read(project: Project, agent_id: str, shown: str | None = None) -> None:
    """Record that the person has seen the reply. With `shown`, only if it is still that one."""
    replies = table(project)
    with project.db.transaction():
        reply = replies.get(agent_id)
        if reply and reply.unread and shown in (None, reply.text):
            replies.put(agent_id, reply._replace(unread=False))
