"""Finds the agent that a name stands for. Every door asks here, so a name means the same at each."""

from collections.abc import Sequence

from paw.errors import PawError
from paw.state.model import Agent

# Where two agents answer to one name, the earlier field wins. So a branch always names its own agent.
_FIELDS = ("branch", "id", "name")


def find(agents: Sequence[Agent], name: str) -> Agent | None:
    """Return the agent with this branch, id or name, if there is one."""
    for field in _FIELDS:
        for agent in agents:
            if getattr(agent, field) == name:
                return agent
    return None


def with_part(agents: Sequence[Agent], part: str) -> Agent | None:
    """Return the agent that has this text in its branch or name, in any case. Refuse text that several have."""
    if not part.strip():
        return None
    wanted = part.casefold()
    found = []
    for agent in agents:
        if wanted in agent.branch.casefold() or wanted in agent.label.casefold():
            found.append(agent)
    if len(found) > 1:
        labels = ", ".join(agent.label for agent in found)
        raise PawError(f"'{part}' could be any of {labels}; give more of the name")
    return found[0] if found else None


def require(agents: Sequence[Agent], name: str) -> Agent:
    """Return the agent with this branch, id or name, or say which agents there are."""
    agent = find(agents, name)
    if agent:
        return agent
    if not agents:
        raise PawError(f"no agent '{name}': this repository has no agents; run `git paw start`")
    labels = ", ".join(agent.label for agent in agents)
    raise PawError(f"no agent '{name}'; the agents are: {labels}")
