"""Keeps the panes tiled, and the file that says which agent is in which."""

import json

from paw.panes import layout, live
from paw.panes.grid import Size
from paw.panes.live import Presence
from paw.state.project import Project
from paw.system import checkouts
from paw.system.tmux import Tmux
from paw.worktree.own_files import FOLDER


def tidy(project: Project, session_id: str | None, size: Size | None = None) -> None:
    """Re-tile the tmux session, and say who is where."""
    session = project.require_session()
    tmux = Tmux(session.socket)
    tiled = layout.retile(tmux, session_id, size) if session_id else []
    publish_roster(project, live.assemble(project, session, tmux, tiled))


def publish_roster(project: Project, presence: Presence) -> None:
    """Write the discovery file, for tools that read no database."""
    agents = [
        {
            "branch_id": view.agent.id,
            "worktree_path": view.agent.path,
            "cli": view.agent.cli,
            **({"host": view.agent.host} if view.agent.host else {}),
            "pane_index": view.pane and view.pane.position,
            "pane_id": view.pane and view.pane.id,
        }
        for view in presence.views
    ]
    name = presence.session.name
    text = json.dumps({"session_name": name, "agents": agents}, indent=2)
    checkouts.write(project.root, f"{FOLDER}/sessions/{name}.json", text + "\n")
