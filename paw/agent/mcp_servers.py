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
    """Each server as a script, which keeps its environment out of the CLI's command line."""
    scripts = wanted_scripts(project, agent)
    for stale in written(project, agent).keys() - scripts.keys():
        script_file(project, agent, stale).unlink()
    for name, text in scripts.items():
        files.write(script_file(project, agent, name), text, 0o600)
        project.mcp_log(agent.id, name).parent.mkdir(exist_ok=True)
    return [McpServer(name, "/bin/sh", [str(script_file(project, agent, name))]) for name in scripts]


def find(project: Project, name: str) -> McpServer:
    if name not in (known := {server.name: server for server in project.config.mcp_servers}):
        hint = f"the servers are: {', '.join(known)}" if known else "the config has no [[mcp_servers]]"
        raise PawError(f"no MCP server '{name}'; {hint}")
    return known[name]


def logs(project: Project, name: str, agents: Sequence[Agent], count: int) -> dict[str, list[str]]:
    """The last lines that the server wrote to stderr, by branch."""
    find(project, name)
    paths = {agent.branch: project.mcp_log(agent.id, name) for agent in agents}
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


def wanted_scripts(project: Project, agent: Agent) -> dict[str, str]:
    values = {"session_id": agent.id, "session_name": agent.label, "worktree_path": agent.path}

    def script(server: McpServer) -> str:
        argv = [os.path.expanduser(filled(server.command, values)), *(filled(word, values) for word in server.args)]
        return "".join(
            [
                f"command exec 2>>{shlex.quote(str(project.mcp_log(agent.id, server.name)))}\n",
                f"export {MARK}={shlex.quote(mark(agent, server.name))}\n",
                *(f"export {name}={shlex.quote(filled(value, values))}\n" for name, value in server.env.items()),
                f"exec {shlex.join(argv)}\n",
            ]
        )

    return {one.name: script(one) for one in trust.settings(project, "mcp_servers").mcp_servers if not one.disabled}


def written(project: Project, agent: Agent) -> dict[str, str]:
    return {path.stem[4:]: os.fsdecode(path.read_bytes()) for path in project.agent_folder(agent.id).glob("mcp-*.sh")}


def script_file(project: Project, agent: Agent, server: str) -> Path:
    return project.agent_folder(agent.id) / f"mcp-{server}.sh"


def mark(agent: Agent, server: str) -> str:
    return f"{agent.id}/{agent.uid}/{server}"


def _tail(path: Path) -> bytes:
    with path.open("rb") as file:
        return files.tail(file, MAX_LOG_BYTES)
