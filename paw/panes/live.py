"""What is running: the database's agents, set beside the panes that tmux really has."""

from typing import NamedTuple

from paw.mail import board
from paw.state.model import Agent, Session
from paw.state.project import Project
from paw.system.tmux import Pane, Tmux

BROKER, DASHBOARD = "broker", "dashboard"  # the panes that hold no agent


class AgentView(NamedTuple):
    agent: Agent
    state: str
    waiting_for: str | None
    pane: Pane | None

    @property
    def running(self) -> bool:
        return bool(self.pane and not self.pane.exit and not self.pane.dead)


class Presence(NamedTuple):
    session: Session
    tmux: Tmux
    home: Pane | None  # any pane of the tmux session
    parts: dict[str, Pane]  # by agent id, BROKER or DASHBOARD
    views: list[AgentView]

    @property
    def status(self) -> str:
        """active, paused, stopped or stale."""
        if not self.home:
            return "stale" if self.session.status == "active" else "stopped"
        return "stopped" if self.all_exited else self.session.status

    @property
    def session_id(self) -> str | None:
        return self.home.session_id if self.home else None

    @property
    def all_exited(self) -> bool:
        return any(view.state == "exited" for view in self.views) and not any(view.running for view in self.views)

    def of(self, agent: Agent) -> AgentView:
        return next(view for view in self.views if view.agent.id == agent.id)


def look(project: Project) -> Presence:
    """One tmux call. Raises if there is no session, or if tmux cannot say."""
    session = project.require_session()
    tmux = Tmux(session.socket)
    return assemble(project, session, tmux, tmux.panes())


def assemble(project: Project, session: Session, tmux: Tmux, panes: list[Pane]) -> Presence:
    home = next((pane for pane in panes if pane.home == project.key), None)
    parts = {pane.part: pane for pane in panes if pane.repo == project.key}
    asked = {question.agent_id: question.text for question in board.questions(project).all()}
    views = []
    for agent in project.agents.all():
        pane = parts.get(agent.id)
        state = _state(agent, pane, bool(home))
        waiting_for = agent.activity.waiting_for if state == "waiting" else None
        if agent.id in asked and state in ("idle", "unknown"):
            state, waiting_for = "waiting", f"question: {asked[agent.id]}"
        views.append(AgentView(agent, state, waiting_for, pane))
    return Presence(session, tmux, home, parts, views)


def broker_pid(project: Project) -> int | None:
    return project.holder("broker")


def _state(agent: Agent, pane: Pane | None, session_alive: bool) -> str:
    if agent.phase == "queued":
        return "queued"
    if agent.phase == "creating":
        return "starting" if session_alive and not agent.launch.failure else "stopped"
    if not (agent.worktree / ".git").exists():
        return "missing"
    if not pane:
        state = "exited" if agent.launch.id and session_alive else "stopped"
    else:
        state = "exited" if pane.exit or pane.dead else agent.activity.state
    return "landed" if agent.work.landed and state not in ("working", "waiting") else state
