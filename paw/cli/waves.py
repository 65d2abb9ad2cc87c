"""`start --unattended`: launches or rejoins a session, drives it, and reports how it ended."""

import signal
import time
from argparse import Namespace
from collections.abc import Callable

from paw.automation.unattended import summary
from paw.cli import launching, terminal
from paw.ops import waves
from paw.session.launch import Outcome
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system.run import unwind_on_signals

_EXIT_CODES = {"completed": 0, "interrupted": 2}


def drive(project: Project, caller: Caller, args: Namespace, begin: Callable[[], Outcome]) -> int:
    """Drive the session that `begin` launches, and return the exit status."""
    show = terminal.progress if args.json else terminal.say

    def progress(text: str) -> None:
        show(f"{time.strftime('%H:%M:%S')} {text}")

    def launch() -> Outcome:
        outcome = begin()
        if args.json:
            terminal.warn_all(outcome.warnings)
        else:
            launching.report(project, args, outcome)
        unwind_on_signals()
        signal.signal(signal.SIGHUP, lambda *_: terminal.mute())  # it needs no terminal
        goal = ""
        if args.land or args.pr:
            goal = " and landing what is done" if args.land else " and opening a request for what is done"
        progress(f"Driving the wave{goal}. Ctrl-C leaves the agents running.")
        return outcome

    report, unapplied = waves.drive(project, caller, launch, args.land, progress, args.pr, args.base)
    if args.json:
        terminal.emit(report._asdict() | {"not_applied": [task.branch for task in unapplied]})
    else:
        _say(report)
    return _EXIT_CODES.get(report.outcome, 1)


def _say(report: summary.Report) -> None:
    terminal.say(f"\nUnattended drive loop exited: {report.outcome}\n{report.headline}")
    header = [title.upper() for title in summary.HEADER]
    terminal.table(header, [line.cells for line in report.agents], "  ")
    if report.escalations:
        terminal.say("Escalations:")
    for escalation in report.escalations:
        terminal.say(f"  {summary.described(escalation)}")
    if not report.summary:
        return
    terminal.say(f"Summary: {report.summary}")
    for path in report.logs:
        terminal.say(f"Log: {path}")
    if report.outcome != "completed":
        terminal.say("To drive the session further, run the same command again.")
