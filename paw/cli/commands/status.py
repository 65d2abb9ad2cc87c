"""Shows the session, its broker, and what each agent is doing."""

import os
from argparse import ArgumentParser, Namespace
from typing import Any

from paw.cli import options, terminal
from paw.mail import board
from paw.panes import broker_runs
from paw.panes.live import BROKER, Presence
from paw.state.project import Project
from paw.status import overview, wording
from paw.status.agents import AgentStatus, statuses
from paw.system.text import age, counted

_LIGHTS = {"active": "🟢", "paused": "🔵", "stopped": "🟡", "stale": "🔴"}
_HINTS = {
    "paused": "run 'git paw start' to resume",
    "stopped": "run 'git paw start' to recover it",
    "stale": "its tmux session is gone — run 'git paw start' to recover it; no work is lost",
}


def configure(parser: ArgumentParser) -> None:
    options.add_json(parser)


def run(args: Namespace) -> None:
    project = Project.find()
    document: dict[str, Any] = {"session": None}
    if project.session:
        presence = overview.current(project)
        agents = statuses(project, presence.views)
        document = _document(project, presence, agents)
        if not args.json:
            _show_session(document, presence)
            _show_agents(agents)
    elif not args.json:
        terminal.say("No session for this repo. Start one with: git paw start")
    if project.governed:
        from paw.caws import report

        document["governance"] = report.status(project)
        if not args.json:
            terminal.say("\n".join(["", *report.status_lines(document["governance"])]))
    if args.json:
        terminal.emit(document)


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


def _show_session(document: dict[str, Any], presence: Presence) -> None:
    status = presence.status
    mode = "" if presence.session.mode == "bare" else " (supervisor mode)"
    terminal.say(f"Session: {document['session']}{mode}")
    terminal.say(f"Status:  {_LIGHTS[status]} {status}")
    if presence.home and presence.all_exited:
        terminal.say("  ↳ agent panes exited — run 'git paw start' to recover them")
    elif status in _HINTS:
        terminal.say(f"  ↳ {_HINTS[status]}")
    terminal.say(f"Tmux:    {'running' if presence.home else 'not running'}")

    broker = document.get("broker")
    if broker:
        terminal.say(f"Broker:  {broker['url']} ({_broker_in_words(broker, len(presence.views))})")
    wave = document.get("wave")
    if wave and wave["stalled"]:
        idle = age(wave["idle_seconds"]).replace(" ", "")
        terminal.say(f"  ↳ wave stalled — no progress for {idle}")
    slow = document["slow_radar"]
    if slow:
        first = next(iter(slow.values()))
        terminal.warn(board.slow_warning(list(slow), first.reason))


def _broker_in_words(broker: dict[str, Any], agent_count: int) -> str:
    state: str = broker["state"]
    if state == "running":
        return f"running, {counted(agent_count, 'agent')}, up {age(broker['uptime_seconds'])}"
    if state == "leftover":
        return "a leftover broker with no live session host"
    if state == "not responding":
        return "not responding; run 'git paw broker start'"
    return state


def _show_agents(agents: list[AgentStatus]) -> None:
    if not agents:
        return
    rows = []
    for status in agents:
        agent = status.agent
        shortest_path = agent.path if agent.host else min(agent.path, os.path.relpath(agent.path), key=len)
        remark = wording.remark(status)
        rows.append((agent.branch, agent.name or "", agent.host or "", agent.cli, status.state, shortest_path, remark))
    terminal.say()
    terminal.table(("BRANCH", "NAME", "HOST", "CLI", "STATE", "WORKTREE", ""), rows)
