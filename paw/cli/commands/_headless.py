"""Runs in a headless agent's pane, around its CLI."""

from argparse import REMAINDER, ArgumentParser, Namespace

from paw.delivery import headless
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("agent")
    parser.add_argument("argv", nargs=REMAINDER)


def run(args: Namespace) -> int:
    project = Project.find()
    outcome = headless.run(project, project.agent(args.agent), args.argv, lambda text: print(text, end=""))
    return int(outcome.failed)
