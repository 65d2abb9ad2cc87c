"""Shows how many tokens each agent has used, as its CLI's transcripts tell it.

A count covers every conversation that the agent has had, with their sub-agents. What a fork copied
from its parent is the parent's. ~ marks a count that is too low, since something could not be read.
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from paw.ai_clis.transcripts.tokens import Usage, add_up
from paw.cli import options, terminal
from paw.delivery import headless
from paw.state.project import Project
from paw.status import tokens
from paw.status.tokens import Count

_FIELDS = (*Usage._fields, "total")


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    options.add_json(parser)


def run(args: Namespace) -> None:
    project = Project.find()
    agents = [project.agent(args.agent)] if args.agent else project.agents.all()
    counts = tokens.counts(project)
    entries = [
        {"branch": agent.branch, "agent_id": agent.id, "cli": agent.cli}
        | _figures(counts.get(agent.id, Count()))
        | {"cost_usd": (streamed := headless.result(project, agent)) and streamed.cost_usd}
        for agent in agents
    ]
    shown = [counts.get(agent.id, Count()) for agent in agents]
    known = [count.usage for count in shown if count.usage]
    short = any(count.approximate or not count.usage for count in shown)
    total = _figures(Count(add_up(known), short) if known else Count())
    if args.json:
        terminal.emit({"agents": entries, "total": total})
    elif not agents:
        terminal.say("No agents in this repo. Start some with: git paw start")
    else:
        rows = [_row(agent.label, agent.cli, entry) for agent, entry in zip(agents, entries, strict=True)]
        header = ("AGENT", "CLI", "INPUT", "OUTPUT", "CACHE-READ", "CACHE-WRITE", "TOTAL", "COST")
        terminal.table(header, rows + ([_row("all", "", total)] if len(rows) > 1 else []))


def _figures(count: Count) -> dict[str, Any]:
    return {name: count.usage and getattr(count.usage, name) for name in _FIELDS} | {"approximate": count.approximate}


def _row(label: str, cli: str, entry: dict[str, Any]) -> list[str]:
    if entry["total"] is None:
        return [label, cli, "-", "-", "-", "-", "unknown", ""]
    *parts, total = (f"{entry[name]:,}" for name in _FIELDS)
    cost = "" if entry.get("cost_usd") is None else f"${entry['cost_usd']:.2f}"
    return [label, cli, *parts, total + ("~" if entry["approximate"] else ""), cost]
