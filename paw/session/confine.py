"""Puts agents, and the commands that run their code, in the sandbox."""

from collections.abc import Sequence
from pathlib import Path

from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project


def check(project: Project) -> None:
    """Raises if the sandbox is switched on and cannot be enforced."""
    if project.config.sandbox.enabled:
        raise PawError("the sandbox cannot be enforced yet")


def agent(project: Project, agent: Agent, argv: Sequence[str], env: dict[str, str]) -> list[str]:
    """The command that runs an agent's CLI. `env` is changed to suit."""
    check(project)
    return list(argv)


def gate(project: Project, worktree: Path, argv: Sequence[str], env: dict[str, str]) -> list[str]:
    """The command that runs `argv` on an agent's code in `worktree`; `argv` itself if the sandbox is off.

    `env` must be the command's whole environment, and is changed to suit.
    """
    check(project)
    return list(argv)
