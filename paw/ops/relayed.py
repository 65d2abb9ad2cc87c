"""The operations that a remote agent has the hub do. The hub runs no others for a host, and these as that agent."""

from collections.abc import Callable
from typing import Any

from paw.errors import Unreachable
from paw.link import outbox, wire
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project

Given = dict[str, Any]


def _nothing(given: Given) -> None:
    return None


def _all_queued(given: Given) -> list[Given]:
    return [{"agent_id": member, "seq": None, "state": "queued"} for member in given["member_ids"]]


# These are kept while the hub is away, and done once and in order. Each has what its caller gets meanwhile.
CAN_WAIT: dict[str, Callable[[Given], Any]] = {
    "agents.note": _nothing,
    "coordination.mark_seen": _nothing,
    "messages.acknowledge": _nothing,
    "messages.publish": lambda given: {"stream": given["topic"], "seq": None},
    "messages.send_all": _all_queued,
    "reports.answered_in_pane": _nothing,
    "reports.blocked": _nothing,
    "reports.hand_in": _nothing,
    "store.append": _nothing,
    "store.put": _nothing,
    "store.remove": _nothing,
}
NEED_ANSWER = frozenset(
    (
        "agents.star",
        "changes.diff",
        "changes.radar",
        "changes.summary",
        "changes.warnings",
        "coordination.events",
        "coordination.intent",
        "coordination.intents",
        "coordination.learned",
        "coordination.own_inbox",
        "coordination.protocol_inbox",
        "coordination.roster",
        "coordination.wait_for_events",
        "launch.add",
        "launch.fork",
        "lifecycle.remove",
        "messages.acknowledge_all",
        "messages.list_topics",
        "messages.peek",
        "naming.rename",
        "overview.session_status",
        "overview.session_summary",
        "prompts.tell_all",
        "store.get",
        "store.listed",
    )
)


def is_relayed(name: str) -> bool:
    return name in CAN_WAIT or name in NEED_ANSWER


def to_hub(project: Project, caller: Caller, agent: Agent, name: str, given: Given, result_kind: Any) -> Any:
    """Have the hub run an operation as this agent, and return its result."""
    arguments = {key: _named(value) for key, value in given.items() if not callable(value)}
    call = outbox.Call(outbox.new_id(), agent.uid, name, wire.encode(arguments), caller.call_id, name in CAN_WAIT)
    try:
        result = outbox.ask(project, call, caller.hung_up)
    except Unreachable:
        if not call.can_wait:
            raise
        result = CAN_WAIT[name](given)
    return wire.decode(result_kind, result)


def _named(value: Any) -> Any:
    """Put their branches in place of agents, as a door would."""
    if isinstance(value, Agent):
        return value.branch
    if isinstance(value, list):
        return [_named(item) for item in value]
    return value
