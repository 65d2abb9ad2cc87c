"""The managed MCP servers that an agent's CLI is told to run, each with its stderr logged."""

import shlex
from pathlib import Path

from paw.config.automation import McpServer
from paw.state import trust
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import files


def of(project: Project, agent: Agent) -> list[McpServer]:
    """Each server as a script, which keeps its environment out of the CLI's command line."""
    servers = trust.settings(project, "mcp_servers").mcp_servers
    return [_scripted(project, agent, server) for server in servers if not server.disabled]


def log_file(project: Project, agent_id: str, server: str) -> Path:
    return project.agent_folder(agent_id) / "mcp" / f"{server}.log"


def _scripted(project: Project, agent: Agent, server: McpServer) -> McpServer:
    log = log_file(project, agent.id, server.name)
    lines = [f"export {shlex.quote(f'{name}={value}')}" for name, value in server.env.items()]
    lines.append(f"exec {shlex.join([server.command, *server.args])} 2>>{shlex.quote(str(log))}\n")
    files.write(script := log.with_suffix(".sh"), "\n".join(lines), 0o600)
    return server._replace(command="/bin/sh", args=[str(script)], env={})
