"""The operation that renames an agent, in its record and on its pane."""

import re

from paw.errors import PawError
from paw.ops.operation import operation
from paw.panes import live, roster, windows
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project

_NAME = r"[^\W_][\w.-]{0,127}"


@operation("family", "writes")
def rename(project: Project, caller: Caller, agent: Agent, name: str) -> Agent:
    """Give an agent a name to go by. Its branch, worktree and id stay."""
    if not re.fullmatch(_NAME, name) or ".." in name or name in (SUPERVISOR, "orchestrator"):
        raise PawError(f"{name!r} cannot be a name: use up to 128 letters, digits, and . _ - after the first")
    with project.lock():
        agent = project.fresh(agent)
        for other in project.agents.all():
            if name == other.group:
                raise PawError(f"'{name}' already stands for a group of attempts")
            if other.id != agent.id and name in (other.name, other.id, other.branch):
                raise PawError(f"'{name}' already stands for {other.branch}")
        project.agents.update(agent.id, name=name)

        here = live.look(project)
        pane = here.parts.get(agent.id)
        if pane:
            here.tmux(*windows.titled(pane.id, name))
            roster.tidy(project, here.session_id)
    return agent._replace(name=name)
