"""Tests each branch, pushes it, and opens or updates its pull request. It is safe to repeat.

Requests are opened through `gh` or `glab`. On any other forge the branch is pushed, and its link is shown.
From then on, each fix that the agent declares done is pushed once it passes the gates.
"""

from argparse import ArgumentParser, Namespace

from paw.cli import context, land_output, team_output, terminal
from paw.ops import team
from paw.system.run import unwind_on_signals


def configure(parser: ArgumentParser) -> None:
    land_output.add_agents(parser, "those that have said they are done")
    add = parser.add_argument
    add("--at", metavar="COMMIT", help="push one agent's branch only if it is still at this commit")
    add("--draft", action="store_true", help="open new requests as drafts")
    add("--no-gates", action="store_true", help="push without running the gate commands")
    add("--dry-run", action="store_true", help="show what would be pushed, and push nothing")


def run(args: Namespace) -> int:
    project, caller = context.find()
    unwind_on_signals()
    result = team.pr(
        project,
        caller,
        args.agents or None,
        draft=args.draft,
        dry_run=args.dry_run,
        at=args.at,
        no_gates=args.no_gates,
        progress=terminal.progress,
    )
    terminal.warn_all(result.warnings)
    terminal.answer(args, result, team_output.proposed(result))
    return int(result.failed)
