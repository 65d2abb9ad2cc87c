"""Saying something to an agent, and finding out honestly whether it arrived."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from paw.errors import PawError, UsageError
from paw.mail import board, deliveries, log
from paw.session import presence, services
from paw.session.presence import AgentView, Presence
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project

PATIENCE_SECONDS = 5  # for an agent that looks ready


class Told(NamedTuple):
    branch: str
    state: Literal["delivered", "queued"]
    detail: str = ""  # why it is queued


def tell(project: Project, agents: Sequence[Agent], text: str, sender: str = SUPERVISOR, wait: float = 0) -> list[Told]:
    """`wait` is how long to wait for agents that are busy."""
    if not text.strip():
        raise UsageError("there is nothing to tell: the text is empty")
    here = presence.look(project)
    for view in map(here.of, agents):
        _check_reachable(view)
    spoken = text if sender == SUPERVISOR else f"Message from {sender}: {text}"
    with project.db.transaction():
        queued = {agent.id: deliveries.queue(project, agent.id, spoken, sender).id for agent in agents}
        for agent in agents:
            envelope = {"type": "paw.tell", "agent_id": agent.id, "payload": {"from": sender, "text": text}}
            log.append(project.db, envelope, sender, None)
            if sender == SUPERVISOR:
                board.close_questions(project, agent.id)
    delivering = services.summon(project, here)

    def pending() -> list[Agent]:
        left = deliveries.table(project).items()
        return [now for agent in agents if queued[agent.id] in left and (now := project.agents.get(agent.id))]

    def none_promising() -> bool:
        ready = ("idle", "unknown", "starting")
        left = [agent for agent in pending() if here.of(agent).running]
        return not any(
            wait or agent.activity in ready or (not agent.hooked and agent.activity == "working") for agent in left
        )

    if delivering:
        project.db.until(none_promising, wait or PATIENCE_SECONDS)
    late = {agent.id: agent for agent in pending()}
    return [
        Told(agent.branch, "queued", _reason(here, late[agent.id]))
        if agent.id in late
        else Told(agent.branch, "delivered")
        for agent in agents
    ]


def type_raw(project: Project, agent: Agent, text: str, newline: bool) -> None:
    """Type at once, whatever is on the screen."""
    from paw.clis import registry
    from paw.session import typist

    here = presence.look(project)
    view = here.of(agent)
    _check_reachable(view)
    if not view.pane:
        raise PawError(f"{agent.label} has not started yet")
    if text:
        typist.paste(here.tmux, view.pane, text, bracketed="\n" in text)
    if newline:
        typist.pause_after_paste(view.pane, registry.profile(project.config, agent.cli))
        typist.paste(here.tmux, view.pane, "\n", bracketed=False)


def _check_reachable(view: AgentView) -> None:
    label = view.agent.label
    if view.agent.headless:
        raise PawError(f"{label} runs headless and takes no messages; `git paw restart {label}` gives it a terminal")
    if not view.running and view.state not in ("queued", "starting"):
        raise PawError(f"{label} is not running ({view.state}); `git paw restart {label}` resumes it")


def _reason(here: Presence, agent: Agent) -> str:
    if here.session.status == "paused":
        return "the session is paused"
    if agent.phase != "ready" or agent.activity == "starting":
        return "it has not started yet"
    if agent.activity == "waiting":
        return f"it is waiting for you ({agent.waiting_for})"
    return "it is working" if agent.activity == "working" else "its input line is not free"
