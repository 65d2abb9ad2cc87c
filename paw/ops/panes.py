"""Operations that take a person to a pane of the session."""

from typing import NamedTuple

from paw.delivery import replies
from paw.errors import PawError
from paw.ops.operation import operation
from paw.panes import layout, live
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system.tmux import Tmux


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
    pane = here.parts.get(part)
    agent = project.agents.get(part)
    if agent and agent.host and agent.phase != "queued":
        from paw.panes import visits

        pane = visits.pane_for(project, here, agent)
    if pane:
        tmux(*layout.focusing(pane))
    if pane and not caller.is_ai:
        replies.mark_read(project, part)
    return Focused(tmux, here.home.session_id)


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
    in_need = [status for status in agents.statuses(project, here.views) if status.needs_person and status.pane_id]
    if not in_need:
        here.tmux.announce("No agent needs you.", [client])
        return
    in_need.sort(key=lambda status: status.state_since)
    panes = [here.parts[status.agent.id] for status in in_need]
    following = 0
    for position, pane in enumerate(panes):
        if pane.focused:
            following = (position + 1) % len(panes)
    here.tmux(*layout.focusing(panes[following]))
    if not caller.is_ai:
        replies.mark_read(project, panes[following].part)
