"""Starts a team of agents from a TOML file, all or nothing, and then controls them as one."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from paw.automation.scenarios import file, seating
from paw.automation.scenarios.control import Status
from paw.cli import context, options, removal_output, terminal
from paw.ops import scenarios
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


def _start(args: Namespace) -> None:
    project, caller = context.find_if_any()
    scenarios.start.check(project, caller)
    scenario, source = _read(args.file)
    if args.dry_run:
        _preview(args, scenario, scenarios.preview(project, caller, scenario, source, Path.cwd()))
        return
    terminal.warn_all(scenarios.start(project, caller, scenario, source, Path.cwd(), terminal.progress))
    _show(args, scenarios.status(project, caller, scenario.scenario.name))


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
    project, caller = context.find_if_any()
    found = scenarios.every(project, caller)
    if args.json or not found:
        terminal.answer(args, {"scenarios": found}, "No scenarios; start one with `git paw scenario start FILE`.")
        return
    rows = [(one.name, one.status, len(one.sessions), one_line(one.goal, 60)) for one in found]
    terminal.table(("SCENARIO", "STATUS", "MEMBERS", "GOAL"), rows)


def _status(args: Namespace) -> None:
    project, caller = context.find_if_any()
    _show(args, scenarios.status(project, caller, args.name))


def _stop(args: Namespace) -> None:
    project, caller = context.find_if_any()
    scenarios.stop(project, caller, args.name)
    _show(args, scenarios.status(project, caller, args.name))


def _resume(args: Namespace) -> None:
    project, caller = context.find_if_any()
    scenarios.resume(project, caller, args.name)
    _show(args, scenarios.status(project, caller, args.name))


def _delete(args: Namespace) -> None:
    project, caller = context.find_if_any()
    report = scenarios.delete(project, caller, args.name, args.force, terminal.progress)
    removal_output.say(args, report, f"Deleted the scenario {args.name}.")


def _show(args: Namespace, status: Status) -> None:
    if args.json:
        terminal.emit(status)
        return
    goal = f" ({one_line(status.goal)})" if status.goal else ""
    terminal.say(f"{status.name}: {status.status}{goal}")
    rows = []
    for member in status.sessions:
        label = f"{member.name} (shared)" if member.shared else member.name
        rows.append((label, member.role, member.state, member.cli or "", member.branch or "", member.repo))
    terminal.table(("NAME", "ROLE", "STATE", "CLI", "BRANCH", "REPO"), rows, "  ")
