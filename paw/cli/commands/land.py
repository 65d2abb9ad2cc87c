"""The merge queue.

The branches are merged in memory and tested together. Those that pass land, and the others go back to
their agents. Nothing is pushed without --push, and `git paw undo --land` takes a local landing back.
"""

import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from paw.automation.land_watch import Watched
from paw.cli import context, land_output, terminal
from paw.errors import UsageError
from paw.gates.gates import Ungated
from paw.land.land import Landing, Options
from paw.ops import land, queue
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system.run import unwind_on_signals

T = TypeVar("T")
_ABOUT_AHEAD = (
    "Tip: git-paw can test ahead, as agents finish, so that `land` need not wait. That runs their code unasked.\n"
    "To turn it on, set `[land] ahead = true` in .git-paw/config.toml."
)


def configure(parser: ArgumentParser) -> None:
    land_output.add_agents(parser, "those that have said they are done")
    add = parser.add_argument
    add("--watch", action="store_true", help="stay, and land each agent as it says that it is done")
    add("--into", metavar="BRANCH", help="the target (default: the agents' base)")
    add("--at", metavar="COMMIT", help="land one agent's work as it was at this commit, and nothing since")
    add("--squash", action="store_true", help="one plain commit for each branch, in place of a merge")
    add("--push", action="store_true", help="land on the remote branch, and leave your local one as it is")
    add("--remove", action="store_true", help="remove the agents that landed")
    add("--no-gates", action="store_true", help="land without running the gate commands")
    add("--no-verify", action="store_true", help="do not run the commit hooks that `broker.sh commit` skipped")
    add("--dry-run", action="store_true", help="show the order and what cannot land, and change nothing")


def run(args: Namespace) -> int:
    project, caller = context.find()
    can_ask = terminal.interactive() and not args.json
    unwind_on_signals()
    if args.watch:
        return _watch(project, caller, args)
    if can_ask:
        terminal.progress("Looking at the agents' work…")
    landing = _land_and_report(project, caller, args, args.agents)
    failed = landing.failed

    if can_ask and not args.dry_run and not landing.target_failure:
        accepted = [branch for branch in landing.unfinished if terminal.confirm(f"Land {branch} as it is?")]
        if accepted:
            failed |= _land_and_report(project, caller, args, accepted).failed
    return int(failed)


def _land_and_report(project: Project, caller: Caller, args: Namespace, names: list[Any]) -> Landing:
    attempt = partial(
        land.land,
        project,
        caller,
        names or None,
        into=args.into,
        squash=args.squash,
        remove=args.remove,
        dry_run=args.dry_run,
        push=args.push,
        at=args.at,
        no_verify=args.no_verify,
        progress=terminal.progress,
    )
    landing = _asking_if_ungated(args, lambda no_gates: attempt(no_gates=no_gates))
    terminal.warn_all(landing.warnings)
    terminal.answer(args, landing, land_output.described(landing))
    if landing.gate_runs and queue.should_mention_ahead(project, caller):
        terminal.progress(_ABOUT_AHEAD)
    return landing


def _watch(project: Project, caller: Caller, args: Namespace) -> int:
    if args.dry_run or args.at is not None:
        raise UsageError("--watch lands work that is yet to be finished, so it cannot go with --dry-run or --at")
    show = terminal.progress if args.json else terminal.say

    def report(landing: Landing) -> None:
        terminal.warn_all(landing.warnings)
        show(f"{time.strftime('%H:%M:%S')} {land_output.described(landing, watching=True)}")
        sys.stdout.flush()

    def watch(no_gates: bool) -> Watched:
        options = Options(args.into, args.squash, args.remove, no_gates, no_verify=args.no_verify, push=args.push)
        return land.watch(project, caller, args.agents or None, options, report=report, progress=terminal.progress)

    watched = _asking_if_ungated(args, watch)
    terminal.answer(args, watched, land_output.end_of_watch(watched))
    return int(watched.failed)


def _asking_if_ungated(args: Namespace, attempt: Callable[[bool], T]) -> T:
    """Call `attempt` with whether to go without gates. If none is configured, ask a person before doing so."""
    try:
        return attempt(args.no_gates)
    except Ungated as error:
        if args.json or not terminal.interactive():
            raise
        if not terminal.confirm("No gate is configured (`[supervisor] test_command`). Land untested?"):
            raise UsageError(
                "nothing landed; set `[supervisor] test_command` in .git-paw/config.toml, which `git paw init` writes"
            ) from error
        return attempt(True)
