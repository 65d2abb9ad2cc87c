"""On the hub: runs the operations that remote agents ask for, each with no more rights than that agent has."""

import importlib
import time
from collections.abc import Callable
from typing import Any

from paw.errors import Forbidden
from paw.link import channel, wire
from paw.link.outbox import Call
from paw.ops import callers, relayed
from paw.ops.operation import AGENT_TYPES
from paw.state.project import Project

_GIVEN_BY_HUB = ("project", "caller", "return")


def do(project: Project, host: str, call: Call, hung_up: Callable[[], bool] = bool) -> Any:
    """Run a call, and return its result for the wire."""
    speakers = [agent for agent in project.agents.all() if agent.uid == call.uid and agent.host == host]
    if not speakers:
        raise Forbidden("this agent is no longer part of the session")
    if not relayed.is_relayed(call.operation):
        raise Forbidden(f"a host may not ask for {call.operation[:100]}")
    module, _, name = call.operation.partition(".")
    operation = getattr(importlib.import_module(f"paw.ops.{module}"), name)
    given = {}
    for key, value in call.arguments.items():
        kind = operation.function.__annotations__.get(key)
        if kind is None or key in _GIVEN_BY_HUB:
            raise Forbidden(f"{call.operation} takes no {key[:100]}")
        given[key] = wire.decode(AGENT_TYPES.get(kind, kind), value)
    call_id = f"{call.uid} {call.call_id or call.id}"
    caller = callers.of_member(speakers[0].id)._replace(call_id=call_id, hung_up=hung_up)
    return wire.encode(operation(project, caller, **given))


def do_once(project: Project, host: str, call: Call) -> dict[str, Any] | None:
    """Run a call that could wait, and return its reply; or None if an earlier connection brought it already."""
    key = f"{host} {call.id}"
    if project.db.query("SELECT 1 FROM calls WHERE id = ?", key):
        return None
    if call.operation not in relayed.CAN_WAIT:
        return {"error": f"{call.operation[:100]} cannot be queued"}
    reply = channel.answer(lambda: do(project, host, call))
    if reply.get("kind") == "Fault":  # a full disk, say: the host keeps the call, and brings it again
        raise channel.Fault(reply["error"])
    project.db.execute("INSERT OR IGNORE INTO calls VALUES (?, ?)", key, time.time())
    return reply
