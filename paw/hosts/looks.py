"""Reads agents' screens, on whichever machine their panes are."""

from collections.abc import Sequence
from contextlib import suppress

from paw.ai_clis.screen import Screen
from paw.delivery import screens as capturing
from paw.errors import PawError
from paw.link import calls, records
from paw.link.calls import Remote
from paw.panes import live
from paw.state.model import Agent
from paw.state.project import Project


def screens(project: Project, agents: Sequence[Agent]) -> dict[str, Screen]:
    """Return, by agent id, the screens of those that are running and can be reached."""
    found = on_this_machine(project, [agent for agent in agents if not agent.host])

    def ask(host: Remote, own: list[Agent]) -> None:
        with suppress(PawError):
            answer = host.run(on_this_machine, own) if records.is_connected(project, host.host) else {}
            found.update({agent.id: answer[agent.id] for agent in own if agent.id in answer})

    calls.on_each_host(project, agents, ask)
    return found


def on_this_machine(project: Project, agents: Sequence[Agent]) -> dict[str, Screen]:
    presence = live.look(project)
    wanted = {agent.id for agent in agents}
    panes = {}
    for view in presence.views:
        if view.agent.id in wanted and view.pane and view.running:
            panes[view.agent.id] = view.pane
    sights = capturing.capture(presence.tmux, list(panes.values()))
    return {agent_id: sights[pane.id].screen for agent_id, pane in panes.items() if pane.id in sights}
