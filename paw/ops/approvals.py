"""Operations that report on the permission prompts which were left to a person."""

import time
from typing import NamedTuple

from paw.automation.unattended import permission_log
from paw.ops.operation import operation
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import overview


class Waiting(NamedTuple):
    agent: Agent
    waiting_for: str | None
    seconds: int


@operation("anyone", "reads")
def tally(project: Project, caller: Caller, session: str) -> list[permission_log.Pattern]:
    """Count a session's prompts by pattern, the most frequent first."""
    return permission_log.tally(project, session)


@operation("anyone", "reads")
def pending(project: Project, caller: Caller) -> list[Waiting]:
    """List the agents that are waiting for a person now, the longest first."""
    if not project.session:
        return []
    views = [view for view in overview.current(project).views if view.state == "waiting"]
    views.sort(key=lambda view: view.agent.activity.since)
    now = time.time()
    return [Waiting(view.agent, view.waiting_for, int(now - view.agent.activity.since)) for view in views]
