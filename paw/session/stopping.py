"""Pausing and stopping. Nothing on disk is touched, and `start` brings it all back."""

from collections.abc import Sequence
from contextlib import suppress

from paw.agent import broker_address
from paw.delivery import services, spool
from paw.errors import PawError, Unreachable
from paw.link import calls, snapshots
from paw.link.calls import Remote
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
    agents = [view.agent for view in here.views]
    calls.on_each_host(project, agents, _stop_host)
    _let_go(project, here)
    _end(project, here, agents, list(here.parts))


def _stop_host(host: Remote, agents: list[Agent]) -> None:
    with suppress(Unreachable):  # its link process goes on trying
        host.run(stop_for_hub)


def stop_for_hub(project: Project) -> None:
    """On a host: end the session, if there is one."""
    if project.session:
        stop_session(project, take_over=True)
        snapshots.request(project, project.agents.all())


def end_for_hub(project: Project, agents: list[Agent]) -> None:
    """On a host: end these agents' CLIs, and have the hub sent the last state of their worktrees."""
    if agents:
        stop_agents(project, agents)
        snapshots.request(project, agents)


def still_running(project: Project) -> list[str]:
    """List the hosts that were last seen with a CLI running."""
    views = live.look(project).views
    return sorted({view.agent.host for view in views if view.agent.host and view.running})


def end_agents(project: Project, here: Presence, agents: Sequence[Agent]) -> None:
    """End these agents' CLIs. The caller holds the session lock."""
    calls.on_each_host(project, agents, lambda host, own: host.run(end_for_hub, own))
    ids = [windows.SPARE, *(agent.id for agent in agents)]
    for agent in agents:
        if agent.phase == "ready":
            project.agents.update(agent.id, phase="stopped")
    others_run_on_hosts = any(view.hosted and view.running for view in here.views if view.agent.id not in ids)
    if set(here.parts).issubset(ids) and not others_run_on_hosts:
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
    agents = [agent for agent in agents if not agent.host]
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
