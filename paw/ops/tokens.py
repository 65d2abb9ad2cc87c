"""The operation that counts what the agents have spent."""

from typing import NamedTuple

from paw.ai_clis.transcripts.tokens import add_up
from paw.ops.operation import operation
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import tokens
from paw.status.tokens import Count


class Spending(NamedTuple):
    agent: Agent
    tokens: Count
    cost_usd: float | None  # only a headless run reports one


class Bill(NamedTuple):
    agents: list[Spending]
    total: Count


@operation("anyone", "reads")
def count(project: Project, caller: Caller, agent: Agent | None = None) -> Bill:
    """Count the tokens of one agent, or of all."""
    counts = tokens.counts(project)
    found = []
    for one in [agent] if agent else project.agents.all():
        found.append(Spending(one, counts.get(one.id, Count()), tokens.cost(project, one)))
    return Bill(found, _total([spending.tokens for spending in found]))


def _total(counts: list[Count]) -> Count:
    known = [one.usage for one in counts if one.usage]
    if not known:
        return Count()
    too_low = len(known) < len(counts) or any(one.approximate for one in counts)
    return Count(add_up(known), too_low)
