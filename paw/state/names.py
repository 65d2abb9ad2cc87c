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


def require(agents: Sequence[Agent], name: str) -> Agent:
    """Return the agent with this branch, id or name, or say which agents there are."""
    agent = find(agents, name)
    if agent:
        return agent
    if not agents:
        raise PawError(f"no agent '{name}': this repository has no agents; run `git paw start`")
    labels = ", ".join(agent.label for agent in agents)
    raise PawError(f"no agent '{name}'; the agents are: {labels}")
