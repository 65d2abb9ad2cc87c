"""Keeps all but one attempt of a group from landing or being pushed."""

from collections.abc import Sequence

from paw.branches import history, proposals
from paw.errors import UsageError
from paw.state import groups
from paw.state.model import Agent
from paw.state.project import Project


def choose_named(project: Project, named: Sequence[Agent]) -> None:
    """Take the attempts that the person has named for their choice, so that their fixes need no naming again."""
    refuse_pairs(named)
    for agent in named:
        if agent.group and not objection(project, agent, is_named=True):
            groups.pick(project, agent)


def refuse_pairs(named: Sequence[Agent]) -> None:
    """Refuse two attempts of one group."""
    first_of: dict[str, Agent] = {}  # by group
    for agent in named:
        if agent.group is None:
            continue
        first = first_of.setdefault(agent.group, agent)
        if first.is_rival_of(agent):
            raise UsageError(
                f"{first.branch} and {agent.branch} are rival attempts, and only one can land; "
                f"name one, or see `git paw compare {agent.argument}`"
            )


def objection(project: Project, agent: Agent, is_named: bool) -> str | None:
    """Say why an attempt may not go forward, if it may not. `is_named` says that the person has just named it."""
    if agent.group is None:
        return None
    if groups.has_lost(project, agent):
        return why_too_late(project, agent)
    pushed = pushed_rivals(project, agent)
    if pushed:
        return f"its rival {pushed[0].branch} has been pushed; to take this one instead: git paw pick {agent.argument}"
    chosen = groups.chosen(project, agent.group)
    if is_named or chosen == agent.branch:
        return None
    if chosen:
        return f"its rival {chosen} was picked"
    return f"no attempt at {agent.group} has been picked; see `git paw compare`, then `git paw pick`"


def objection_to_base(project: Project, agent: Agent) -> str | None:
    """Say that an agent builds on an attempt over which another was chosen, if it does."""
    for one in [agent, *history.stack_below(agent, project.agents.all())]:
        winner = groups.chosen_over(project, one.base)
        if winner:
            return f"it is built on {one.base}, and {winner} was picked instead"
    return None


def why_too_late(project: Project, agent: Agent) -> str:
    """Explain that a rival has landed, and what can still be done."""
    winner = groups.chosen(project, agent.group)
    return (
        f"its rival {winner} has landed; `git paw undo --land` takes that back, "
        f"and `git paw fork {agent.argument} BRANCH` makes this a task of its own"
    )


def pushed_rivals(project: Project, agent: Agent) -> list[Agent]:
    """List the rivals that `pr` has put forward."""
    records = proposals.table(project)
    pushed = []
    for other in groups.attempts(project, agent.group):
        record = records.get(other.id)
        if other.is_rival_of(agent) and record and record.pushed:
            pushed.append(other)
    return pushed
