"""Restarts agents whose MCP servers were restarted or changed, each once it is idle."""

import time

from paw.agent import mcp_servers
from paw.delivery.screens import Observer
from paw.session import mcp_restart
from paw.state.project import Project

LOOK_SECONDS = 2
TRIM_SECONDS = 600


def run(project: Project) -> None:
    configured = project.config.mcp_servers
    trim_at = time.monotonic() + TRIM_SECONDS
    observer = Observer(project)
    with project.db.listen() as bell:
        while True:
            if configured != project.config.mcp_servers:
                configured = project.config.mcp_servers
                mcp_restart.ask_restart(project, mcp_restart.outdated(project))
            waiting = mcp_restart.owed(project)
            if waiting:
                mcp_restart.restart_idle(project, observer)
            if time.monotonic() >= trim_at:
                trim_at = time.monotonic() + TRIM_SECONDS
                mcp_servers.trim_logs(project)
            bell.wait(LOOK_SECONDS if waiting else TRIM_SECONDS, gather=1)
