"""Shows how many tokens each agent has used, as its CLI's transcripts tell it.

A count covers every conversation that the agent has had, with their sub-agents. What a fork copied
from its parent is the parent's. ~ marks a count that is too low, since something could not be read.
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from paw.ai_clis.transcripts.tokens import Usage
from paw.cli import absent_hosts, context, options, terminal
from paw.ops import tokens
from paw.status.tokens import Count

_FIELDS = (*Usage._fields, "total")


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    bill = tokens.count(project, caller, args.agent)
    absent_hosts.warn(project, [one.agent for one in bill.agents], "its agents' last counts are shown")
    entries = []
    rows = []
    for agent, count, cost in bill.agents:
        who = {"branch": agent.branch, "agent_id": agent.id, "cli": agent.cli}
        entries.append({**who, **_figures(count), "cost_usd": cost})
        rows.append([agent.label, agent.cli, *_cells(count, cost)])
    if len(rows) > 1:
        rows.append(["all", "", *_cells(bill.total, None)])

    if args.json:
        terminal.emit({"agents": entries, "total": _figures(bill.total)})
    elif rows:
        terminal.table(("AGENT", "CLI", "INPUT", "OUTPUT", "CACHE-READ", "CACHE-WRITE", "TOTAL", "COST"), rows)
    else:
        terminal.say("No agents in this repo. Start some with: git paw start")


def _figures(count: Count) -> dict[str, Any]:
    figures = {name: getattr(count.usage, name, None) for name in _FIELDS}
    return figures | {"approximate": count.approximate}


def _cells(count: Count, cost: float | None) -> list[str]:
    if not count.usage:
        return ["-", "-", "-", "-", "unknown", ""]
    cells = [f"{getattr(count.usage, name):,}" for name in _FIELDS]
    if count.approximate:
        cells[-1] += "~"
    cells.append("" if cost is None else f"${cost:.2f}")
    return cells
