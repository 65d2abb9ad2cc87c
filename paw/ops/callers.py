"""The ways in which a door finds out who is calling: from the environment and folder, or from a secret."""

import os
from pathlib import Path

from paw.state.caller import Caller
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.system.environment import run_by_agent


def of_process(project: Project | None, here: Path | None, is_ai: bool = False) -> Caller:
    """Identify whoever started this process, in the checkout `here`. With `is_ai`, it is known to be an AI."""
    is_ai = is_ai or run_by_agent()
    launched = launched_agent(project) if project else None
    if launched:
        return Caller(launched.id, "worker", is_ai, here)

    resident = _agent_at(project, here) if project else None
    member = resident.id if resident else SUPERVISOR
    if resident and is_ai:
        return Caller(member, "worker", is_ai, here)
    if "GIT_PAW_AGENT_ID" in os.environ:
        return Caller(member, "outsider", is_ai, here)
    return Caller(member, "visitor" if resident else "owner", is_ai, here)


def of_mcp_client(project: Project, here: Path | None) -> Caller:
    """Identify an MCP client, which is an AI even if it passes on none of its environment."""
    caller = of_process(project, here, is_ai=True)
    if caller.member == SUPERVISOR and here not in (None, project.root):
        return caller._replace(role="guest")
    return caller


def of_member(member: str) -> Caller:
    """Identify a member that is known by its secret, or by the checkout in which it left its call."""
    if member == SUPERVISOR:
        return Caller(member, "owner")
    return Caller(member, "worker", is_ai=True)


def is_on_a_host(project: Project, caller: Caller) -> bool:
    """On the hub: say whether the caller is an agent on another machine."""
    agent = project.agents.get(caller.member)
    return bool(agent and agent.host)


def launched_agent(project: Project) -> Agent | None:
    """Return the agent of this project in whose pane this process runs."""
    agent_id = os.environ.get("GIT_PAW_AGENT_ID")
    if not agent_id or os.environ.get("GIT_PAW_REPO", project.key) != project.key:
        return None
    return project.agents.get(agent_id)


def _agent_at(project: Project, checkout: Path | None) -> Agent | None:
    if checkout in (None, project.root):
        return None
    for agent in project.agents.all():
        if agent.worktree == checkout:
            return agent
    return None
