"""`start --unattended`: launches or rejoins a session, drives it, and reports how it ended."""

import signal
import time
from argparse import Namespace
from collections.abc import Callable

from paw.automation.unattended import drive as loop
from paw.automation.unattended import lease, summary
from paw.cli import launching, terminal
from paw.session.launch import Outcome
from paw.state.project import Project
from paw.system.run import unwind_on_signals

_EXIT_CODES = {"completed": 0, "interrupted": 2}


def drive(project: Project, args: Namespace, begin: Callable[[], Outcome]) -> int:
    def progress(text: str) -> None:
        (terminal.progress if args.json else terminal.say)(f"{time.strftime('%H:%M:%S')} {text}")

    loop.check(project, args.land)
    with lease.held(project):
        outcome = begin()
        session = project.require_session().name
        if args.json:
            for warning in outcome.warnings:
                terminal.warn(warning)
        else:
            launching.report(project, args, outcome)
        unwind_on_signals()
        signal.signal(signal.SIGHUP, lambda *_: terminal.mute())  # it needs no terminal
        progress(
            f"Driving the wave{' and landing what is done' if args.land else ''}. Ctrl-C leaves the agents running."
        )
        ending = loop.drive(project, args.land, progress)
    report = summary.conclude(project, session, ending)
    if args.json:
        terminal.emit(report._asdict() | {"not_applied": [task.branch for task in outcome.unapplied]})
    else:
        _say(report)
    return _EXIT_CODES.get(report.outcome, 1)


def _say(report: summary.Report) -> None:
    terminal.say(f"\nUnattended drive loop exited: {report.outcome}\n{report.headline}")
    terminal.table([title.upper() for title in summary.HEADER], [line.cells for line in report.agents], "  ")
    if report.escalations:
        terminal.say("\n  ".join(["Escalations:", *map(summary.described, report.escalations)]))
    if report.summary:
        terminal.say("\n".join([f"Summary: {report.summary}", *(f"Log: {path}" for path in report.logs)]))
        if report.outcome != "completed":
            terminal.say("To drive the session further, run the same command again.")
