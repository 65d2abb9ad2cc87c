"""Prepares a command of the caller's for an agent's worktree, so that it sees what the agent's own commands see."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paw.state import trust
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.environment import GIT_LOCATION, before_redirection
from paw.worktree import redirect_agent


class Command(NamedTuple):
    argv: list[str]
    folder: Path
    env: dict[str, str]


def unconfined(project: Project, agent: Agent, argv: Sequence[str]) -> Command:
    """Give a command the agent's ports and variables. The caller stays who it is, and gets no secret of the agent's."""
    env = {name: value for name, value in before_redirection().items() if name not in GIT_LOCATION}
    task = project.tasks.get(agent.id)
    if task:
        env.update(task.env)
    env |= redirect_agent.variables(project, agent, env)
    env |= {
        "PWD": agent.path,
        "GIT_PAW_REPO": project.key,
        "GIT_PAW_BRANCH": agent.branch,
        "GIT_PAW_WORKTREE": agent.path,
    }
    return Command(list(argv), agent.worktree, env)


def confined(project: Project, agent: Agent, argv: Sequence[str]) -> Command:
    """Do the same within the limits of a gate, since nearly any command there runs code that the agent wrote."""
    command = unconfined(project, agent, argv)
    if not trust.settings(project, "sandbox").sandbox.enabled:
        return command
    from paw.sandbox import confine

    return command._replace(argv=confine.gate(project, agent.worktree, argv, command.env))
