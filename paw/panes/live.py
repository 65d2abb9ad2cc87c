"""What is running: the database's agents, set beside the panes that tmux really has."""

from typing import NamedTuple

from paw.mail import board
from paw.state.model import Agent, Session
from paw.state.project import Project
from paw.system.tmux import Pane, Tmux

# The panes that hold no agent.
BROKER = "broker"
DASHBOARD = "dashboard"


class AgentView(NamedTuple):
    agent: Agent
    state: str
    waiting_for: str | None
    pane: Pane | None

    @property
    def running(self) -> bool:
        """Say whether its CLI is running."""
        return bool(self.pane and not _has_ended(self.pane))


class Presence(NamedTuple):
    session: Session
    tmux: Tmux
    home: Pane | None  # any pane of the tmux session
    parts: dict[str, Pane]  # by agent id, BROKER or DASHBOARD
    views: list[AgentView]

    @property
    def status(self) -> str:
        """Return active, paused, stopped, or stale for an active session that tmux no longer has."""
        if self.home and not self.all_exited:
            return self.session.status
        if not self.home and self.session.status == "active":
            return "stale"
        return "stopped"

    @property
    def session_id(self) -> str | None:
        return self.home.session_id if self.home else None

    @property
    def all_exited(self) -> bool:
        """Say whether some CLI has ended, and none is left running."""
        if any(view.running for view in self.views):
            return False
        return any(view.state == "exited" for view in self.views)

    def of(self, agent: Agent) -> AgentView:
        return next(view for view in self.views if view.agent.id == agent.id)


def look(project: Project) -> Presence:
    """Find what is running, with one call to tmux. Raise if there is no session, or if tmux cannot say."""
    session = project.require_session()
    tmux = Tmux(session.socket)
    return assemble(project, session, tmux, tmux.panes())


def assemble(project: Project, session: Session, tmux: Tmux, panes: list[Pane]) -> Presence:
    """Set the agents beside these panes, which are those of the whole server."""
    home = next((pane for pane in panes if pane.home == project.key), None)
    parts = {pane.part: pane for pane in panes if pane.repo == project.key}
    questions = {question.agent_id: question.text for question in board.questions(project).all()}
    views = []
    for agent in project.agents.all():
        pane = parts.get(agent.id)
        state = _state(agent, pane, session_alive=bool(home))
        waiting_for = None
        if state == "waiting":
            waiting_for = agent.activity.waiting_for
        elif agent.id in questions and state in ("idle", "unknown"):
            state = "waiting"
            waiting_for = f"question: {questions[agent.id]}"
        views.append(AgentView(agent, state, waiting_for, pane))
    return Presence(session, tmux, home, parts, views)


def broker_pid(project: Project) -> int | None:
    return project.holder("broker")


def _state(agent: Agent, pane: Pane | None, session_alive: bool) -> str:
    """Name the state of an agent, as far as its record and its pane show it."""
    if agent.phase == "queued":
        return "queued"
    if agent.phase == "creating":
        if session_alive and not agent.launch.failure:
            return "starting"
        return "stopped"
    if not (agent.worktree / ".git").exists():
        return "missing"

    if pane and not _has_ended(pane):
        state: str = agent.activity.state
    elif pane or (agent.launch.id and session_alive):
        state = "exited"
    else:
        state = "stopped"
    if agent.work.landed and state not in ("working", "waiting"):
        return "landed"
    return state


def _has_ended(pane: Pane) -> bool:
    return bool(pane.exit or pane.dead)
