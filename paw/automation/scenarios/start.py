"""Starts a scenario: everything is checked first, and a failure in any repository takes it all back."""

from collections.abc import Sequence
from pathlib import Path

from paw.automation.scenarios import control, introductions, records, seating
from paw.automation.scenarios.file import Scenario
from paw.automation.scenarios.records import Part
from paw.automation.scenarios.seating import Seat
from paw.config import shape
from paw.errors import PawError
from paw.progress import Progress, quietly
from paw.session import starting
from paw.state import trust
from paw.state.project import Project


def start(scenario: Scenario, source: str, folder: Path, progress: Progress = quietly) -> list[str]:
    """Start every member, and return the warnings for the person."""
    with control.locked():
        earlier = control.everywhere().get(scenario.scenario.name)
        if earlier and control.unfinished(earlier):
            progress("Taking back an earlier start that was cut short…")
            control.undo_start(earlier)
        seats = seating.check(scenario, source, folder)
        warnings = _launch_all_or_none(scenario, source, folder, seats, progress)
    for seat in seats:
        try:
            introductions.introduce(scenario.scenario, seat, seats)
        except PawError as error:
            warnings.append(f"{seat.entry.name} has no manifest: {error}")
    return warnings


def _launch_all_or_none(
    scenario: Scenario, source: str, folder: Path, seats: Sequence[Seat], progress: Progress
) -> list[str]:
    heading = scenario.scenario
    begun: control.Spread = []
    warnings: list[str] = []
    try:
        for project, group in seating.by_project(seats).items():
            begun.append((project, _record(scenario, project, seats, folder)))
            tasks = [introductions.briefed_task(heading, seat, seats) for seat in group if seat.task]
            if tasks:
                warnings += starting.add(project, tasks, seating.LAUNCH_OPTIONS, progress).warnings
    except BaseException as error:
        control.undo_start(begun)
        if isinstance(error, PawError) and not isinstance(error, trust.Untrusted):
            raise PawError(f"{source}: {error}\nNothing of '{heading.name}' was left running.") from error
        raise
    for project, part in begun:
        records.parts(project).update(part.name, phase="running")
    return warnings


def _record(scenario: Scenario, project: Project, seats: Sequence[Seat], folder: Path) -> Part:
    """Store one repository's part before its agents are made, so that a start that is cut short can be taken back."""
    triggers = []
    for trigger in scenario.trigger:
        if project in seating.hosts(trigger, seats, folder):
            local_action = trigger.action._replace(repo=None)
            triggers.append(shape.as_table(trigger._replace(action=local_action)))
    members = [seat.member for seat in seats if seat.project is project]
    heading = scenario.scenario
    part = Part(heading.name, members[0].scenario, heading.goal, opened_session=not project.session, triggers=triggers)
    with project.db.transaction():
        records.parts(project).put(part.name, part)
        for member in members:
            records.members(project).put(f"{part.name}/{member.name}", member)
    return part
