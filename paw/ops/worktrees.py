"""Operations for working in an agent's worktree: where it is, and how to run a command there."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from paw.errors import PawError
from paw.ops.operation import operation
from paw.session import execute
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import environment


class Place(NamedTuple):
    branch: str
    worktree_path: str
    host: str | None


@operation("anyone", "reads")
def place(project: Project, caller: Caller, agent: Agent) -> Place:
    """Say where an agent's worktree is."""
    _require_worktree(agent)
    return Place(agent.branch, agent.path, agent.host)


@operation("family", "writes", "run a command for")
def command(project: Project, caller: Caller, agent: Agent, argv: Sequence[str]) -> execute.Command:
    """Prepare a command for an agent's worktree, inside the sandbox if agents have one."""
    _require_worktree(agent)
    if agent.host:
        return _on_host(project, agent.host, [agent.branch, "--", *argv])
    return execute.confined(project, agent, argv)


@operation("person", "writes", "run a command outside the sandbox")
def unconfined_command(project: Project, caller: Caller, agent: Agent, argv: Sequence[str]) -> execute.Command:
    """Prepare a command for an agent's worktree, with all the caller's rights."""
    _require_worktree(agent)
    if agent.host:
        return _on_host(project, agent.host, ["--no-sandbox", agent.branch, "--", *argv])
    return execute.unconfined(project, agent, argv)


def _on_host(project: Project, host: str, words: list[str]) -> execute.Command:
    """Prepare `git paw exec` on a host, with a terminal there if this process has one."""
    from paw.panes import visits

    argv = visits.command(project, host, ["exec", *words], terminal=os.isatty(0) and os.isatty(1))
    return execute.Command(argv, project.root, environment.inherited())


def _require_worktree(agent: Agent) -> None:
    if agent.phase == "queued":
        raise PawError(f"{agent.label} is queued and has no worktree yet; `git paw restart {agent.argument}` starts it")
    if not agent.host and not (agent.worktree / ".git").exists():
        raise PawError(f"the worktree of {agent.label} is gone; `git paw restart {agent.argument}` makes it again")
