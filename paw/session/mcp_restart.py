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
from paw.session import launch, preflight
from paw.state import tables
from paw.state.database import Table
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import processes

_AT_REST = ("idle", "unknown")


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


class _Process(NamedTuple):
    started_at: float
    pid: int


def users(project: Project, name: str) -> list[Agent]:
    """List the running agents that were given this server, or would be now."""
    is_disabled = mcp_servers.find(project, name).disabled
    agents = _candidates(project)
    if not is_disabled:
        return agents
    return [agent for agent in agents if name in mcp_servers.written(project, agent)]


def outdated(project: Project) -> list[Agent]:
    """List the running agents that were launched with other servers than the config now gives."""
    return [
        agent
        for agent in _candidates(project)
        if mcp_servers.written(project, agent) != mcp_servers.wanted_scripts(project, agent)
    ]


def listed(project: Project) -> list[Listed]:
    """Describe each configured server, with the agents that were given it."""
    agents = _candidates(project)
    running = _running(project, agents)
    pending = {agent.id for agent in owed(project)}
    from_repository = _repository_servers(project)

    servers = []
    for server in project.config.mcp_servers:
        uses = []
        for agent in agents:
            if mcp_servers.script_file(project, agent, server.name).exists():
                process = running.get(mcp_servers.mark(agent, server.name))
                uses.append(_use(agent, process, agent.id in pending))
        source = "repository" if server.name in from_repository else "global"
        servers.append(Listed(server.name, server.command, source, server.disabled, uses))
    return servers


def ask_restart(project: Project, agents: Sequence[Agent]) -> None:
    """Record that these agents are to be resumed once they are idle."""
    for agent in agents:
        _owed(project).put(agent.id, _Owed(agent.launch.id))


def owed(project: Project) -> list[Agent]:
    """List the agents that have yet to be restarted."""
    agents = []
    for agent_id, record in _owed(project).items().items():
        agent = project.agents.get(agent_id)
        if agent and agent.launch.id == record.launch:
            agents.append(agent)
    return agents


def restart_idle(project: Project, observer: Observer) -> None:
    """Resume the agents that are owed a restart and are idle, with the config as it is saved now."""
    if not _idle(project, observer):
        return
    reloaded = Project(project.common, project.root)
    preflight.check_machine(reloaded)
    with project.lock():
        ready = _idle(project, observer)  # again, since the lock may have taken a while
        if ready:
            launch.converge(reloaded, ready, quietly)


def _idle(project: Project, observer: Observer) -> list[Agent]:
    """List the agents that are owed a restart and can have it now."""
    resting = {agent.id for agent in owed(project) if agent.activity.state in _AT_REST}
    if not resting:
        return []
    here = observer.look(resting)
    if not here or here.session.status != "active":
        return []

    ready = []
    for agent in owed(project):
        if not here.of(agent).running:  # its next launch gets the servers afresh
            _owed(project).delete(agent.id)
        elif agent.id in resting and _would_lose_nothing(project, observer, agent):
            ready.append(agent)
    return ready


def _would_lose_nothing(project: Project, observer: Observer, agent: Agent) -> bool:
    """Say whether the agent is at rest, with no mail on its way, no draft, and nobody reading its pane."""
    if agent.activity.state not in _AT_REST:
        return False
    sight = observer.sights.get(agent.launch.id or "")
    if not sight or not sight.free or sight.reading.draft:
        return False
    return not deliveries.due(agent, deliveries.waiting(project, agent.id), "idle")


def _candidates(project: Project) -> list[Agent]:
    """List this machine's running agents whose CLIs can be handed servers. One that runs once keeps its own."""
    if not project.session:
        return []
    agents = []
    for view in live.look(project).views:
        if view.hosted or not view.running or registry.runs_once(project.config, view.agent):
            continue
        profile = registry.profile(project.config, view.agent.cli)
        if profile.wire is not Profile._field_defaults["wire"]:
            agents.append(view.agent)
    return agents


def _repository_servers(project: Project) -> set[str]:
    """Return the names of the servers in the repository's own config."""
    layer = project.layers.repo
    if not layer:
        return set()
    names = set()
    for server in layer.table.get("mcp_servers", []):
        for key, value in server.items():
            if key.lower() == "name":
                names.add(value)
    return names


def _use(agent: Agent, process: _Process | None, restart_pending: bool) -> Use:
    if not process:
        return Use(agent.branch, None, None, restart_pending)
    uptime = int(time.time() - process.started_at)
    return Use(agent.branch, process.pid, uptime, restart_pending)


def _running(project: Project, agents: Sequence[Agent]) -> dict[str, _Process]:
    """Find the agents' servers by their marks. Children inherit a mark, so the first process is the server."""
    import psutil

    marks = []
    for server in project.config.mcp_servers:
        marks += [mcp_servers.mark(agent, server.name) for agent in agents]
    first: dict[str, _Process] = {}
    for process in processes.family([], mcp_servers.MARK, marks):
        with suppress(psutil.Error, KeyError):
            mark = process.environ()[mcp_servers.MARK]
            found = _Process(process.create_time(), process.pid)
            first[mark] = min(found, first.get(mark, found))
    return first


def _owed(project: Project) -> Table[_Owed]:
    return project.table(tables.MCP_RESTARTS, _Owed)
