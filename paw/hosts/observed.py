"""What each agent's host last saw of it. Landing and automation read this, in place of tmux and the worktree."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from paw.state import tables
from paw.state.database import Table
from paw.state.model import Agent, Failure, Interruption
from paw.state.project import Project


class Observed(NamedTuple):
    """An agent's pane, as `Host.refresh` found it. No time is kept, so an unchanged look wakes nobody."""

    state: str  # as `status` shows it
    waiting_for: str | None = None
    running: bool = False
    exit_code: int | None = None
    interrupted: Interruption | None = None
    interruption_detail: str = ""
    due: bool = False  # it is queued, and its turn has come

    @property
    def interruption(self) -> Failure | None:
        if not self.interrupted:
            return None
        return Failure(self.interrupted, self.interruption_detail)


class Uncommitted(NamedTuple):
    """What an agent's worktree holds that its branch does not, as `Host.refresh_worktrees` found it."""

    changed: Sequence[str] = ()
    unreadable: str = ""  # why the worktree could not be read


class ObservedAgent(NamedTuple):
    agent: Agent
    seen: Observed


def agents(project: Project) -> dict[str, ObservedAgent]:
    """Return, by id, each agent that its host has seen."""
    stored = states(project).items()
    found = {}
    for agent in project.agents.all():
        if agent.id in stored:
            found[agent.id] = ObservedAgent(agent, stored[agent.id])
    return found


def states(project: Project) -> Table[Observed]:
    return project.table(tables.OBSERVED, Observed)


def uncommitted(project: Project) -> Table[Uncommitted]:
    return project.table(tables.OBSERVED_UNCOMMITTED, Uncommitted)


def save(project: Project, table: Table[Any], found: Mapping[str, tuple[Any, ...]]) -> None:
    """Store a host's findings by agent id. Where nothing has changed, this does not wait for other writers."""
    stored = table.items()
    changed = [agent_id for agent_id in found if stored.get(agent_id) != found[agent_id]]
    if not changed:
        return
    with project.db.transaction():
        for agent_id in changed:
            if project.agents.get(agent_id):  # it may have been removed since the look
                table.put(agent_id, found[agent_id])
