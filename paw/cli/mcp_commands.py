"""`mcp list`, `logs` and `restart`: the MCP servers that the config hands to every agent."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from paw.cli import context, options, terminal
from paw.ops import mcp_servers
from paw.session.mcp_restart import Use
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
    project, caller = context.find()
    found = mcp_servers.listed(project, caller)
    if args.json or not found:
        terminal.answer(args, {"servers": found}, "No MCP servers: the config has no [[mcp_servers]].")
        return
    rows = []
    for server in found:
        about = (server.name, server.source, server.command)
        for use in server.agents:
            rows.append((*about, use.branch, _state(use)))
        if not server.agents:
            rows.append((*about, "", "disabled" if server.disabled else "not in use"))
    terminal.table(("SERVER", "SOURCE", "COMMAND", "AGENT", "STATE"), rows)


def _state(use: Use) -> str:
    state = "not running" if use.uptime_seconds is None else f"up {age(use.uptime_seconds)}"
    if use.restart_pending:
        state += ", restarts when idle"
    return state


def _logs(args: Namespace) -> None:
    project, caller = context.find()
    entries = []
    shown = []
    for branch, lines in mcp_servers.logs(project, caller, args.name, args.agent, args.lines).items():
        entries.append({"branch": branch, "lines": lines})
        shown += [f"{branch}: {line}" for line in lines]
    text = "\n".join(shown) or f"{args.name} has written nothing to stderr."
    terminal.answer(args, {"server": args.name, "logs": entries}, text)


def _restart(args: Namespace) -> None:
    project, caller = context.find()
    restarted, pending, broker_runs, left_out = mcp_servers.restart(project, caller, args.name)
    for reason in left_out:
        terminal.warn(f"some agents were left out, since {reason}")
    lines = []
    if restarted:
        lines.append(f"Restarted {args.name} for {', '.join(restarted)}.")
    if pending:
        later = "once idle" if broker_runs else "with `git paw restart`, since no broker is running"
        lines.append(f"To be restarted {later}: {', '.join(pending)}.")
    document = {"server": args.name, "restarted": restarted, "pending": pending}
    terminal.answer(args, document, "\n".join(lines) or f"No running agent uses {args.name}.")
