"""Operations on what is recorded of an agent: its name, star and note."""

import re
import time

from paw.errors import PawError
from paw.ops.operation import operation
from paw.panes import live, roster, windows
from paw.state.caller import Caller, descendants
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.system.text import one_line

_NAME = r"[^\W_][\w.-]{0,127}"


@operation("anyone", "reads")
def find(project: Project, caller: Caller, agent: Agent) -> Agent:
    """Return the agent with this branch, id or name, or with None the caller's own."""
    return agent


@operation("anyone", "reads")
def children(project: Project, caller: Caller, agent: Agent) -> list[Agent]:
    """List the agents that this one added, and theirs."""
    return descendants(project, agent.id)


@operation("family", "writes")
def rename(project: Project, caller: Caller, agent: Agent, name: str) -> Agent:
    """Give an agent a name to go by. Its branch, worktree and id stay."""
    if not re.fullmatch(_NAME, name) or ".." in name or name in (SUPERVISOR, "orchestrator"):
        raise PawError(f"{name!r} cannot be a name: use up to 128 letters, digits, and . _ - after the first")
    with project.lock():
        agent = project.fresh(agent)
        for other in project.agents.all():
            if other.id != agent.id and name in (other.name, other.id, other.branch):
                raise PawError(f"'{name}' already stands for {other.branch}")
        project.agents.update(agent.id, name=name)

        here = live.look(project)
        pane = here.parts.get(agent.id)
        if pane:
            here.tmux(*windows.titled(pane.id, name))
            roster.tidy(project, here.session_id)
    return agent._replace(name=name)


@operation("family", "writes")
def star(project: Project, caller: Caller, agent: Agent, starred: bool = True) -> Agent:
    """Protect an agent from `remove` and `purge`, or take that protection away."""
    project.agents.update(agent.id, starred=starred)
    return agent._replace(starred=starred)


@operation("family", "writes", "set a note for")
def note(project: Project, caller: Caller, agent: Agent, text: str, seconds: float | None = None) -> str:
    """Set and return the line that is shown for an agent, for good or for some seconds. Empty text clears it."""
    line = one_line(text)
    until = None if seconds is None else time.time() + seconds
    project.agents.update_work(agent.id, note=line, note_until=until)
    return line
