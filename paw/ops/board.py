"""Operations that tell a board what it can offer in a repository, and how the agents stand to each other."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from paw.ai_clis import registry
from paw.gates import gates
from paw.land import landings
from paw.mail import board, log, protocol
from paw.ops.operation import operation
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project

_RECENT_BLOCKS = 200


class Choices(NamedTuple):
    has_gates: bool
    clis: Sequence[str]
    default_cli: str | None
    hosts: Sequence[str]


class Link(NamedTuple):
    """Something between two branches. In a wait, the first waits for the second."""

    kind: Literal["conflict", "breaks", "after", "blocked"]
    branches: Sequence[str]
    about: Sequence[str]  # the files, the gate, or what is needed
    log: str | None = None  # of the gate run in which they broke together


@operation("anyone", "reads")
def choices(project: Project, caller: Caller) -> Choices:
    """Say whether work would be tested before it lands, and which CLIs and hosts a new task may have."""
    session = project.session
    default_cli = session.default_cli if session else None
    clis = [profile.name for profile in registry.available(project.config)]
    has_gates = bool(gates.configured(project))
    return Choices(has_gates, clis, default_cli or project.config.default_cli, list(project.config.hosts))


@operation("anyone", "reads")
def last_landing(project: Project, caller: Caller) -> landings.Record | None:
    """Return the landing that `undo --land` would take back."""
    return landings.last(project)


@operation("anyone", "reads")
def links(project: Project, caller: Caller) -> list[Link]:
    """List who collides with whom, as the radar last saw it, and who waits for whom."""
    agents = {agent.id: agent for agent in project.agents.all()}
    found = [Link("conflict", one.branches, one.files) for one in board.collisions(project).all()]
    found += [Link("breaks", one.branches, [one.gate], one.log) for one in board.standing_breaks(project)]
    for agent in agents.values():
        for awaited in agent.after:
            found.append(Link("after", [agent.branch, _branch_of(agents, awaited)], []))
    return found + _blocks(project, agents)


def _blocks(project: Project, agents: dict[str, Agent]) -> list[Link]:
    """List the last request of each agent that still says that it is blocked."""
    blocked = {member for member, report in board.roster(project).items().items() if report.status == "blocked"}
    if not blocked:
        return []
    latest = {}
    for entry in log.latest(project.db, _RECENT_BLOCKS, ["agent.blocked"]):
        fields = protocol.fields(entry.envelope)
        member = fields["agent_id"]
        if member in blocked:
            branches = [_branch_of(agents, member), _branch_of(agents, fields["from"])]
            latest[member] = Link("blocked", branches, [fields["needs"]])
    return list(latest.values())


def _branch_of(agents: dict[str, Agent], member: str) -> str:
    return agents[member].branch if member in agents else member
