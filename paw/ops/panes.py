"""The operation that makes a session ready for a person to enter."""

from typing import NamedTuple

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
    if pane:
        tmux(*layout.focusing(pane))
    return Focused(tmux, here.home.session_id)
