"""Managed MCP servers. Each agent's CLI runs its own copy, through a script that logs the server's stderr.

There is no proxy between them, so a server is restarted by resuming the agents that use it.
"""

import os
import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from paw.config.automation import McpServer
from paw.errors import PawError
from paw.mail import deliveries
from paw.progress import quietly
from paw.state import trust
from paw.state.database import Table
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import files
from paw.system.text import filled

if TYPE_CHECKING:
    from paw.session.observer import Observer

MAX_LOG_BYTES = 1 << 20
_MARK = "GIT_PAW_MCP_SERVER"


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


def of(project: Project, agent: Agent) -> list[McpServer]:
    """Each server as a script, which keeps its environment out of the CLI's command line."""
    scripts = _scripts(project, agent)
    for stale in _written(project, agent).keys() - scripts.keys():
        _script_file(project, agent, stale).unlink()
    for name, text in scripts.items():
        files.write(_script_file(project, agent, name), text, 0o600)
        log_file(project, agent.id, name).parent.mkdir(exist_ok=True)
    return [McpServer(name, "/bin/sh", [str(_script_file(project, agent, name))]) for name in scripts]


def log_file(project: Project, agent_id: str, server: str) -> Path:
    return project.agent_folder(agent_id) / "mcp" / f"{server}.log"


def find(project: Project, name: str) -> McpServer:
    if name not in (known := {server.name: server for server in project.config.mcp_servers}):
        hint = f"the servers are: {', '.join(known)}" if known else "the config has no [[mcp_servers]]"
        raise PawError(f"no MCP server '{name}'; {hint}")
    return known[name]


def users(project: Project, name: str) -> list[Agent]:
    """The running agents that were given this server, or would be now."""
    wanted = not find(project, name).disabled
    return [agent for agent in _candidates(project) if wanted or name in _written(project, agent)]


def outdated(project: Project) -> list[Agent]:
    """The running agents that were launched with other servers than the config now gives."""
    return [agent for agent in _candidates(project) if _written(project, agent) != _scripts(project, agent)]


def listed(project: Project) -> list[Listed]:
    agents, configured = _candidates(project), project.config.mcp_servers
    marks = [_mark(agent, server.name) for agent in agents for server in configured]
    running, waiting = _running(marks), {agent.id for agent in owed(project)}
    repo = project.layers.repo
    own = [
        {key.lower(): value for key, value in one.items()}["name"]
        for one in (repo.table if repo else {}).get("mcp_servers", [])
    ]

    def use(agent: Agent, name: str) -> Use:
        pid, since = running.get(_mark(agent, name), (None, None))
        return Use(agent.branch, pid, int(time.time() - since) if since else None, agent.id in waiting)

    return [
        Listed(
            server.name,
            server.command,
            "repository" if server.name in own else "global",
            server.disabled,
            [use(agent, server.name) for agent in agents if _script_file(project, agent, server.name).exists()],
        )
        for server in configured
    ]


def logs(project: Project, name: str, agents: Sequence[Agent], count: int) -> dict[str, list[str]]:
    """The last lines that the server wrote to stderr, by branch."""
    find(project, name)
    paths = {agent.branch: log_file(project, agent.id, name) for agent in agents}
    return {
        branch: _tail(path).decode(errors="replace").splitlines()[-count:]
        for branch, path in paths.items()
        if path.exists()
    }


def trim_logs(project: Project) -> None:
    """In place, since the server keeps its log open."""
    for path in project.folder.glob("agents/*/mcp/*.log"):
        with suppress(FileNotFoundError):
            if not path.is_symlink() and path.stat().st_size > 2 * MAX_LOG_BYTES:
                path.write_bytes(_tail(path))


def ask_restart(project: Project, agents: Sequence[Agent]) -> None:
    for agent in agents:
        _owed(project).put(agent.id, _Owed(agent.launch))


def owed(project: Project) -> list[Agent]:
    """The agents that have yet to be restarted."""
    found = ((project.agents.get(agent_id), debt) for agent_id, debt in _owed(project).items().items())
    return [agent for agent, debt in found if agent and agent.launch == debt.launch]


def restart_idle(project: Project, observer: "Observer") -> None:
    """Resume those that are idle, with the config as it is saved now."""
    from paw.session import launch, plan

    if _idle(project, observer):
        plan.check_machine(fresh := Project(project.common, project.root))
        with project.lock():
            if ready := _idle(project, observer):
                launch.converge(fresh, ready, quietly)


def _idle(project: Project, observer: "Observer") -> list[Agent]:
    """Not one with mail on its way, a draft in its input box, or the person reading its pane."""
    resting = {agent.id for agent in owed(project) if agent.activity in ("idle", "unknown")}
    here, ready = observer.look(resting) if resting else None, []
    for agent in owed(project) if here and here.session.status == "active" else []:
        sight = observer.sights.get(agent.launch or "")
        if here and not here.of(agent).running:  # its next launch gets the servers afresh
            _owed(project).delete(agent.id)
        elif agent.id in resting and agent.activity in ("idle", "unknown") and sight and sight.free:
            mail = deliveries.due(agent, deliveries.waiting(project, agent.id), "idle")
            ready += [] if mail or sight.reading.draft else [agent]
    return ready


def _candidates(project: Project) -> list[Agent]:
    """The running agents whose CLIs can be handed servers. A headless one keeps its own until it ends."""
    from paw.clis import registry
    from paw.clis.profile import Profile
    from paw.session import presence

    views = presence.look(project).views if project.session else []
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

    from paw.system import processes

    found = []
    for process in processes.family([], _MARK, marks):
        with suppress(psutil.Error, KeyError):
            found.append((process.create_time(), process.pid, process.environ()[_MARK]))
    return {mark: (pid, since) for since, pid, mark in sorted(found, reverse=True)}


def _scripts(project: Project, agent: Agent) -> dict[str, str]:
    values = {"session_id": agent.id, "session_name": agent.label, "worktree_path": agent.path}

    def script(server: McpServer) -> str:
        argv = [os.path.expanduser(filled(server.command, values)), *(filled(word, values) for word in server.args)]
        return "".join(
            [
                f"command exec 2>>{shlex.quote(str(log_file(project, agent.id, server.name)))}\n",
                f"export {_MARK}={shlex.quote(_mark(agent, server.name))}\n",
                *(f"export {name}={shlex.quote(filled(value, values))}\n" for name, value in server.env.items()),
                f"exec {shlex.join(argv)}\n",
            ]
        )

    return {one.name: script(one) for one in trust.settings(project, "mcp_servers").mcp_servers if not one.disabled}


def _written(project: Project, agent: Agent) -> dict[str, str]:
    return {path.stem[4:]: os.fsdecode(path.read_bytes()) for path in project.agent_folder(agent.id).glob("mcp-*.sh")}


def _script_file(project: Project, agent: Agent, server: str) -> Path:
    return project.agent_folder(agent.id) / f"mcp-{server}.sh"


def _mark(agent: Agent, server: str) -> str:
    return f"{agent.id}/{agent.uid}/{server}"


def _tail(path: Path) -> bytes:
    with path.open("rb") as file:
        return files.tail(file, MAX_LOG_BYTES)


def _owed(project: Project) -> Table[_Owed]:
    return project.table("mcp.restarts", _Owed)
