"""Notices when git has replaced or removed an agent's helpers by a step that runs no hook, such as a reset."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from paw.agent import helper_files, renewal
from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import git_dir

PAUSE_SECONDS = 1
Stamps = list[int | None]


def run(project: Project) -> None:
    previous: dict[str, Stamps] = {}
    checked: dict[str, Stamps] = {}
    for agents in _ready_agents(project):
        current = {agent.uid: _stamps(agent) for agent in agents}
        checked = {uid: stamps for uid, stamps in checked.items() if uid in current}
        for agent in agents:
            stamps = current[agent.uid]
            has_settled = stamps == previous.get(agent.uid)
            if has_settled and stamps != checked.get(agent.uid) and _check(project, agent):
                checked[agent.uid] = stamps
        previous = current


def _ready_agents(project: Project) -> Iterator[list[Agent]]:
    """Yield the agents that have been launched, once a second. The database is read only after a change."""
    changed = True
    with project.db.listen() as bell:
        while True:
            if changed:
                agents = [agent for agent in project.agents.all() if agent.phase == "ready" and not agent.host]
            yield agents
            time.sleep(PAUSE_SECONDS)  # the watcher leaves out ignored folders, so nothing announces their changes
            changed = bell.wait(0)


def _stamps(agent: Agent) -> Stamps:
    """Return when the folder of scripts and the briefing last changed. git replaces a file, which dates its folder."""
    stamps: Stamps = []
    for name in (".git-paw/scripts", helper_files.SIDECAR):
        try:
            stamps.append(os.lstat(f"{agent.path}/{name}").st_ctime_ns)
        except OSError:
            stamps.append(None)
    return stamps


def _check(project: Project, agent: Agent) -> bool:
    """Renew the agent's files if they need it. Return False if that has to wait."""
    with suppress(PawError, OSError):  # the next launch reports what is wrong with the worktree
        if not helper_files.need_renewal(agent.worktree):
            return True
        if (git_dir(agent.worktree) / "index.lock").exists():
            return False
        return renewal.renew_unless_busy(project, agent.id)
    return True
