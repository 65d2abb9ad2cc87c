"""Where each operation runs when a remote agent asks for it: on the hub, on its own host, or nowhere.

The hub runs none for a host but those listed as its own here, and these as that agent. What is in no list is refused,
and a test fails for an operation that a worker may ask and that has no place.
"""

from collections.abc import Callable
from typing import Any

from paw.errors import Unreachable
from paw.link import outbox, wire
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.text import one_line

Given = dict[str, Any]


def _nothing(given: Given) -> None:
    return None


def _all_queued(given: Given) -> list[Given]:
    return [{"agent_id": member, "seq": None, "state": "queued"} for member in given["member_ids"]]


# These are kept while the hub is away, and done once and in order. Each has what its caller gets meanwhile.
CAN_WAIT: dict[str, Callable[[Given], Any]] = {
    "agents.note": lambda given: one_line(given["text"]),
    "caws.record_evidence": lambda given: {"seq": None, "spec_id": given["spec_id"]},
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
# These fail while the hub is away.
NEED_ANSWER = frozenset(
    (
        "agents.children",
        "agents.every",
        "agents.star",
        "approvals.pending",
        "approvals.tally",
        "changes.coverage",
        "caws.check_log",
        "caws.list_evidence",
        "changes.diff",
        "changes.radar",
        "changes.summary",
        "changes.warnings",
        "checkpoints.listed",
        "checkpoints.restore",
        "coordination.events",
        "coordination.intent",
        "coordination.intents",
        "coordination.learned",
        "coordination.own_inbox",
        "coordination.protocol_inbox",
        "coordination.roster",
        "coordination.wait_for_events",
        "files.branches",
        "files.commits",
        "files.diff",
        "held_comments.listed",
        "launch.add",
        "launch.fork",
        "launch.preview",
        "lifecycle.go_on",
        "lifecycle.remove",
        "lifecycle.restart",
        "lifecycle.stop",
        "listing.agents",
        "listing.details",
        "listing.session",
        "mcp_servers.listed",
        "mcp_servers.logs",
        "messages.acknowledge_all",
        "messages.list_topics",
        "messages.peek",
        "naming.rename",
        "overview.session_status",
        "overview.session_summary",
        "prompts.listeners",
        "prompts.tell_all",
        "scenarios.every",
        "scenarios.status",
        "store.get",
        "store.listed",
        "work.send_bases",
        "supervising.last_reports",
        "supervising.uncommitted",
        "tasks.build",
        "tokens.count",
        "triggers.every",
        "triggers.status",
        "triggers.unread",
    )
)
# These work on the agent's own worktree, pane and checkout, or only prepare a call that goes to the hub.
# Here and below, the name of a module stands for those of its operations that do not go to the hub.
ON_ITS_HOST = frozenset(
    (
        "agents.find",
        "agents.mark_read",
        "caws",
        "coordination.watch",
        "documents",
        "files",
        "hooks",
        "launch.check_machine",
        "lifecycle.migrate",
        "messages.children",
        "messages.parent",
        "messages.read",
        "messages.recipient",
        "messages.send",
        "output",
        "panes",
        "prompts.tell",
        "prompts.type_raw",
        "reports.ask",
        "reports.done",
        "reports.intend",
        "reports.publish",
        "reports.speak_for",
        "reports.status",
        "sandbox",
        "supervising.learn",
        "work",
        "worktrees",
    )
)
# Only the person's own screens use these. Some would let a host read any object of the hub's repository.
NOT_FOR_A_HOST = frozenset(("board", "changes.both_sides", "prompts.await_delivery", "review"))
HUB = "the hub"  # on a host, this stands for the machine of the hub's own agents


def is_relayed(name: str) -> bool:
    return name in CAN_WAIT or name in NEED_ANSWER


def stays_on_host(name: str) -> bool:
    module, _, _ = name.partition(".")
    return name in ON_ITS_HOST or module in ON_ITS_HOST


def everyone(project: Project, caller: Caller) -> list[Agent]:
    """On a host: list all agents of the session. Those that are here are this machine's records, and have no `host`."""
    here = {agent.uid: agent for agent in project.agents.all()}
    asker = next(agent for agent in here.values() if agent.id == caller.member)
    found = []
    for agent in to_hub(project, caller, asker, "agents.every", {}, list[Agent]):
        found.append(here.get(agent.uid) or agent._replace(host=agent.host or HUB))
    return found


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
