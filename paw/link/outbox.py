"""On a host: what its agents ask of the hub, kept in order until the hub has done it."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from paw.errors import Unreachable
from paw.link.channel import CALL_SECONDS, result_of
from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project

LOCK = "hub"  # held while the hub is connected
PATIENCE_SECONDS = 4  # for a call that can be left waiting. A helper gives up soon after this


class Call(NamedTuple):
    id: str
    uid: str  # of the agent that asks
    operation: str
    arguments: dict[str, Any]
    call_id: str = ""  # of the helper's call, which may be repeated
    can_wait: bool = True  # it is kept while the hub is away
    awaited: bool = True  # its caller is still there to take the reply
    reply: dict[str, Any] | None = None


def table(project: Project) -> Table[Call]:
    return project.table(tables.OUTBOX, Call)


def new_id() -> str:
    return os.urandom(12).hex()


def leave(project: Project, uid: str, operation: str, **arguments: Any) -> None:
    """Queue a call whose reply nobody needs."""
    call = Call(new_id(), uid, operation, arguments, awaited=False)
    table(project).put(call.id, call)


def drop_stale(project: Project) -> None:
    """Forget the questions and replies of an earlier connection, whose callers have given up."""
    with project.db.transaction():
        for call in table(project).all():
            if call.reply or not call.can_wait:
                table(project).delete(call.id)


def ask(project: Project, call: Call, hung_up: Callable[[], bool]) -> Any:
    """Return the hub's result. If that does not come, raise `Unreachable`; a call that can wait then stays queued."""
    calls = table(project)

    def reply() -> dict[str, Any] | None:
        stored = calls.get(call.id)
        return stored.reply if stored else None

    def is_in_vain() -> bool:
        """Say whether no reply can come. A new connection may have taken over at once, and dropped the call."""
        return hung_up() or not project.holder(LOCK) or not calls.get(call.id)

    calls.put(call.id, call)
    project.db.until(reply, PATIENCE_SECONDS if call.can_wait else CALL_SECONDS, is_in_vain)
    with project.db.transaction():
        answered = reply()
        if answered or not call.can_wait:
            calls.delete(call.id)
        else:
            calls.update(call.id, awaited=False)
    if not answered:
        raise Unreachable("the machine that coordinates this session is out of reach; carry on, and ask again later")
    return result_of(answered)
