"""Tests each branch, pushes it, and opens or updates its pull request. It is safe to repeat.

Requests are opened through `gh` or `glab`. On any other forge the branch is pushed, and its link is shown.
From then on, each fix that the agent declares done is pushed once it passes the gates.
"""

from argparse import ArgumentParser, Namespace

from paw.cli import land_output, team_output, terminal
from paw.state import caller
from paw.state.project import Project
from paw.system.run import unwind_on_signals
from paw.team import propose


def configure(parser: ArgumentParser) -> None:
    land_output.add_agents(parser, "those that have said they are done")
    add = parser.add_argument
    add("--draft", action="store_true", help="open new requests as drafts")
    add("--no-gates", action="store_true", help="push without running the gate commands")
    add("--dry-run", action="store_true", help="show what would be pushed, and push nothing")


def run(args: Namespace) -> int:
    project = Project.find()
    caller.require_owner(project, "push")
    unwind_on_signals()
    options = propose.Options(args.draft, args.no_gates, args.dry_run)
    result = propose.propose(project, land_output.named(project, args), options, terminal.progress)
    for warning in result.warnings:
        terminal.warn(warning)
    terminal.answer(args, result, team_output.proposed(result))
    return int(result.failed)
