"""Operations on the MCP servers that the config hands to every agent."""

from typing import NamedTuple

from paw.agent import mcp_servers
from paw.delivery.screens import Observer
from paw.ops.operation import operation
from paw.panes import live
from paw.session import mcp_restart
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project


class Restarted(NamedTuple):
    restarted: list[str]  # branches
    pending: list[str]  # those that are busy
    broker_runs: bool  # and will restart the pending ones once they are idle


@operation("anyone", "reads")
def listed(project: Project, caller: Caller) -> list[mcp_restart.Listed]:
    """List the managed servers, and the agents that run them."""
    return mcp_restart.listed(project)


@operation("anyone", "reads")
def logs(project: Project, caller: Caller, server: str, agent: Agent | None, lines: int) -> dict[str, list[str]]:
    """Return, by branch, the last lines that one agent's copy of a server wrote to stderr, or every agent's."""
    agents = [agent] if agent else project.agents.all()
    return mcp_servers.logs(project, server, agents, lines)


@operation("owner", "writes", "restart an MCP server")
def restart(project: Project, caller: Caller, server: str) -> Restarted:
    """Resume the agents that use a server, each once it is idle."""
    agents = mcp_restart.users(project, server)
    mcp_restart.ask_restart(project, agents)
    mcp_restart.restart_idle(project, Observer(project))
    busy = {agent.id for agent in mcp_restart.owed(project)}
    return Restarted(
        restarted=[agent.branch for agent in agents if agent.id not in busy],
        pending=[agent.branch for agent in agents if agent.id in busy],
        broker_runs=bool(live.broker_pid(project)),
    )
