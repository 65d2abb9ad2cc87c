"""Operations that sum up the session for a program."""

from collections import Counter
from typing import Any, NamedTuple

from paw.mail import board
from paw.ops import callers
from paw.ops.operation import operation
from paw.panes import live
from paw.state import groups
from paw.state.caller import Caller
from paw.state.project import Project
from paw.status import listing


class Summary(NamedTuple):
    name: str
    status: str
    agent_count: int
    agents_by_status: dict[str, int]
    agents_by_state: dict[str, int]


@operation("anyone", "reads")
def session_status(project: Project, caller: Caller) -> dict[str, Any] | None:
    """Describe the session and each agent: its `state` as git-paw sees it, and the `status` that it last reported."""
    if not project.session:
        return None
    here, statuses = listing.survey_branches(project)
    reported = {row["agent_id"]: row for row in board.members(project)}
    rivals = groups.rival_ids(project, caller.worker_id or "")  # whose notes and replies are not for it
    agents = []
    for status in statuses:
        if status.agent.id in rivals:
            continue
        agents.append(reported.get(status.agent.id, {}) | status.as_branch_json())
    session: dict[str, Any] = {
        "name": here.session.name,
        "mode": here.session.mode,
        "status": here.status,
        "paused": here.status == "paused",
        "agent_count": len(agents),
        "agents": agents,
    }
    if live.broker_pid(project):
        session["broker_url"] = None if callers.is_on_a_host(project, caller) else here.session.origin
        session["wave"] = board.wave(project)
    return session


@operation("anyone", "reads")
def session_summary(project: Project, caller: Caller) -> Summary | None:
    """Sum up the session in a few numbers."""
    session = session_status(project, caller)
    if not session:
        return None
    by_status = Counter(agent["status"] for agent in session["agents"])
    by_state = Counter(agent["state"] for agent in session["agents"])
    return Summary(session["name"], session["status"], session["agent_count"], by_status, by_state)
