"""The session as `status`, `list`, the dashboard and MCP all report it."""

import time
from collections import Counter
from typing import Any, Literal

from paw.mail import board, deliveries
from paw.panes import live
from paw.panes.live import AgentView, Presence
from paw.state.project import Project
from paw.status import interruptions
from paw.system.text import one_line

# Those that need a person come first.
URGENCY = ("waiting", "missing", "exited", "idle", "unknown", "working", "starting", "queued", "stopped", "landed")


def current(project: Project) -> Presence:
    """With no broker to keep the agents' states true, this reads their hooks and screens first."""
    here = live.look(project)
    if live.broker_pid(project) or not any(view.running or view.agent.launch.id for view in here.views):
        return here
    if live.BROKER in here.parts:  # it is just starting
        return here
    from paw.delivery import screens, spool

    for view in here.views:
        spool.absorb_hooks(project, view.agent)
    screens.Observer(project).look()
    return live.look(project)


def by_urgency(views: list[AgentView]) -> list[AgentView]:
    return sorted(views, key=lambda view: URGENCY.index(view.state))


def entries(project: Project, views: list[AgentView]) -> list[dict[str, Any]]:
    """Say what can be said of each agent without asking git."""
    rivals = board.rivals(project)
    pulls = board.pull_requests(project).items()
    queued = Counter(delivery.agent_id for delivery in deliveries.table(project).all() if delivery.wakes)
    found = []
    for view in views:
        agent = view.agent
        pull = pulls.get(agent.id)
        entry = _entry(view)
        entry["queued_messages"] = queued[agent.id]
        entry["conflicts"] = rivals.get(agent.branch, [])
        entry["pr"] = pull._asdict() if pull else None
        found.append(entry)
    return found


def _entry(view: AgentView) -> dict[str, Any]:
    agent = view.agent
    pane = view.pane
    failure = interruptions.of(view)
    return {
        "branch": agent.branch,
        "agent_id": agent.id,
        "uid": agent.uid,
        "name": agent.name,
        "cli": agent.cli,
        "model": agent.model,
        "worktree_path": agent.path,
        "base": agent.base,
        "state": view.state,
        "waiting_for": view.waiting_for,
        "waiting_on": waiting_on(view),
        "interrupted": failure.kind if failure else None,
        "interruption_detail": failure.text if failure else None,
        "pane_id": pane and pane.id,
        "exit_code": int(pane.exit) if pane and pane.exit else None,
        "cli_session_id": agent.launch.conversation,
        "note": agent.work.note_shown(time.time()) or None,
        "done": bool(agent.work.done_tip),
        "rejected": agent.work.rejected[1] if agent.work.rejected and not agent.work.landed else None,
        "failure": agent.launch.failure or None,
        "after": list(agent.after),
        "parent": agent.parent,
        "starred": agent.starred,
        "headless": agent.headless,
    }


def waiting_on(view: AgentView) -> Literal["dialog", "question"] | None:
    """Say whether a waiting agent waits at a dialog of its CLI, or for the answer to a question."""
    if view.state != "waiting":
        return None
    return "dialog" if view.agent.activity.state == "waiting" else "question"


def remark(entry: dict[str, Any]) -> str:
    """Say in a few words what a person should know about one of those entries."""
    parts = []
    if entry["interrupted"]:
        parts.append(interruptions.described(entry["interrupted"], one_line(entry["interruption_detail"], 80)))
    if entry["conflicts"]:
        parts.append(f"conflicts with {', '.join(entry['conflicts'])}")
    if entry["waiting_for"]:
        parts.append(entry["waiting_for"])
    if entry["failure"]:
        parts.append(f"could not start (`git paw restart` tries again): {one_line(entry['failure'])}")
    if entry["rejected"]:
        parts.append(f"rejected ({entry['rejected']})")
    if entry["state"] == "queued" and entry["after"]:
        parts.append(f"after {', '.join(entry['after'])}")
    if entry["exit_code"]:
        parts.append(f"exit status {entry['exit_code']}")
    if entry["queued_messages"]:
        parts.append(f"{entry['queued_messages']} queued")
    if entry["done"] and entry["state"] != "landed" and not entry["rejected"]:
        parts.append("done")
    if entry["note"]:
        parts.append(entry["note"])
    return "; ".join(parts)
