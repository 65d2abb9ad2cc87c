"""An agent whose turn was cut off looks idle, but is not finished. This says which agents those are, and why."""

from paw.panes.live import AgentView
from paw.state.model import Agent, Failure

REBOOT = Failure("reboot", "its tmux session ended in the middle of a turn")
CAUSES = {"api-error": "an API error", "usage-limit": "a usage limit", "reboot": "a reboot"}


def of(view: AgentView) -> Failure | None:
    """Return what cut this agent off, if it has not worked since."""
    agent = view.agent
    if view.state == "landed":
        return None
    if view.state == "stopped" and in_a_turn(agent):
        return REBOOT
    if agent.activity.interrupted:
        return Failure(agent.activity.interrupted, agent.activity.interruption_detail)
    return None


def described(kind: str, detail: str) -> str:
    """Put an interruption into words, with what to do about it."""
    text = f"cut off by {CAUSES[kind]} (`git paw continue`)"
    return f"{text}: {detail}" if detail else text


def in_a_turn(agent: Agent) -> bool:
    """Say whether it was last seen at work. `stop` clears the launch, so what the person ended does not count."""
    return bool(agent.launch.id) and agent.phase == "ready" and agent.activity.state in ("working", "waiting")
