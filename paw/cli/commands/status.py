"""Shows the session, its broker, and what each agent is doing."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any

from paw.cli import options, terminal
from paw.state.project import Project
from paw.status import summary, wording
from paw.status.agents import AgentStatus
from paw.status.summary import Summary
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
    found = _summary(project)
    if found:
        document = found.document
        if not args.json:
            _show_session(found)
            _show_agents(project, found.agents)
    elif not args.json:
        terminal.say("No session for this repo. Start one with: git paw start")
    if project.governed:
        from paw.caws import report

        document["governance"] = report.status(project)
        if not args.json:
            terminal.say("\n".join(["", *report.status_lines(document["governance"])]))
    if args.json:
        terminal.emit(document)


def _summary(project: Project) -> Summary | None:
    if not project.is_hosted:
        return summary.of(project)
    from paw.ops import callers, listing  # only the hub sees everyone, and elsewhere these would slow the command

    return listing.session(project, callers.of_process(project, project.here))


def _show_session(found: Summary) -> None:
    document = found.document
    status = document["status"]
    mode = "" if document["mode"] == "bare" else " (supervisor mode)"
    terminal.say(f"Session: {document['session']}{mode}")
    terminal.say(f"Status:  {_LIGHTS[status]} {status}")
    if document["tmux_running"] and found.all_exited:
        terminal.say("  ↳ agent panes exited — run 'git paw start' to recover them")
    elif status in _HINTS:
        terminal.say(f"  ↳ {_HINTS[status]}")
    terminal.say(f"Tmux:    {'running' if document['tmux_running'] else 'not running'}")

    broker = document.get("broker")
    if broker:
        terminal.say(f"Broker:  {broker['url'] or 'on the hub'} ({_broker_in_words(broker, len(found.agents))})")
    wave = document.get("wave")
    if wave and wave["stalled"]:
        idle = age(wave["idle_seconds"]).replace(" ", "")
        terminal.say(f"  ↳ wave stalled — no progress for {idle}")
    if found.slow_warning:
        terminal.warn(found.slow_warning)


def _broker_in_words(broker: dict[str, Any], agent_count: int) -> str:
    state: str = broker["state"]
    if state == "running":
        return f"running, {counted(agent_count, 'agent')}, up {age(broker['uptime_seconds'])}"
    if state == "leftover":
        return "a leftover broker with no live session host"
    if state == "not responding":
        return "not responding; run 'git paw broker start'"
    return state


def _show_agents(project: Project, agents: Sequence[AgentStatus]) -> None:
    if not agents:
        return
    rows = []
    for status in agents:
        agent = status.agent
        is_elsewhere = agent.host or project.is_hosted
        shortest_path = agent.path if is_elsewhere else min(agent.path, os.path.relpath(agent.path), key=len)
        remark = wording.remark(status)
        rows.append((agent.branch, agent.name or "", agent.host or "", agent.cli, status.state, shortest_path, remark))
    terminal.say()
    terminal.table(("BRANCH", "NAME", "HOST", "CLI", "STATE", "WORKTREE", ""), rows)
