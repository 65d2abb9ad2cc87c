"""Operations for working in an agent's worktree: where it is, and how to run a command there."""

from collections.abc import Sequence
from typing import NamedTuple

from paw.errors import PawError
from paw.ops.operation import operation
from paw.session import execute
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project


class Place(NamedTuple):
    branch: str
    worktree_path: str


@operation("anyone", "reads")
def place(project: Project, caller: Caller, agent: Agent) -> Place:
    """Say where an agent's worktree is."""
    _require_worktree(agent)
    return Place(agent.branch, agent.path)


@operation("family", "writes", "run a command for")
def command(project: Project, caller: Caller, agent: Agent, argv: Sequence[str]) -> execute.Command:
    """Prepare a command for an agent's worktree, inside the sandbox if agents have one."""
    _require_worktree(agent)
    return execute.confined(project, agent, argv)


@operation("person", "writes", "run a command outside the sandbox")
def unconfined_command(project: Project, caller: Caller, agent: Agent, argv: Sequence[str]) -> execute.Command:
    """Prepare a command for an agent's worktree, with all the caller's rights."""
    _require_worktree(agent)
    return execute.unconfined(project, agent, argv)


def _require_worktree(agent: Agent) -> None:
    if agent.phase == "queued":
        raise PawError(f"{agent.label} is queued and has no worktree yet; `git paw restart {agent.argument}` starts it")
    if not (agent.worktree / ".git").exists():
        raise PawError(f"the worktree of {agent.label} is gone; `git paw restart {agent.argument}` makes it again")
