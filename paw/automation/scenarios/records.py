"""What is remembered of a scenario. Each repository keeps its own part, so purging one leaves the rest true."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from paw.state import tables
from paw.state.database import Table
from paw.state.model import Agent
from paw.state.project import Project

MARK = "GIT_PAW_SCENARIO"  # holds the scenario's id in each member's environment


class Part(NamedTuple):
    name: str
    id: str
    goal: str
    opened_session: bool  # the repository had none before
    triggers: Sequence[dict[str, Any]] = ()
    phase: str = "starting"  # then running or stopped


class Member(NamedTuple):
    scenario: str  # its id
    name: str
    agent_id: str
    role: str
    uid: str = ""  # only for a shared member: that of the agent which was enrolled

    @property
    def shared(self) -> bool:
        return bool(self.uid)


def parts(project: Project) -> Table[Part]:
    """Return this repository's parts, by scenario name."""
    return project.table(tables.SCENARIOS, Part)


def members(project: Project) -> Table[Member]:
    return project.table(tables.SCENARIOS_MEMBERS, Member)


def manifest_key(member: Member) -> str:
    return f"scenarios/{member.scenario}/manifest-{member.name}.json"


def team(project: Project, part: Part) -> list[tuple[Member, Agent | None]]:
    """List the members in one repository, each with its agent."""
    return [(member, _agent_of(project, member)) for member in members(project).all() if member.scenario == part.id]


def _agent_of(project: Project, member: Member) -> Agent | None:
    """Find a member's agent. One that was removed has none, even if another has been given its branch since."""
    agent = project.agents.get(member.agent_id)
    if agent and member.shared and agent.uid == member.uid:
        return agent
    task = project.tasks.get(member.agent_id)
    if task and task.env.get(MARK) == member.scenario:
        return agent
    return None
