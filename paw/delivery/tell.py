"""Saying something to an agent, and finding out honestly whether it arrived."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from paw.ai_clis import registry
from paw.delivery import services
from paw.errors import PawError, UsageError
from paw.link import records
from paw.link.calls import beside_agent
from paw.mail import board, deliveries, log
from paw.panes import live
from paw.panes.live import AgentView, Presence
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project

PATIENCE_SECONDS = 5  # for an agent that looks ready
Sent = tuple[Agent, int]  # a recipient, and the sequence number of what was sent to it


class Told(NamedTuple):
    branch: str
    state: Literal["delivered", "queued", "dropped"]
    detail: str = ""  # why it is queued, or was dropped

    @property
    def summary(self) -> str:
        return f"{self.state}, since {self.detail}" if self.detail else self.state


def tell(project: Project, agents: Sequence[Agent], text: str, sender: str = SUPERVISOR, wait: float = 0) -> list[Told]:
    """Give these agents a prompt. `wait` is how many seconds to wait for those that are busy."""
    if not text.strip():
        raise UsageError("there is nothing to tell: the text is empty")
    return tell_each(project, [(agent, text) for agent in agents], sender, wait)


def tell_each(
    project: Project,
    prompts: Sequence[tuple[Agent, str]],
    sender: str,
    wait: float = 0,
    tag: str = "",
    along_with: Callable[[], None] | None = None,
) -> list[Told]:
    """Give each agent its own prompt. One with a `tag` replaces an earlier one with that tag which is still queued.

    `along_with` is called in the transaction that queues them, so both happen or neither does.
    """
    presence = live.look(project)
    for agent, _ in prompts:
        _check_reachable(project, presence.of(project.fresh(agent)))
    with project.db.transaction():
        if along_with:
            along_with()
        sent = [(agent, _send(project, project.fresh(agent), text, sender, tag)) for agent, text in prompts]
    return follow(project, presence, sent, wait)


def follow(project: Project, presence: Presence, sent: Sequence[Sent], wait: float = 0) -> list[Told]:
    """See that these messages are delivered, wait for those that soon may be, and say what became of each."""

    def is_listening(agent: Agent) -> bool:
        view = presence.of(agent)
        return view.running and (bool(wait) or view.state != live.UNREACHABLE)

    def none_expected() -> bool:
        return not any(is_listening(agent) and _expected(project, agent, seq, wait) for agent, seq in sent)

    if services.ensure_delivery(project, presence):
        project.db.until(none_expected, wait or PATIENCE_SECONDS)
    return [told(project, agent, seq) for agent, seq in sent]


def told(project: Project, agent: Agent, seq: int) -> Told:
    """Say what has become of a message so far."""
    outcome = deliveries.outcome(project, seq)
    if outcome.state != "queued":
        return Told(agent.branch, outcome.state, outcome.reason)
    return Told(agent.branch, "queued", _why_queued(project, project.agents.get(agent.id) or agent))


def _send(project: Project, agent: Agent, text: str, sender: str, tag: str) -> int:
    from_person = sender == SUPERVISOR
    envelope = {"type": "paw.tell", "agent_id": agent.id, "payload": {"from": sender, "text": text}}
    seq = log.append(project.db, envelope, sender, None)
    if tag:
        deliveries.withdraw(project, agent.id, tag)
    spoken = text if from_person else f"Message from {sender}: {text}"
    deliveries.queue(project, agent.id, spoken, sender, from_person=from_person, tag=tag, seq=seq)
    if from_person and not tag:
        board.close_questions(project, agent.id)
    return seq


def _expected(project: Project, agent: Agent, seq: int, wait: float) -> bool:
    """Say whether a message is still queued, and worth waiting for."""
    now = project.agents.get(agent.id)
    if not now or deliveries.outcome(project, seq).state != "queued":
        return False
    if wait:
        return True
    # Without hooks, an agent counts as working until its screen has been seen to be still.
    if now.activity.state == "working":
        return not now.activity.hooked
    return now.activity.state in ("idle", "unknown", "starting")


@beside_agent
def type_raw(project: Project, agent: Agent, text: str, newline: bool) -> None:
    """Type at once, whatever is on the screen."""
    from paw.delivery import keyboard

    presence = live.look(project)
    view = presence.of(agent)
    _check_reachable(project, view)
    if not view.pane:
        raise PawError(f"{agent.label} has not started yet")
    if text:
        keyboard.paste(presence.tmux, view.pane, text, bracketed="\n" in text)
    if newline:
        keyboard.pause_after_paste(view.pane, registry.profile(project.config, agent.cli))
        keyboard.paste(presence.tmux, view.pane, "\n", bracketed=False)


def _check_reachable(project: Project, view: AgentView) -> None:
    agent = view.agent
    restart = f"`git paw restart {agent.argument}`"
    if registry.runs_once(project.config, agent):
        raise PawError(f"{agent.label} runs headless and takes no messages; {restart} gives it a terminal")
    if not view.running and view.state not in ("queued", "starting", live.UNREACHABLE):
        raise PawError(f"{agent.label} is not running ({view.state}); {restart} resumes it")


def _why_queued(project: Project, agent: Agent) -> str:
    session = project.session
    if session and session.status != "active":
        return f"the session is {session.status}"
    if registry.runs_once(project.config, agent):
        return f"it runs headless; `git paw restart {agent.argument}` gives it a terminal"
    if agent.host and not records.is_connected(project, agent.host):
        return f"{agent.host} is out of reach"
    if agent.phase == "stopped":
        return "it is stopped"
    if agent.phase != "ready" or agent.activity.state == "starting":
        return "it has not started yet"
    if agent.activity.state == "waiting":
        return f"it is waiting for you ({agent.activity.waiting_for})"
    if agent.activity.state == "working":
        return "it is working"
    if agent.host:  # a link that has gone silent takes a while to count as lost
        return f"its input line is not free, or {agent.host} is slow to answer"
    return "its input line is not free"
