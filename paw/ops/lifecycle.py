"""Operations that stop, restart, move and remove single agents."""

from collections.abc import Sequence
from typing import NamedTuple

from paw.delivery.tell import Told
from paw.ops import authority
from paw.ops.operation import operation
from paw.progress import Progress, quietly
from paw.session import continuing, removal, starting, stopping
from paw.session.removed import Report
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project


class Restarted(NamedTuple):
    agents: list[Agent]
    continued: list[Told]  # those that had been cut off
    warnings: Sequence[str]


class Migrated(NamedTuple):
    before: Agent
    after: Agent


@operation("family", "writes")
def stop(project: Project, caller: Caller, agents: list[Agent]) -> list[Agent]:
    """End these agents' CLIs. Their worktrees and conversations stay."""
    stopping.stop_agents(project, agents)
    return agents


@operation("family", "writes")
def restart(project: Project, caller: Caller, agents: list[Agent]) -> Restarted:
    """Launch these agents' CLIs again, each in its own conversation, and tell those that were cut off to go on."""
    outcome = starting.restart(project, agents)
    cut_off = [agent for agent in outcome.agents if agent.activity.interrupted and not agent.work.landed]
    continued = go_on(project, caller, cut_off)
    return Restarted(outcome.agents, continued, outcome.warnings)


@operation("family", "writes", "continue")
def go_on(project: Project, caller: Caller, agents: list[Agent] | None = None) -> list[Told]:
    """Set these agents going again after they were cut off, or with None all that were."""
    if agents is None:
        agents = continuing.interrupted(project)
        authority.require_family(project, caller, agents, "continue")
    if not agents:
        return []
    return continuing.go_on(project, agents, caller.worker_id)


@operation("family", "writes", beside=True)
def migrate(
    project: Project, caller: Caller, agent: Agent, cli: str, model: str | None = None, progress: Progress = quietly
) -> Migrated:
    """Hand an agent's conversation to another CLI."""
    from paw.session import migrate as migration  # it loads every transcript reader

    return Migrated(agent, migration.migrate(project, agent, cli, model, progress))


@operation("family", "destroys")
def remove(
    project: Project, caller: Caller, agents: list[Agent], force: bool = False, keep_worktree: bool = False
) -> Report:
    """Close these agents' panes and remove their worktrees, after a checkpoint of each."""
    from paw.land import elsewhere

    if elsewhere.find(project, agents):  # once they have gone, nothing would show that their work was merged
        from paw.gates import gate_worktree

        with gate_worktree.turn(project, "land", quietly):
            elsewhere.notice(project, agents)
    return removal.remove(project, agents, force, keep_worktree)
