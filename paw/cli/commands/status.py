"""Shows the session, its broker, and what each agent is doing."""

import os
from argparse import ArgumentParser, Namespace
from typing import Any

from paw.broker import control
from paw.cli import options, terminal
from paw.mail import board
from paw.panes.live import BROKER, Presence
from paw.state.project import Project
from paw.status import overview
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
        document = _document(project, here := overview.current(project))
        if not args.json:
            _show(document, here)
    elif not args.json:
        terminal.say("No session for this repo. Start one with: git paw start")
    if project.governed:
        from paw.caws import report

        document["governance"] = report.status(project)
        if not args.json:
            terminal.say("\n".join(["", *report.status_lines(document["governance"])]))
    if args.json:
        terminal.emit(document)


def _document(project: Project, here: Presence) -> dict[str, Any]:
    session, uptime = here.session, control.uptime(project)
    document = {
        "session": here.home.session if here.home else session.name,
        "status": here.status,
        "mode": session.mode,
        "tmux_running": bool(here.home),
        "worktrees": overview.entries(project, here.views),
        "conflicts": board.collisions(project).all(),
        "slow_radar": board.slow(project).items(),
    }
    if session.broker:
        seconds = None if uptime is None else int(uptime)
        document["broker"] = {"url": session.origin, "state": _broker_state(here, uptime), "uptime_seconds": seconds}
    return document | ({} if uptime is None else {"wave": board.wave(project)})


def _broker_state(here: Presence, uptime: float | None) -> str:
    if uptime is not None:
        return "running" if BROKER in here.parts else "leftover"
    if BROKER in here.parts:
        return "starting"
    if here.status == "paused":
        return "paused"
    return "not responding" if here.status == "active" and not here.session.broker_stopped else "stopped"


def _show(document: dict[str, Any], here: Presence) -> None:
    status, entries = document["status"], document["worktrees"]
    terminal.say(f"Session: {document['session']}" + (" (supervisor mode)" if document["mode"] != "bare" else ""))
    terminal.say(f"Status:  {_LIGHTS[status]} {status}")
    if here.home and here.all_exited:
        terminal.say("  ↳ agent panes exited — run 'git paw start' to recover them")
    elif status in _HINTS:
        terminal.say(f"  ↳ {_HINTS[status]}")
    terminal.say(f"Tmux:    {'running' if here.home else 'not running'}")
    if broker := document.get("broker"):
        detail = {
            "running": f"running, {counted(len(entries), 'agent')}, up {age(broker['uptime_seconds'] or 0)}",
            "leftover": "a leftover broker with no live session host",
            "not responding": "not responding; run 'git paw broker start'",
        }.get(broker["state"], broker["state"])
        terminal.say(f"Broker:  {broker['url']} ({detail})")
    if document.get("wave", {}).get("stalled"):
        terminal.say(f"  ↳ wave stalled — no progress for {age(document['wave']['idle_seconds']).replace(' ', '')}")
    if slow := document["slow_radar"]:
        terminal.warn(board.slow_warning(list(slow), next(iter(slow.values())).reason))
    if entries:
        terminal.say()
        rows = [
            (
                one["branch"],
                one["name"] or "",
                one["cli"],
                one["state"],
                _near(one["worktree_path"]),
                overview.remark(one),
            )
            for one in entries
        ]
        terminal.table(("BRANCH", "NAME", "CLI", "STATE", "WORKTREE", ""), rows)


def _near(path: str) -> str:
    return min(path, os.path.relpath(path), key=len)
