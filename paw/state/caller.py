"""Who is asking for something. A door finds that out once, and hands it to each operation as a value."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from paw.errors import Forbidden
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import NoRepository, Project
from paw.system.environment import run_by_agent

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


def worker(project: Project) -> Agent | None:
    """The agent that is calling: known by its pane's environment, or as an AI at work in its worktree."""
    if os.environ.get("GIT_PAW_REPO", project.key) == project.key and (
        found := project.agents.get(os.environ.get("GIT_PAW_AGENT_ID", ""))
    ):
        return found
    return project.agent_here() if run_by_agent() else None


def speaker(project: Project) -> str:
    """Whose name goes on what the caller says. In an agent's worktree, that is the agent's."""
    agent = worker(project) or project.agent_here()
    return agent.id if agent else SUPERVISOR


def require_owner(project: Project, action: str) -> None:
    """Refuse all but the person or the orchestrator, outside every agent's worktree."""
    if speaker(project) != SUPERVISOR or "GIT_PAW_AGENT_ID" in os.environ:
        here = "" if "GIT_PAW_AGENT_ID" in os.environ else ", and this is a worker's worktree"
        raise Forbidden(f"a worker may not {action}{here}; run this from the main checkout, {project.root}")


def require_person(action: str) -> None:
    """Refuse a worker of any repository. This guards what all repositories share, such as the global config."""
    if "GIT_PAW_AGENT_ID" in os.environ or _at_work_in_a_worktree():
        raise Forbidden(f"a worker may not {action}; ask the person to do it")


def _at_work_in_a_worktree() -> bool:
    """Say whether the caller is an AI in an agent's worktree."""
    if not run_by_agent():
        return False
    try:
        return Project.find(read_only=True).agent_here() is not None
    except NoRepository:
        return False


def require_authority(project: Project, targets: list[Agent], action: str) -> None:
    """A worker acts only on itself and its descendants."""
    if agent := worker(project):
        allowed = {agent.id, *(child.id for child in descendants(project, agent.id))}
        if refused := [target for target in targets if target.id not in allowed]:
            raise Forbidden(f"{agent.label} may {action} only itself and the agents it added, not {refused[0].label}")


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
