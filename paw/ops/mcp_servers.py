"""Operations on the MCP servers that the config hands to every agent."""

from collections.abc import Sequence
from typing import NamedTuple

from paw.agent import mcp_servers
from paw.delivery.screens import Observer
from paw.link import calls, gathering
from paw.link.calls import Remote
from paw.ops.operation import operation
from paw.panes import live
from paw.session import host_setup, mcp_restart
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project


class Restarted(NamedTuple):
    restarted: list[str]  # branches
    pending: list[str]  # those that are busy
    broker_runs: bool  # and will restart the pending ones once they are idle
    left_out: Sequence[str] = ()  # why, for each host that was not asked


@operation("anyone", "reads")
def listed(project: Project, caller: Caller) -> list[mcp_restart.Listed]:
    """List the managed servers, and the agents that run them."""
    servers = {server.name: server for server in mcp_restart.listed(project)}
    for theirs in gathering.from_hosts(project, project.agents.all(), lambda host, _: host.run(mcp_restart.listed)):
        for server in theirs:
            known = servers.get(server.name)
            if known:
                servers[server.name] = known._replace(agents=[*known.agents, *server.agents])
    return list(servers.values())


@operation("anyone", "reads")
def logs(project: Project, caller: Caller, server: str, agent: Agent | None, lines: int) -> dict[str, list[str]]:
    """Return, by branch, the last lines that one agent's copy of a server wrote to stderr, or every agent's."""
    agents = [agent] if agent else project.agents.all()
    found = mcp_servers.logs(project, server, [one for one in agents if not one.host], lines)

    def ask(host: Remote, own: list[Agent]) -> None:
        theirs = host.run(mcp_servers.logs, server, own, lines)
        found.update({one.branch: theirs[one.branch] for one in own if one.branch in theirs})

    if agent:
        calls.on_each_host(project, agents, ask)
    else:
        gathering.from_hosts(project, agents, ask)
    return found


@operation("owner", "writes", "restart an MCP server")
def restart(project: Project, caller: Caller, server: str) -> Restarted:
    """Resume the agents that use a server, each once it is idle."""
    done = _restart_here(project, server)
    agents = project.agents.all()

    def ask(host: Remote, own: list[Agent]) -> Restarted:
        return host.run(_restart_for_hub, host_setup.of(project, host.host), server)

    for theirs in gathering.from_hosts(project, agents, ask):
        done.restarted.extend(theirs.restarted)
        done.pending.extend(theirs.pending)
    return done._replace(left_out=gathering.out_of_reach(project, agents))


def _restart_for_hub(project: Project, setup: host_setup.Setup, server: str) -> Restarted:
    """On a host: do the same, with the servers as the hub now has them."""
    host_setup.apply(project, setup)
    return _restart_here(project, server)


def _restart_here(project: Project, server: str) -> Restarted:
    agents = mcp_restart.users(project, server)
    mcp_restart.ask_restart(project, agents)
    mcp_restart.restart_idle(project, Observer(project))
    busy = {agent.id for agent in mcp_restart.owed(project)}
    return Restarted(
        restarted=[agent.branch for agent in agents if agent.id not in busy],
        pending=[agent.branch for agent in agents if agent.id in busy],
        broker_runs=bool(live.broker_pid(project)),
    )
