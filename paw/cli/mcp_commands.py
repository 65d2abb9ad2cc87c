"""`mcp list`, `logs` and `restart`: the MCP servers that the config hands to every agent."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from paw.agent import mcp_servers
from paw.cli import options, terminal
from paw.delivery.screens import Observer
from paw.panes import live
from paw.session import mcp_restart
from paw.state import caller
from paw.state.project import Project
from paw.system.text import age


def configure(verb: Callable[..., ArgumentParser]) -> None:
    verb("list", _list, "list the managed servers, and the agents that run them", "ls")
    logs = verb("logs", _logs, "print what a server wrote to stderr")
    logs.add_argument("name", metavar="SERVER")
    logs.add_argument("-n", "--lines", type=options.positive, default=300, metavar="N", help="for each agent")
    logs.add_argument("--agent", metavar="AGENT", help="only this agent's copy")
    restart = verb("restart", _restart, "resume the agents that use a server, each once it is idle")
    restart.add_argument("name", metavar="SERVER")


def _list(args: Namespace) -> None:
    found = mcp_restart.listed(Project.find())
    if args.json or not found:
        terminal.answer(args, {"servers": found}, "No MCP servers: the config has no [[mcp_servers]].")
        return
    rows = []
    for server in found:
        about = (server.name, server.source, server.command)
        rows += [(*about, use.branch, _state(use)) for use in server.agents]
        rows += [] if server.agents else [(*about, "", "disabled" if server.disabled else "not in use")]
    terminal.table(("SERVER", "SOURCE", "COMMAND", "AGENT", "STATE"), rows)


def _state(use: mcp_restart.Use) -> str:
    state = "not running" if use.uptime_seconds is None else f"up {age(use.uptime_seconds)}"
    return state + (", restarts when idle" if use.restart_pending else "")


def _logs(args: Namespace) -> None:
    project = Project.find()
    found = mcp_servers.logs(
        project, args.name, [project.agent(args.agent)] if args.agent else project.agents.all(), args.lines
    )
    text = "\n".join(f"{branch}: {line}" for branch, lines in found.items() for line in lines)
    document = {"server": args.name, "logs": [{"branch": branch, "lines": lines} for branch, lines in found.items()]}
    terminal.answer(args, document, text or f"{args.name} has written nothing to stderr.")


def _restart(args: Namespace) -> None:
    caller.require_owner(project := Project.find(), "restart an MCP server")
    mcp_restart.ask_restart(project, agents := mcp_restart.users(project, args.name))
    mcp_restart.restart_idle(project, Observer(project))
    waiting = {agent.id for agent in mcp_restart.owed(project)}
    restarted = [agent.branch for agent in agents if agent.id not in waiting]
    pending = [agent.branch for agent in agents if agent.id in waiting]
    later = "once idle" if live.broker_pid(project) else "with `git paw restart`, since no broker is running"
    lines = [f"Restarted {args.name} for {', '.join(restarted)}."] * bool(restarted)
    lines += [f"To be restarted {later}: {', '.join(pending)}."] * bool(pending)
    document = {"server": args.name, "restarted": restarted, "pending": pending}
    terminal.answer(args, document, "\n".join(lines) or f"No running agent uses {args.name}.")
