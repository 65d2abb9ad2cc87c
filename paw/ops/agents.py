"""Operations that find agents, and set their stars and notes."""

import time

from paw.delivery import replies
from paw.ops.operation import operation
from paw.state.caller import Caller, descendants
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.text import one_line


@operation("anyone", "reads")
def find(project: Project, caller: Caller, agent: Agent) -> Agent:
    """Return the agent with this branch, id or name, or with None the caller's own."""
    return agent


@operation("anyone", "reads")
def every(project: Project, caller: Caller) -> list[Agent]:
    """List the agents of the session, on whichever machine."""
    return project.agents.all()


@operation("anyone", "reads")
def children(project: Project, caller: Caller, agent: Agent) -> list[Agent]:
    """List the agents that this one added, and theirs."""
    return descendants(project, agent.id)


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


@operation("anyone", "writes")
def mark_read(project: Project, caller: Caller, agent: Agent, shown: str | None = None) -> None:
    """Take the unread mark off an agent's reply, or only off the reply `shown`. What an AI reads does not count."""
    if not caller.is_ai:
        replies.mark_read(project, agent.id, shown)
