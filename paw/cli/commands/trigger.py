"""Shows and controls triggers.

They are defined by [[trigger]] in the config, and fired by the broker: `git paw broker start`
runs it with no agents, and `git paw broker reload` makes it read an edited config.
"""

import time
from argparse import ArgumentParser, Namespace
from datetime import datetime

from paw.automation.triggers import catalogue, ledger, report
from paw.cli import options, terminal
from paw.panes import live
from paw.state import caller
from paw.state.project import Project
from paw.system.run import unwind_on_signals
from paw.system.text import counted, one_line


def configure(parser: ArgumentParser) -> None:
    verb = options.verbs(parser)
    verb("list", _list, "list the triggers, and when each fires next", "ls")
    for name, run, summary in (
        ("status", _status, "show one, with its last runs"),
        ("run", _run, "fire a scheduled one now, and wait for it"),
        ("pause", _pause, "keep one from firing, also after a restart"),
        ("resume", _resume, "let a paused one fire again"),
    ):
        verb(name, run, summary).add_argument("name", metavar="NAME")


def _list(args: Namespace) -> None:
    project = Project.find()
    found = [report.describe(project, trigger, time.time()) for trigger in catalogue.every(project)]
    if args.json or not found:
        terminal.answer(args, {"triggers": list(map(_document, found))}, "No triggers: the config has no [[trigger]].")
    else:
        rows = [
            (
                one.name,
                f"{one.source} {one.when}",
                one.action,
                one.state,
                _next(one),
                one.runs[0].outcome if one.runs else "",
            )
            for one in found
        ]
        terminal.table(("TRIGGER", "SOURCE", "ACTION", "STATE", "NEXT", "LAST"), rows)
    _warn_if_unfired(project, found)


def _status(args: Namespace) -> None:
    project = Project.find()
    one = report.describe(project, catalogue.find(project, args.name), time.time())
    facts = {
        "source": f"{one.source} {one.when}",
        "action": one.action,
        "next": _clock(one.next_fire),
        "watching": ", ".join(one.bindings),
    }
    lines = "".join(f"\n  {name}: {value}" for name, value in facts.items() if value)
    terminal.answer(args, _document(one), f"{one.name}: {one.state}{lines}")
    if one.runs and not args.json:
        terminal.say()
        rows = [(_clock(run.at), run.cause, run.agent_id, run.outcome, one_line(run.detail, 80)) for run in one.runs]
        terminal.table(("WHEN", "CAUSE", "AGENT", "OUTCOME", "DETAIL"), rows, "  ")
        last = one.runs[0].detail
        if last != one_line(last, 80):
            terminal.say(f"\nThe last run in full:\n{last}")
    _warn_if_unfired(project, [one])


def _run(args: Namespace) -> int:
    from paw.automation.triggers import engine

    unwind_on_signals()
    project = Project.find()
    caller.require_owner(project, "run a trigger")
    run = engine.run_now(project, catalogue.find(project, args.name), time.time())
    document = {"name": args.name, **run._asdict(), "at": _stamp(run.at)}
    terminal.answer(args, document, f"{run.detail}\n{args.name}: {run.outcome}".strip("\n"))
    return int(run.outcome != "ok")


def _pause(args: Namespace, paused: bool = True) -> None:
    project = Project.find()
    caller.require_owner(project, "pause or resume a trigger")
    ledger.set_paused(project, catalogue.find(project, args.name), paused, time.time())
    terminal.answer(args, {"name": args.name, "paused": paused}, f"{'Paused' if paused else 'Resumed'} {args.name}.")


def _resume(args: Namespace) -> None:
    _pause(args, paused=False)


def _warn_if_unfired(project: Project, found: list[report.Described]) -> None:
    if not live.broker_pid(project):
        if any(one.state == "active" for one in found):
            terminal.warn("nothing fires while the broker is not running; run `git paw broker start`")
    elif not project.db.until(lambda: not report.unread(project), 2):  # it may be reading them this moment
        names = ", ".join(report.unread(project))
        terminal.warn(f"the broker has not read the changes to {names}; run `git paw broker reload`")


def _next(one: report.Described) -> str:
    if one.source == "watch" and one.state in ("active", "running"):
        return f"watching {counted(len(one.bindings), 'agent')}"
    return "never" if one.state == "dormant" else _clock(one.next_fire)


def _document(one: report.Described) -> dict[str, object]:
    runs = [run._asdict() | {"at": _stamp(run.at)} for run in one.runs]
    return one._asdict() | {"paused": one.state == "paused", "next_fire": _stamp(one.next_fire), "runs": runs}


def _stamp(at: float | None) -> str | None:
    return datetime.fromtimestamp(int(at)).astimezone().isoformat() if at else None


def _clock(at: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at)) if at else ""
