"""Pausing and stopping. Nothing on disk is touched, and `start` brings it all back."""

from collections.abc import Sequence
from contextlib import suppress

from paw.agent import broker_address
from paw.delivery import services, spool
from paw.errors import PawError
from paw.panes import keys, live, roster, windows
from paw.panes.live import Presence
from paw.session import machine
from paw.state.model import Agent
from paw.state.project import Project


def pause(project: Project) -> str:
    """Close the broker and send the clients away, leaving the CLIs running. Return the session's earlier status."""
    with project.lock():
        here = live.look(project)
        if here.status == "active":
            project.update_session(status="paused")
            _flush_learnings(project)
            services.close_broker(project, here)
            windows.dismiss_clients(here)
        return here.status


def stop_session(project: Project, take_over: bool = False) -> bool:
    """End the session, and say whether anything was running. `take_over` ends one of another machine's too."""
    with project.lock():
        if not take_over:
            machine.require_ours(project)
        here = live.look(project)
        end_session(project, here)
        return bool(here.home or here.parts)


def stop_agents(project: Project, agents: Sequence[Agent]) -> None:
    """End these agents' CLIs, and tile the panes that are left."""
    with project.lock():
        machine.require_ours(project)
        here = live.look(project)
        end_agents(project, here, agents)
        roster.tidy(project, here.session_id)


def end_session(project: Project, here: Presence) -> None:
    """Close all of git-paw's panes. The person's own stay, in the same tmux session.

    The caller holds the session lock.
    """
    project.update_session(status="stopped")
    _flush_learnings(project)
    broker_address.retract(project)
    broker_address.release_port(project, here.session)
    _let_go(project, here)
    _end(project, here, [view.agent for view in here.views], list(here.parts))


def end_agents(project: Project, here: Presence, agents: Sequence[Agent]) -> None:
    """End these agents' CLIs. The caller holds the session lock."""
    ids = [windows.SPARE, *(agent.id for agent in agents)]
    for agent in agents:
        if agent.phase == "ready":
            project.agents.update(agent.id, phase="stopped")
    nothing_else_runs = set(here.parts).issubset(ids)
    if nothing_else_runs:
        project.update_session(status="stopped")
        _let_go(project, here)
    _end(project, here, agents, ids)


def _let_go(project: Project, here: Presence) -> None:
    """Prepare the tmux session for the closing of git-paw's last pane."""
    keys.unbind(here.tmux, here.session_id)
    if not windows.disown(project, here):  # tmux ends a session with its last pane
        windows.dismiss_clients(here)


def _end(project: Project, here: Presence, agents: Sequence[Agent], parts: Sequence[str]) -> None:
    """Close these panes, and end all that these agents' launches started."""
    panes = [here.parts[part] for part in parts if part in here.parts]
    launches = [agent.launch.id for agent in agents if agent.launch.id]
    windows.close(here.tmux, panes, launches)
    for agent in agents:
        spool.absorb_hooks(project, agent)
        project.agents.update_launch(agent.id, id=None)


def _flush_learnings(project: Project) -> None:
    # A config that has gone bad must not keep anyone from stopping, and the log still holds them.
    with suppress(PawError):
        if project.config.supervisor.learnings:
            from paw.mail import learnings

            learnings.flush(project)
