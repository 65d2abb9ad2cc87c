"""Runs in a headless agent's pane, around its CLI."""

from argparse import REMAINDER, ArgumentParser, Namespace

from paw.ai_clis import registry
from paw.delivery import headless
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("agent")
    parser.add_argument("argv", nargs=REMAINDER)


def run(args: Namespace) -> int:
    project = Project.find()
    agent = project.agent(args.agent)
    if registry.speaks_acp(project.config, agent):
        from paw.delivery import acp_runner  # it loads the SDK

        outcome = acp_runner.run(project, agent, args.argv, _show)
    else:
        outcome = headless.run(project, agent, args.argv, _show)
    return int(outcome.failed)


def _show(text: str) -> None:
    print(text, end="", flush=True)
