"""Sets agents going again that an API error, a usage limit or a reboot has cut off. With no AGENT, all of them."""

from argparse import ArgumentParser, Namespace

from paw.cli import context, options, terminal
from paw.ops import lifecycle


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    options.add_json(parser)


def run(args: Namespace) -> int:
    project, caller = context.find_relinked()
    results = lifecycle.go_on(project, caller, [args.agent] if args.agent else None)
    lines = [f"{told.branch}: {told.summary}" for told in results]
    terminal.answer(args, {"deliveries": results}, "\n".join(lines) or "No agent was cut off.")
    return int(any(told.state == "dropped" for told in results))
