"""What is remembered of a scenario. Each repository keeps its own part, so purging one leaves the rest true."""

from collections.abc import Sequence
from typing import Any, NamedTuple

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


def parts(project: Project) -> Table[Part]:
    """By scenario name."""
    return project.table("scenarios", Part)


def members(project: Project) -> Table[Member]:
    return project.table("scenarios.members", Member)


def manifest_key(member: Member) -> str:
    return f"scenarios/{member.scenario}/manifest-{member.name}.json"


def team(project: Project, part: Part) -> list[tuple[Member, Agent | None]]:
    """A member that was removed has no agent, even if another has been given its branch since."""
    found = []
    for member in members(project).all():
        if member.scenario == part.id:
            agent, task = project.agents.get(member.agent_id), project.tasks.get(member.agent_id)
            enrolled = agent and member.uid and agent.uid == member.uid
            same = enrolled or (task and task.env.get(MARK) == part.id)
            found.append((member, agent if same else None))
    return found
