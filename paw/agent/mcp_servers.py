"""Managed MCP servers. Each agent's CLI runs its own copy, through a script that logs the server's stderr."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from paw.config.automation import McpServer
from paw.errors import PawError
from paw.state import trust
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import files
from paw.system.text import filled

MAX_LOG_BYTES = 1 << 20
MARK = "GIT_PAW_MCP_SERVER"


def of(project: Project, agent: Agent) -> list[McpServer]:
    """Write a script for each server, which keeps its environment out of the CLI's command line, and list those."""
    scripts = wanted_scripts(project, agent)
    for name in written(project, agent):
        if name not in scripts:
            script_file(project, agent, name).unlink()
    servers = []
    for name, text in scripts.items():
        path = script_file(project, agent, name)
        files.write(path, text, 0o600)
        project.mcp_log(agent.id, name).parent.mkdir(exist_ok=True)
        servers.append(McpServer(name, "/bin/sh", [str(path)]))
    return servers


def find(project: Project, name: str) -> McpServer:
    """Return the configured server of this name."""
    known = {server.name: server for server in project.config.mcp_servers}
    if name in known:
        return known[name]
    if not known:
        raise PawError(f"no MCP server '{name}'; the config has no [[mcp_servers]]")
    raise PawError(f"no MCP server '{name}'; the servers are: {', '.join(known)}")


def logs(project: Project, name: str, agents: Sequence[Agent], count: int) -> dict[str, list[str]]:
    """Return the last lines that the server wrote to stderr, by branch."""
    find(project, name)
    by_branch = {}
    for agent in agents:
        path = project.mcp_log(agent.id, name)
        if path.exists():
            lines = _tail(path).decode(errors="replace").splitlines()
            by_branch[agent.branch] = lines[-count:]
    return by_branch


def trim_logs(project: Project) -> None:
    """Shorten the long logs in place, since each server keeps its log open."""
    for path in project.folder.glob("agents/*/mcp/*.log"):
        with suppress(FileNotFoundError):
            if not path.is_symlink() and path.stat().st_size > 2 * MAX_LOG_BYTES:
                path.write_bytes(_tail(path))


def wanted_scripts(project: Project, agent: Agent) -> dict[str, str]:
    """Return the script that the config now asks for, by server."""
    servers = trust.settings(project, "mcp_servers").mcp_servers
    return {server.name: _script(project, agent, server) for server in servers if not server.disabled}


def _script(project: Project, agent: Agent, server: McpServer) -> str:
    values = {"session_id": agent.id, "session_name": agent.label, "worktree_path": agent.path}
    log = project.mcp_log(agent.id, server.name)
    lines = [
        f"command exec 2>>{shlex.quote(str(log))}",
        f"export {MARK}={shlex.quote(mark(agent, server.name))}",
    ]
    for name, value in server.env.items():
        lines.append(f"export {name}={shlex.quote(filled(value, values))}")
    program = os.path.expanduser(filled(server.command, values))
    arguments = [filled(word, values) for word in server.args]
    lines.append(f"exec {shlex.join([program, *arguments])}")
    return "\n".join(lines) + "\n"


def written(project: Project, agent: Agent) -> dict[str, str]:
    """Return the scripts that the agent's last launch got, by server."""
    scripts = {}
    for path in project.agent_folder(agent.id).glob("mcp-*.sh"):
        server = path.stem.removeprefix("mcp-")
        scripts[server] = os.fsdecode(path.read_bytes())
    return scripts


def script_file(project: Project, agent: Agent, server: str) -> Path:
    return project.agent_folder(agent.id) / f"mcp-{server}.sh"


def mark(agent: Agent, server: str) -> str:
    return f"{agent.id}/{agent.uid}/{server}"


def _tail(path: Path) -> bytes:
    with path.open("rb") as file:
        return files.tail(file, MAX_LOG_BYTES)
