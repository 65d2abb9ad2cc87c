"""Starts a team of agents from a TOML file, all or nothing, and then controls them as one."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from paw.automation.scenarios import control, file, seating, start
from paw.cli import options, removal_output, terminal
from paw.state import caller
from paw.state.project import NoRepository, Project
from paw.system import files
from paw.system.text import one_line


def configure(parser: ArgumentParser) -> None:
    verb = options.verbs(parser)
    starting = verb("start", _start, "check a scenario, then start all its members")
    starting.add_argument("file", metavar="FILE", help="a path, - for standard input, or a saved scenario's name")
    starting.add_argument("--dry-run", action="store_true", help="check it and show its members")
    verb("list", _list, "list the scenarios of every repository", "ls")
    verb("status", _status, "show each member's state").add_argument("name", metavar="NAME")
    verb("stop", _stop, "stop its members and its triggers").add_argument("name", metavar="NAME")
    verb("resume", _resume, "bring a stopped scenario back").add_argument("name", metavar="NAME")
    deleting = verb("delete", _delete, "remove its members, after a checkpoint", "rm")
    deleting.add_argument("name", metavar="NAME")
    deleting.add_argument("-f", "--force", action="store_true", help="despite uncommitted changes")


def _require_owner(verb: str) -> None:
    """Refuse a worker of this repository, whom the scenario's own repositories would not know as one."""
    with suppress(NoRepository):
        caller.require_owner(Project.find(), f"{verb} a scenario")


def _start(args: Namespace) -> None:
    _require_owner("start")
    scenario, source = _read(args.file)
    if args.dry_run:
        _preview(args, scenario, seating.check(scenario, source, Path.cwd()))
        return
    for warning in start.start(scenario, source, Path.cwd(), terminal.progress):
        terminal.warn(warning)
    _show(args, scenario.scenario.name)


def _read(argument: str) -> tuple[file.Scenario, str]:
    """Read standard input, a file or else a saved scenario. Also returns what to call it in messages."""
    if argument == "-":
        return file.parse(files.read_input(), "standard input"), "standard input"
    source = argument
    if not Path(argument).is_file() and file.named(argument).is_file():
        source = str(file.named(argument))
    return file.read(Path(source)), source


def _preview(args: Namespace, scenario: file.Scenario, seats: list[seating.Seat]) -> None:
    members = [
        {
            "name": seat.entry.name,
            "role": seat.entry.role,
            "branch": seat.task.branch if seat.task else "(shared)",
            "after": ", ".join(seat.entry.after),
            "repo": str(seat.project.root),
            "task": seat.entry.task,
        }
        for seat in seats
    ]
    heading = scenario.scenario
    document = {"name": heading.name, "goal": heading.goal, "sessions": members}
    terminal.answer(args, document, f"{heading.name} is valid; nothing was started.")
    if not args.json:
        rows = [[one_line(value, 60) for value in member.values()] for member in members]
        terminal.table([key.upper() for key in members[0]], rows, "  ")


def _list(args: Namespace) -> None:
    found = [control.status(spread) for spread in control.everywhere().values()]
    if args.json or not found:
        terminal.answer(args, {"scenarios": found}, "No scenarios; start one with `git paw scenario start FILE`.")
        return
    rows = [(one.name, one.status, len(one.sessions), one_line(one.goal, 60)) for one in found]
    terminal.table(("SCENARIO", "STATUS", "MEMBERS", "GOAL"), rows)


def _status(args: Namespace) -> None:
    _show(args, args.name)


def _stop(args: Namespace) -> None:
    _require_owner("stop")
    control.stop(control.find(args.name))
    _show(args, args.name)


def _resume(args: Namespace) -> None:
    _require_owner("resume")
    control.resume(control.find(args.name))
    _show(args, args.name)


def _delete(args: Namespace) -> None:
    _require_owner("delete")
    removal_output.say(
        args, control.delete(args.name, args.force, terminal.progress), f"Deleted the scenario {args.name}."
    )


def _show(args: Namespace, name: str) -> None:
    status = control.status(control.find(name))
    goal = f" ({one_line(status.goal)})" if status.goal else ""
    terminal.answer(args, status, f"{status.name}: {status.status}{goal}")
    if not args.json:
        rows = []
        for member in status.sessions:
            label = f"{member.name} (shared)" if member.shared else member.name
            rows.append((label, member.role, member.state, member.cli or "", member.branch or "", member.repo))
        terminal.table(("NAME", "ROLE", "STATE", "CLI", "BRANCH", "REPO"), rows, "  ")
