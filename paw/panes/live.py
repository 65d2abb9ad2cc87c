"""What is running: the database's agents, set beside the panes that tmux really has."""

import os
from typing import NamedTuple

from paw.link import records
from paw.link.records import Hosted
from paw.mail import board
from paw.state.model import Agent, PaneState, Session
from paw.state.project import Project
from paw.system.tmux import Pane, Tmux

# The panes that hold no agent.
BROKER = "broker"
DASHBOARD = "dashboard"
HOST = "host:"  # before the name of the host that it shows

UNREACHABLE = "unreachable"


class AgentView(NamedTuple):
    agent: Agent
    state: str
    waiting_for: str | None
    pane: Pane | None  # on this machine
    hosted: Hosted | None = None  # what its host last said, if it is on another
    trouble: str = ""  # why that host is out of reach

    @property
    def running(self) -> bool:
        """Say whether its CLI is running, as far as is known."""
        if self.hosted:
            return self.hosted.running
        return bool(self.pane and not _has_ended(self.pane))

    @property
    def exit_code(self) -> int | None:
        if self.hosted:
            return self.hosted.exit_code
        return int(self.pane.exit) if self.pane and self.pane.exit else None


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
    agents = project.agents.all()
    hosts = {agent.host for agent in agents if agent.host}
    troubles = records.troubles(project, hosts) if hosts else {}
    reported = records.hosted(project).items() if hosts else {}
    views = []
    for agent in agents:
        pane = parts.get(agent.id)
        hosted = reported.get(agent.id, Hosted()) if agent.host else None
        trouble = troubles.get(agent.host or "", "")
        state = _state(agent, pane, hosted, trouble, session_alive=bool(home))
        waiting_for = None
        if state == "waiting":
            waiting_for = agent.activity.waiting_for
        elif agent.id in questions and state in ("idle", "unknown"):
            state = "waiting"
            waiting_for = f"question: {questions[agent.id]}"
        views.append(AgentView(agent, state, waiting_for, pane, hosted, trouble))
    return Presence(session, tmux, home, parts, views)


def broker_pid(project: Project) -> int | None:
    return project.holder("broker")


def _state(agent: Agent, pane: Pane | None, hosted: Hosted | None, trouble: str, session_alive: bool) -> str:
    """Name the state of an agent. Of one whose host is out of reach, nothing can be said."""
    if agent.phase == "queued":
        return "queued"
    if trouble:
        return UNREACHABLE
    if hosted and agent.phase != "creating":
        state = hosted.state
    else:
        state = pane_state(agent, pane, session_alive)
    if agent.work.landed and state not in ("working", "waiting", "missing") and agent.phase != "creating":
        return "landed"
    return state


def pane_state(agent: Agent, pane: Pane | None, session_alive: bool) -> PaneState:
    """Name the state of an agent on this machine, as far as its record, its worktree and its pane show it."""
    if agent.phase == "creating":
        if session_alive and not agent.launch.failure:
            return "starting"
        return "stopped"
    if not os.path.exists(f"{agent.path}/.git"):
        return "missing"
    if pane and not _has_ended(pane):
        return agent.activity.state
    if pane or (agent.launch.id and session_alive):
        return "exited"
    return "stopped"


def _has_ended(pane: Pane) -> bool:
    return bool(pane.exit or pane.dead)
