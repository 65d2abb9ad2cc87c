"""What `status` says of a session: itself, its broker and each agent. Nothing here asks git."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from paw.mail import board
from paw.panes import broker_runs
from paw.panes.live import BROKER, Presence
from paw.state.project import Project
from paw.status import overview
from paw.status.agents import AgentStatus, statuses


class Summary(NamedTuple):
    document: dict[str, Any]  # as `status --json` prints it
    agents: Sequence[AgentStatus]
    all_exited: bool
    slow_warning: str  # if the radar cannot watch every worktree


def of(project: Project, for_host: bool = False) -> Summary | None:
    """Sum up the session, if there is one. On a host the broker's address would mean nothing, so it is left out."""
    if not project.session:
        return None
    presence = overview.current(project)
    agents = statuses(project, presence.views)
    document = _document(project, presence, agents)
    if for_host and "broker" in document:
        document["broker"]["url"] = None
    slow = document["slow_radar"]
    warning = board.slow_warning(list(slow), next(iter(slow.values())).reason) if slow else ""
    return Summary(document, agents, presence.all_exited, warning)


def _document(project: Project, presence: Presence, agents: list[AgentStatus]) -> dict[str, Any]:
    session = presence.session
    uptime = broker_runs.uptime(project)
    document = {
        "session": presence.home.session if presence.home else session.name,
        "status": presence.status,
        "mode": session.mode,
        "tmux_running": bool(presence.home),
        "worktrees": [status.as_json() for status in agents],
        "conflicts": board.collisions(project).all(),
        "slow_radar": board.slow(project).items(),
    }
    if session.broker:
        document["broker"] = {
            "url": session.origin,
            "state": _broker_state(presence, uptime),
            "uptime_seconds": None if uptime is None else int(uptime),
        }
    if uptime is not None:
        document["wave"] = board.wave(project)
    return document


def _broker_state(presence: Presence, uptime: float | None) -> str:
    has_pane = BROKER in presence.parts
    if uptime is not None:
        return "running" if has_pane else "leftover"
    if has_pane:
        return "starting"
    if presence.status == "paused":
        return "paused"
    if presence.status == "active" and not presence.session.broker_stopped:
        return "not responding"
    return "stopped"
