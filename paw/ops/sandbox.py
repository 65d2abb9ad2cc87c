"""Operations that explain what the sandbox allows, from the policy that a launch would get."""

from pathlib import Path
from typing import NamedTuple

from paw.ops.operation import operation
from paw.sandbox import backends, confine
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project

_OFF = "the sandbox is off; `[sandbox] enabled = true` switches it on"
_CAVEATS = {
    "private": "; the sandbox has an empty folder of its own at {place}, which is thrown away",
    "copy": "; it gets a copy, which is thrown away",
    "read": "; it is read-only",
}


class Explained(NamedTuple):
    agent: Agent | None
    allowed: bool
    reason: str
    source: str  # the setting or the rule's path


@operation("anyone", "reads", beside=True)
def explain_network(project: Project, caller: Caller, agent: Agent | None) -> Explained:
    """Say whether an agent, by default the caller's own, may reach the network."""
    agent = agent or project.agents.get(caller.member)
    if not project.config.sandbox.enabled:
        return Explained(agent, True, _OFF, "sandbox.enabled")
    allowed = confine.policy(project, agent).network
    reason = f"the network is {'open' if allowed else 'blocked'} as a whole"
    return Explained(agent, allowed, reason, "sandbox.network.block")


@operation("anyone", "reads", beside=True)
def explain_path(project: Project, caller: Caller, agent: Agent | None, path: Path, write: bool) -> Explained:
    """Say whether an agent may use a path: by default the caller's own, or the one whose worktree holds it."""
    agent = agent or project.agents.get(caller.member) or _holder(project, path)
    if not project.config.sandbox.enabled:
        return Explained(agent, True, _OFF, "sandbox.enabled")
    allowed, rule = backends.why(confine.policy(project, agent), path, write)
    reason = rule.reason
    has_no_private_folder = backends.MACOS and rule.access == "private"
    if not allowed and not has_no_private_folder:
        reason += _CAVEATS.get(rule.access, "").format(place=rule.path)
    return Explained(agent, allowed, reason, str(rule.path))


def _holder(project: Project, path: Path) -> Agent | None:
    for agent in project.agents.all():
        if path.resolve().is_relative_to(agent.worktree):
            return agent
    return None
