"""Fetches, notices what was merged, brings the agents up to date, and starts those that waited.

A branch is rebased if it has not been pushed, and merged if it has. A conflict goes to its agent, and a busy
agent is updated when its turn ends. Your own checkout stays as it is.
"""

from argparse import ArgumentParser, Namespace

from paw.cli import context, land_output, team_output, terminal
from paw.ops import team


def configure(parser: ArgumentParser) -> None:
    land_output.add_agents(parser, "all")
    parser.add_argument("--dry-run", action="store_true", help="fetch, and show what would be done")


def run(args: Namespace) -> int:
    project, caller = context.find()
    result = team.sync(project, caller, args.agents or None, args.dry_run, progress=terminal.progress)
    terminal.warn_all(result.warnings)
    terminal.answer(args, result, team_output.synced(result))
    return int(result.failed)
