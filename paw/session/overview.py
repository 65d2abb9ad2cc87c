"""The session as `status`, `list`, the dashboard and MCP all report it."""

from collections import Counter
from typing import Any

from paw.mail import board, deliveries
from paw.session import presence
from paw.session.presence import AgentView, Presence
from paw.state.project import Project
from paw.system.text import one_line

# Those that need a person come first.
URGENCY = ("waiting", "missing", "exited", "idle", "unknown", "working", "starting", "queued", "stopped", "landed")


def current(project: Project) -> Presence:
    """With no broker to keep the agents' states true, this reads their hooks and screens first."""
    here = presence.look(project)
    if presence.broker_pid(project) or not any(view.running for view in here.views):
        return here
    if presence.BROKER in here.parts:  # it is just starting
        return here
    from paw.session import observer, spool

    for view in here.views:
        spool.absorb_hooks(project, view.agent)
    observer.Observer(project).look()
    return presence.look(project)


def by_urgency(views: list[AgentView]) -> list[AgentView]:
    return sorted(views, key=lambda view: URGENCY.index(view.state))


def entries(project: Project, views: list[AgentView]) -> list[dict[str, Any]]:
    """What can be said of each agent without asking git."""
    rivals, pulls = board.rivals(project), board.pull_requests(project).items()
    queued = Counter(delivery.agent_id for delivery in deliveries.table(project).all() if delivery.wakes)
    return [
        {
            "branch": agent.branch,
            "agent_id": agent.id,
            "name": agent.name,
            "cli": agent.cli,
            "model": agent.model,
            "worktree_path": agent.path,
            "base": agent.base,
            "state": state,
            "waiting_for": waiting_for,
            "pane_id": pane and pane.id,
            "exit_code": int(pane.exit) if pane and pane.exit else None,
            "cli_session_id": agent.conversation,
            "note": agent.note or None,
            "done": bool(agent.done_tip),
            "rejected": agent.rejected[1] if agent.rejected and not agent.landed else None,
            "failure": agent.failure or None,
            "after": list(agent.after),
            "parent": agent.parent,
            "starred": agent.starred,
            "headless": agent.headless,
            "queued_messages": queued[agent.id],
            "conflicts": rivals.get(agent.branch, []),
            "pr": pulls[agent.id]._asdict() if agent.id in pulls else None,
        }
        for agent, state, waiting_for, pane in views
    ]


def remark(entry: dict[str, Any]) -> str:
    """What a person should know about one of those entries, in a few words."""
    parts: list[Any] = [
        entry["conflicts"] and f"conflicts with {', '.join(entry['conflicts'])}",
        entry["waiting_for"],
        entry["failure"] and f"could not start (`git paw restart` tries again): {one_line(entry['failure'])}",
        entry["rejected"] and f"rejected ({entry['rejected']})",
        entry["state"] == "queued" and entry["after"] and f"after {', '.join(entry['after'])}",
        entry["exit_code"] and f"exit status {entry['exit_code']}",
        entry["queued_messages"] and f"{entry['queued_messages']} queued",
        entry["done"] and entry["state"] != "landed" and not entry["rejected"] and "done",
        entry["note"],
    ]
    return "; ".join(filter(None, parts))
