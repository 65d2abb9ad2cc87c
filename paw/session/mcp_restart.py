"""Which agents run a managed MCP server, and restarting it by resuming them once they are idle."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from paw.agent import mcp_servers
from paw.ai_clis import registry
from paw.ai_clis.profile import Profile
from paw.delivery.screens import Observer
from paw.mail import deliveries
from paw.panes import live
from paw.progress import quietly
from paw.session import launch, plan
from paw.state import tables
from paw.state.database import Table
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import processes


class Use(NamedTuple):
    branch: str
    pid: int | None  # None: its CLI is not running the server
    uptime_seconds: int | None
    restart_pending: bool


class Listed(NamedTuple):
    name: str
    command: str
    source: str  # global or repository
    disabled: bool
    agents: Sequence[Use]


class _Owed(NamedTuple):
    launch: str | None  # the one that is to be replaced


def users(project: Project, name: str) -> list[Agent]:
    """The running agents that were given this server, or would be now."""
    wanted = not mcp_servers.find(project, name).disabled
    return [agent for agent in _candidates(project) if wanted or name in mcp_servers.written(project, agent)]


def outdated(project: Project) -> list[Agent]:
    """The running agents that were launched with other servers than the config now gives."""
    return [
        agent
        for agent in _candidates(project)
        if mcp_servers.written(project, agent) != mcp_servers.wanted_scripts(project, agent)
    ]


def listed(project: Project) -> list[Listed]:
    agents, configured = _candidates(project), project.config.mcp_servers
    marks = [mcp_servers.mark(agent, server.name) for agent in agents for server in configured]
    running, waiting = _running(marks), {agent.id for agent in owed(project)}
    repo = project.layers.repo
    own = [
        {key.lower(): value for key, value in one.items()}["name"]
        for one in (repo.table if repo else {}).get("mcp_servers", [])
    ]

    def use(agent: Agent, name: str) -> Use:
        pid, since = running.get(mcp_servers.mark(agent, name), (None, None))
        return Use(agent.branch, pid, int(time.time() - since) if since else None, agent.id in waiting)

    return [
        Listed(
            server.name,
            server.command,
            "repository" if server.name in own else "global",
            server.disabled,
            [
                use(agent, server.name)
                for agent in agents
                if mcp_servers.script_file(project, agent, server.name).exists()
            ],
        )
        for server in configured
    ]


def ask_restart(project: Project, agents: Sequence[Agent]) -> None:
    for agent in agents:
        _owed(project).put(agent.id, _Owed(agent.launch.id))


def owed(project: Project) -> list[Agent]:
    """The agents that have yet to be restarted."""
    found = ((project.agents.get(agent_id), debt) for agent_id, debt in _owed(project).items().items())
    return [agent for agent, debt in found if agent and agent.launch.id == debt.launch]


def restart_idle(project: Project, observer: Observer) -> None:
    """Resume those that are idle, with the config as it is saved now."""

    if _idle(project, observer):
        plan.check_machine(fresh := Project(project.common, project.root))
        with project.lock():
            if ready := _idle(project, observer):
                launch.converge(fresh, ready, quietly)


def _idle(project: Project, observer: Observer) -> list[Agent]:
    """Not one with mail on its way, a draft in its input box, or the person reading its pane."""
    resting = {agent.id for agent in owed(project) if agent.activity.state in ("idle", "unknown")}
    here, ready = observer.look(resting) if resting else None, []
    for agent in owed(project) if here and here.session.status == "active" else []:
        sight = observer.sights.get(agent.launch.id or "")
        if here and not here.of(agent).running:  # its next launch gets the servers afresh
            _owed(project).delete(agent.id)
        elif agent.id in resting and agent.activity.state in ("idle", "unknown") and sight and sight.free:
            mail = deliveries.due(agent, deliveries.waiting(project, agent.id), "idle")
            ready += [] if mail or sight.reading.draft else [agent]
    return ready


def _candidates(project: Project) -> list[Agent]:
    """The running agents whose CLIs can be handed servers. A headless one keeps its own until it ends."""

    views = live.look(project).views if project.session else []
    return [
        view.agent
        for view in views
        if view.running
        and not view.agent.headless
        and registry.profile(project.config, view.agent.cli).wire is not Profile._field_defaults["wire"]
    ]


def _running(marks: Sequence[str]) -> dict[str, tuple[int, float]]:
    """For each mark, the first process that carries it, and when that began."""
    import psutil

    found = []
    for process in processes.family([], mcp_servers.MARK, marks):
        with suppress(psutil.Error, KeyError):
            found.append((process.create_time(), process.pid, process.environ()[mcp_servers.MARK]))
    return {mark: (pid, since) for since, pid, mark in sorted(found, reverse=True)}


def _owed(project: Project) -> Table[_Owed]:
    return project.table(tables.MCP_RESTARTS, _Owed)
