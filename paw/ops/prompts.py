"""Operations that give agents a prompt.

One rule says who may speak to whom. Mail is open to every member, and bears its sender's name (`messages.send`).
A prompt directs an agent, so like any other act it is open to a worker only for itself and its descendants.
"""

from paw.ai_clis import registry
from paw.delivery import tell as telling
from paw.delivery.tell import Told
from paw.errors import Forbidden, PawError
from paw.ops.operation import operation
from paw.panes import live
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project


@operation("anyone", "reads")
def listeners(project: Project, caller: Caller) -> list[Agent]:
    """List the agents, other than the caller, that are running and take prompts."""
    running = [view.agent for view in live.look(project).views if view.running]
    others = [agent for agent in running if agent.id != caller.worker_id]
    agents = [agent for agent in others if not registry.runs_once(project.config, agent)]
    if not agents:
        raise PawError("no agent is running; `git paw start` recovers them")
    return agents


@operation("family", "writes")
def tell(project: Project, caller: Caller, agent: Agent, text: str) -> list[Told]:
    """Give an agent a prompt. It is delivered, or queued until the agent can take it."""
    return tell_all(project, caller, [agent], text)


@operation("family", "writes", "tell")
def tell_all(project: Project, caller: Caller, agents: list[Agent], text: str, wait: float = 0) -> list[Told]:
    """Give these agents a prompt, waiting up to `wait` seconds for those that are busy."""
    return telling.tell(project, agents, text, caller.worker_id or SUPERVISOR, wait)


@operation("family", "writes", "tell")
def type_raw(project: Project, caller: Caller, agents: list[Agent], text: str, enter: bool) -> list[Told]:
    """Type into these agents' panes at once, even into a dialog."""
    is_visiting_headless = caller.role != "owner" and any(agent.headless for agent in agents)
    if caller.role == "worker" or is_visiting_headless:
        raise Forbidden(
            "a worker may not type into an agent's pane, where keys give permission; "
            f"leave out --raw, or run this from the main checkout, {project.root}"
        )
    for agent in agents:
        telling.type_raw(project, agent, text, enter)
    return [Told(agent.branch, "delivered") for agent in agents]


@operation("anyone", "reads")
def await_delivery(project: Project, caller: Caller, agent: Agent, seq: int) -> Told:
    """Wait a moment for a message to reach an agent, and say what has become of it."""
    [told] = telling.follow(project, live.look(project), [(agent, seq)])
    return told
