"""Run by an agent's git hooks when git may have replaced git-paw's files in its worktree."""

from argparse import ArgumentParser, Namespace

from paw.agent import renewal
from paw.state.project import Project

PATIENCE_SECONDS = 5


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> None:
    project = Project.find()
    agent = project.agent_here()
    if agent:
        renewal.renew_unless_busy(project, agent.id, PATIENCE_SECONDS)
