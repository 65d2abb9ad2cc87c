"""Remembers which commit of each agent the person last reviewed, and what they said of it.

Listings read this for every row, so it runs no program and imports little.
"""

from typing import Literal, NamedTuple

from paw.state import tables
from paw.state.database import Table
from paw.state.model import Agent
from paw.state.project import Project

Outcome = Literal["approved", "commented"]
State = Literal["approved", "commented", "changed"]


class Verdict(NamedTuple):
    outcome: Outcome
    tip: str  # the commit that was read
    start: str  # the commit or tree that held all that `tip` had taken from others
    at: float


def last(project: Project, agent: Agent) -> Verdict | None:
    """Return the agent's last review, if it has had one."""
    return _table(project).get(key_of(agent))


def state(project: Project, agent: Agent, tip: str | None) -> State | None:
    """Say how the review of an agent stands, given its branch's present commit."""
    verdict = last(project, agent)
    if not verdict or not tip:
        return None
    if verdict.tip != tip:
        return "changed"
    return verdict.outcome


def is_approved(project: Project, agent: Agent, commit: str) -> bool:
    return state(project, agent, commit) == "approved"


def record(project: Project, agent: Agent, verdict: Verdict) -> None:
    _table(project).put(key_of(agent), verdict)


def key_of(agent: Agent) -> str:
    """Return the key of an agent's review. A later agent on the same branch has another."""
    return f"{agent.id} {agent.uid}"


def _table(project: Project) -> Table[Verdict]:
    return project.table(tables.REVIEWS, Verdict)
