"""Turns the results of operations into the JSON objects that MCP tools answer with."""

from collections.abc import Callable
from typing import Any

from paw.land.picking import Picked
from paw.land.verify import Verdict
from paw.ops.checkout import MAX_BYTES, Unavailable
from paw.ops.files import Diff
from paw.ops.launch import Launched
from paw.ops.session import Paused, Purged, Stopped
from paw.radar.changes import Changes
from paw.radar.compare import Report
from paw.system.text import jsonable

Answer = dict[str, Any]

_NO_SESSION = "There is no session."
_PAUSE_OUTCOMES = {"active": "paused", "paused": "already_paused"}


def whole(result: object) -> Answer:
    """Answer with a result's own fields."""
    return dict(jsonable(result))


def under(key: str) -> Callable[[object], Answer]:
    """Answer with the result under one key."""
    return lambda result: {key: result}


def or_why_not(key: str) -> Callable[[object], Answer]:
    """Do the same, or put null there and the reason in `message`."""

    def render(result: object) -> Answer:
        if isinstance(result, Unavailable):
            return {key: None, "message": result.reason}
        return {key: result}

    return render


def published(_: object) -> Answer:
    return {"published": True}


def pages(paths: list[str]) -> Answer:
    return {"docs": [{"path": path} for path in paths]}


def diff(found: Diff) -> Answer:
    answer = found._asdict()
    if not found.message:
        del answer["message"]
    return answer


def changes(found: Changes) -> Answer:
    if not found.diff or len(found.diff) <= MAX_BYTES:
        return found._asdict() | {"truncated": False}
    return found._asdict() | {"diff": found.diff[:MAX_BYTES], "truncated": True}


def radar(report: Report) -> Answer:
    overlaps = [{"branches": found.branches, "files": found.files} for found in report.overlaps]
    breaks = report.breaks_as_json
    return {"conflicts": report.conflicts, "overlaps": overlaps, "unread": report.unread, "breaks_together": breaks}


def verdicts(found: list[Verdict]) -> Answer:
    return {"verdicts": [verdict._asdict() | {"passed": verdict.passed} for verdict in found]}


def picked(result: Picked) -> Answer:
    report = result.report
    return {
        "picked": result.agent.branch,
        "group": result.agent.group,
        "removed": [removed.agent.branch for removed in report.removed],
        "starred": [agent.branch for agent in report.starred],
        "warnings": report.warnings,
    }


def launched(result: Launched) -> Answer:
    agents = []
    for agent in result.agents:
        agents.append({"branch": agent.branch, "agent_id": agent.id, "worktree_path": agent.path})
    return {
        "outcome": result.outcome,
        "session_name": result.session,
        "agents": agents,
        "attach_command": "git paw attach",
        "orchestrator_context": result.orchestrator_context,
        "output": "\n".join(result.output),
        "warnings": result.warnings,
    }


def paused(result: Paused) -> Answer:
    if not result.session:
        return _ended(None, _NO_SESSION, outcome="no_session")
    outcome = _PAUSE_OUTCOMES.get(result.was, "already_stopped")
    return _ended(result.session, f"Session '{result.session}' was {result.was}.", outcome=outcome)


def stopped(result: Stopped) -> Answer:
    output = f"Session '{result.session}' is stopped." if result.session else _NO_SESSION
    return _ended(result.session, output, outcome=result.outcome)


def purged(result: Purged) -> Answer:
    if not result.sessions:
        return _ended(None, _NO_SESSION, deleted=[], retained=[])
    deleted = []
    retained = []
    lines = []
    for removed in result.report.removed:
        branch = removed.agent.branch
        if removed.branch and removed.branch.delete:
            deleted.append(branch)
        elif removed.branch:
            retained.append(branch)
        lines.append(f"Removed {branch}")
        saved = [*removed.unsaved, *removed.kept.names]
        if saved:
            lines.append(f"`git paw undo {branch}` brings back {', '.join(saved)}")

    warnings = list(result.report.warnings)
    for agent in result.report.starred:
        warnings.append(f"{agent.branch} is starred, and was left alone")
    return _ended(result.sessions[0], "\n".join(lines), deleted=deleted, retained=retained, warnings=warnings)


def _ended(name: str | None, output: str, **more: object) -> Answer:
    return {"no_session": name is None, "session_name": name, "output": output, "warnings": [], **more}
