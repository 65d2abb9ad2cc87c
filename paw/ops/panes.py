"""Operations that take a person to a pane of the session."""

from typing import NamedTuple

from paw.delivery import replies
from paw.errors import PawError, Unreachable
from paw.ops.operation import operation
from paw.panes import layout, live
from paw.panes.live import Presence
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.tmux import Pane, Tmux

_SHOWN = "@paw_shown"  # on a host's pane: the agent to which it was last turned


class Focused(NamedTuple):
    tmux: Tmux
    session_id: str


@operation("anyone", "writes")
def focus(project: Project, caller: Caller, part: str) -> Focused:
    """Fit the panes to the caller's terminal, and select the one of an agent's id or of git-paw's own part."""
    here = live.look(project)
    if not here.home:
        raise PawError("no session is running for this repository; run `git paw start`")
    tmux = here.tmux
    layout.retile(tmux, here.home.session_id, layout.caller_size(tmux), only_if_resized=True)
    agent = project.agents.get(part)
    pane = _pane_showing(project, here, agent) if agent else here.parts.get(part)
    if pane:
        tmux(*layout.focusing(pane))
    if pane and not caller.is_ai:
        replies.mark_read(project, part)
    return Focused(tmux, here.home.session_id)


@operation("anyone", "writes")
def select(project: Project, caller: Caller, agent: Agent) -> Pane:
    """Select the pane that shows an agent, and return it. This never waits for a host that is out of reach."""
    here = live.look(project)
    view = here.of(agent)
    if view.state == live.UNREACHABLE:
        raise Unreachable(f"{agent.host} is out of reach: {view.trouble}")
    pane = _pane_showing(project, here, agent)
    if not pane:
        raise PawError(f"{agent.label} has no pane ({view.state}); r restarts it")
    here.tmux(*layout.focusing(pane))
    return pane


@operation("anyone", "writes")
def to_dashboard(project: Project, caller: Caller, client: str) -> None:
    """Select the dashboard's pane, or tell this tmux client why there is none."""
    here = live.look(project)
    pane = here.parts.get(live.DASHBOARD)
    if pane:
        here.tmux(*layout.focusing(pane))
    else:
        here.tmux.announce("This session has no dashboard pane; `git paw dashboard` shows one anywhere.", [client])


@operation("anyone", "writes")
def to_next_in_need(project: Project, caller: Caller, client: str) -> None:
    """Select the agent that has needed the person longest; from the pane of such an agent, the one after it."""
    from paw.status import agents, overview

    here = overview.current(project)
    shown = {view.agent.id for view in here.views if view.pane or (view.running and not view.trouble)}
    statuses = agents.statuses(project, here.views)
    in_need = [status for status in statuses if status.needs_person and status.agent.id in shown]
    if not in_need:
        here.tmux.announce("No agent needs you.", [client])
        return

    in_need.sort(key=lambda status: status.state_since)
    in_view = _agent_in_view(here)
    following = 0
    for position, status in enumerate(in_need):
        if status.agent.id == in_view:
            following = (position + 1) % len(in_need)
    agent = in_need[following].agent
    try:
        select(project, caller, agent)
    except PawError as error:
        here.tmux.announce(str(error), [client])
        return
    if not caller.is_ai:
        replies.mark_read(project, agent.id)


def _pane_showing(project: Project, here: Presence, agent: Agent) -> Pane | None:
    """Return an agent's pane. For a remote agent that is its host's, which is first turned to it."""
    if not agent.host or agent.phase == "queued":
        return here.parts.get(agent.id)
    from paw.panes import visits

    pane = visits.pane_for(project, here, agent)
    here.tmux(["set-option", "-p", "-t", pane.id, _SHOWN, agent.id])
    return pane


def _agent_in_view(here: Presence) -> str | None:
    """Return the id of the agent that the focused pane shows, if it shows one."""
    for part, pane in here.parts.items():
        if pane.focused and part.startswith(live.HOST):
            return here.tmux(["show-options", "-pqv", "-t", pane.id, _SHOWN]).strip()
        if pane.focused:
            return part
    return None
