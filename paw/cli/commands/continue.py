"""Sets agents going again that an API error, a usage limit or a reboot has cut off. With no AGENT, all of them."""

from argparse import ArgumentParser, Namespace

from paw.cli import options, targets, terminal
from paw.session import continuing


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    options.add_json(parser)


def run(args: Namespace) -> int:
    project = targets.project_anywhere()
    agents = [project.agent(args.agent)] if args.agent else continuing.interrupted(project)
    results = continuing.go_on(project, agents) if agents else []
    lines = [f"{told.branch}: {told.summary}" for told in results]
    terminal.answer(args, {"deliveries": results}, "\n".join(lines) or "No agent was cut off.")
    return int(any(told.state == "dropped" for told in results))
