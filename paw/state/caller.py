"""Who is asking for something. A door finds that out once, and hands it to each operation as a value."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from paw.state.model import Agent
from paw.state.project import Project

Role = Literal[
    "owner",  # the person or their orchestrator, outside every agent's worktree
    "visitor",  # the person, in an agent's worktree
    "worker",  # an agent of this repository
    "outsider",  # an agent of another repository, or one that has been removed
    "guest",  # an MCP client in a linked worktree that is no agent's
]


def _never() -> bool:
    return False


class Caller(NamedTuple):
    member: str  # the id of the agent that it is, or in whose worktree it stands; otherwise SUPERVISOR
    role: Role
    is_ai: bool = False
    here: Path | None = None  # the checkout that it is in
    speaks_for: str | None = None  # the member that a helper's `--agent` names
    call_id: str = ""  # the same for each repeat of one helper call
    outdated: bool = False  # its call lay in the spool, and it has committed since making it
    hung_up: Callable[[], bool] = _never

    @property
    def speaker(self) -> str:
        """Return the member whose name goes on its messages."""
        return self.speaks_for or self.member

    @property
    def worker_id(self) -> str | None:
        """Return the id of the agent that is calling, if an agent of this repository is."""
        return self.member if self.role == "worker" else None


def descendants(project: Project, agent_id: str) -> list[Agent]:
    """List an agent's children, their children and so on, parents first."""
    agents = project.agents.all()
    ids = [agent_id]
    found = []
    for parent in ids:
        for agent in agents:
            if agent.parent == parent and agent.id not in ids:
                ids.append(agent.id)
                found.append(agent)
    return found
