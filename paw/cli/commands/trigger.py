"""Shows and controls triggers.

They are defined by [[trigger]] in the config, and fired by the broker: `git paw broker start`
runs it with no agents, and `git paw broker reload` makes it read an edited config.
"""

import time
from argparse import ArgumentParser, Namespace
from datetime import datetime

from paw.automation.triggers import report
from paw.cli import context, options, terminal
from paw.ops import triggers
from paw.state.caller import Caller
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
    project, caller = context.find()
    found = triggers.every(project, caller)
    if args.json or not found:
        documents = [_document(one) for one in found]
        terminal.answer(args, {"triggers": documents}, "No triggers: the config has no [[trigger]].")
    else:
        terminal.table(("TRIGGER", "SOURCE", "ACTION", "STATE", "NEXT", "LAST"), [_row(one) for one in found])
    _warn_if_unfired(project, caller, found)


def _row(one: report.Described) -> tuple[str, ...]:
    last = one.runs[0].outcome if one.runs else ""
    return (one.name, f"{one.source} {one.when}", one.action, one.state, _next(one), last)


def _status(args: Namespace) -> None:
    project, caller = context.find()
    one = triggers.status(project, caller, args.name)
    facts = {
        "source": f"{one.source} {one.when}",
        "action": one.action,
        "next": _clock(one.next_fire),
        "watching": ", ".join(one.bindings),
    }
    lines = [f"{one.name}: {one.state}"]
    lines += [f"  {name}: {value}" for name, value in facts.items() if value]
    terminal.answer(args, _document(one), "\n".join(lines))
    if one.runs and not args.json:
        _say_runs(one)
    _warn_if_unfired(project, caller, [one])


def _say_runs(one: report.Described) -> None:
    terminal.say()
    rows = []
    for run in one.runs:
        rows.append((_clock(run.at), run.cause, run.agent_id, run.outcome, one_line(run.detail, 80)))
    terminal.table(("WHEN", "CAUSE", "AGENT", "OUTCOME", "DETAIL"), rows, "  ")
    last = one.runs[0].detail
    if last != one_line(last, 80):
        terminal.say(f"\nThe last run in full:\n{last}")


def _run(args: Namespace) -> int:
    unwind_on_signals()
    project, caller = context.find()
    run = triggers.fire(project, caller, args.name)
    document = {"name": args.name, **run._asdict(), "at": _stamp(run.at)}
    terminal.answer(args, document, f"{run.detail}\n{args.name}: {run.outcome}".strip("\n"))
    return int(run.outcome != "ok")


def _pause(args: Namespace) -> None:
    project, caller = context.find()
    triggers.set_paused(project, caller, args.name, True)
    terminal.answer(args, {"name": args.name, "paused": True}, f"Paused {args.name}.")


def _resume(args: Namespace) -> None:
    project, caller = context.find()
    triggers.set_paused(project, caller, args.name, False)
    terminal.answer(args, {"name": args.name, "paused": False}, f"Resumed {args.name}.")


def _warn_if_unfired(project: Project, caller: Caller, found: list[report.Described]) -> None:
    unread = triggers.unread(project, caller)
    if unread:
        terminal.warn(f"the broker has not read the changes to {', '.join(unread)}; run `git paw broker reload`")
    elif unread is None and any(one.state == "active" for one in found):
        terminal.warn("nothing fires while the broker is not running; run `git paw broker start`")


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
