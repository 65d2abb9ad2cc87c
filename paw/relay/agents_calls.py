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
from paw.state.model import Task
from paw.state.project import Project

_GIVEN_BY_HUB = ("project", "caller", "return")
_NOT_FROM_A_DOOR = ("env", "fork_of", "group", "name", "starred")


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
    for task in given.get("tasks", ()):
        _check_task(task)
    call_id = f"{call.uid} {call.call_id or call.id}"
    caller = callers.of_member(speakers[0].id)._replace(call_id=call_id, hung_up=hung_up)
    return wire.encode(operation(project, caller, **given))


def _check_task(task: Task) -> None:
    """Refuse what no door lets a worker put in a task. The planner trusts these fields, which name other agents."""
    for field in _NOT_FROM_A_DOOR:
        if getattr(task, field):
            raise Forbidden(f"a host may not set the {field} of a task")


def do_once(project: Project, host: str, call: Call) -> dict[str, Any] | None:
    """Run a call that could wait, and return its reply; or None if it has been done for an earlier connection."""
    key = f"{host} {call.id}"
    failed_key = f"{key} failed"
    if project.db.query("SELECT 1 FROM calls WHERE id = ?", key):
        return None
    if project.db.query("SELECT 1 FROM calls WHERE id = ?", failed_key):
        return {"error": f"{call.operation} was refused, and the reason was lost with the connection; try it again"}
    if call.operation not in relayed.CAN_WAIT:
        return {"error": f"{call.operation[:100]} cannot be queued"}
    reply = channel.answer(lambda: do(project, host, call))
    if reply.get("kind") == "Fault":  # a full disk, say: the host keeps the call, and brings it again
        raise channel.Fault(reply["error"])
    project.db.execute(
        "INSERT OR IGNORE INTO calls VALUES (?, ?)", failed_key if "error" in reply else key, time.time()
    )
    return reply
