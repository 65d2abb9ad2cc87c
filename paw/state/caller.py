"""Who is running this command, and which agents they may act on."""

import os

from paw.errors import Forbidden
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import NoRepository, Project
from paw.system.environment import run_by_agent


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
    """Children, their children and so on, parents first."""
    agents, line, found = project.agents.all(), [agent_id], []
    for parent in line:
        children = [agent for agent in agents if agent.parent == parent and agent.id not in line]
        line += [child.id for child in children]
        found += children
    return found
