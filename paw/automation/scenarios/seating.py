"""Places each member of a scenario in its repository, and finds any fault before something is changed.

Every fault is reported with the key in the file that is to blame.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from paw.automation.scenarios import control, records
from paw.automation.scenarios.file import Entry, Heading, Scenario
from paw.automation.scenarios.records import Member
from paw.config.automation import Trigger
from paw.config.hosts import AUTO, LOCAL
from paw.errors import PawError
from paw.hosts import host
from paw.session import plan, preflight
from paw.state import names
from paw.state.model import Task
from paw.state.project import Project

LAUNCH_OPTIONS = plan.Options(atomic=True, rebase=False)


class Seat(NamedTuple):
    """A member, placed in its repository."""

    key: str  # in the file, such as sessions[2]
    entry: Entry
    project: Project
    member: Member
    task: Task | None  # None for a shared member


def check(scenario: Scenario, source: str, folder: Path) -> list[Seat]:
    """Return every member's place, or raise the first fault. `folder` is where relative paths start."""
    name = scenario.scenario.name
    earlier = control.everywhere().get(name)
    if earlier and not control.unfinished(earlier):
        raise PawError(f"{source}: scenario.name: '{name}' exists already; `git paw scenario delete {name}` ends it")
    seats = _seats(scenario, source, folder)

    agent_ids: dict[str, str] = {}
    for project, group in by_project(seats).items():
        _check_after(source, project, group, seats)
        agent_ids |= _planned_agent_ids(source, project, group)

    for number, trigger in enumerate(scenario.trigger, 1):
        with _blamed(source, f"trigger[{number}]"):
            for project in hosts(trigger, seats, folder):
                if not project.brokered:
                    raise PawError(f"triggers run in the broker, which is off in {project.root}")
    return [_with_agent_id(seat, agent_ids) for seat in seats]


def by_project(seats: Sequence[Seat]) -> dict[Project, list[Seat]]:
    groups: dict[Project, list[Seat]] = {}
    for seat in seats:
        groups.setdefault(seat.project, []).append(seat)
    return groups


def hosts(trigger: Trigger, seats: Sequence[Seat], folder: Path) -> list[Project]:
    """List the repositories whose brokers run a trigger: those of its role, the one that it names, or the first."""
    if trigger.watch:
        role = (trigger.watch.role or "").casefold()
        return list(by_project([seat for seat in seats if seat.entry.role.casefold() == role]))
    repo = trigger.action.repo
    if not repo:
        return [seats[0].project]
    named = Project.find(folder / os.path.expanduser(repo))
    for seat in seats:
        if seat.project.key == named.key:
            return [seat.project]
    raise PawError(f"action.repo: no member works in {repo}")


def _seats(scenario: Scenario, source: str, folder: Path) -> list[Seat]:
    scenario_id = os.urandom(4).hex()
    found_at: dict[str, Project] = {}  # by the path as it is written
    projects: dict[str, Project] = {}  # by key, so that two paths to one repository give one object
    seats = []
    for number, entry in enumerate(scenario.sessions, 1):
        key = f"sessions[{number}]"
        if entry.repo not in found_at:
            with _blamed(source, f"{key}.repo"):
                found_at[entry.repo] = Project.find(folder / os.path.expanduser(entry.repo))
        found = found_at[entry.repo]
        if found.key not in projects:
            preflight.check_machine(found)
            projects[found.key] = found
        project = projects[found.key]
        with _blamed(source, f"{key}.name"):
            if entry.shared:
                seat = Seat(key, entry, project, _enrolled(project, scenario_id, entry), None)
            else:
                member = Member(scenario_id, entry.name, "", entry.role)
                seat = Seat(key, entry, project, member, _task(project, scenario.scenario, scenario_id, entry))
        seats.append(seat)
    return seats


def _enrolled(project: Project, scenario_id: str, entry: Entry) -> Member:
    """Make a member of an agent that is running already."""
    agent = project.agent(entry.branch or entry.name)
    if not host.observe(project)[agent.id].seen.running:
        raise PawError(f"{agent.label} is not running; `git paw restart {agent.argument}` resumes it")
    return Member(scenario_id, entry.name, agent.id, entry.role, agent.uid)


def _task(project: Project, heading: Heading, scenario_id: str, entry: Entry) -> Task:
    if names.find(project.agents.all(), entry.name):
        raise PawError(f"an agent is called '{entry.name}' already; rename one, or set shared = true to enrol it")
    return Task(
        entry.branch or f"{heading.name}/{entry.name}",
        cli=entry.agent,
        prompt=entry.task,
        base=entry.base,
        model=entry.model,
        host=entry.host,
        after=entry.after,
        name=entry.name,
        starred=entry.star,
        env={
            records.MARK: scenario_id,
            f"{records.MARK}_NAME": heading.name,
            f"{records.MARK}_ROLE": entry.role,
            f"{records.MARK}_GOAL": heading.goal,
        },
    )


def _check_after(source: str, project: Project, group: Sequence[Seat], seats: Sequence[Seat]) -> None:
    """Check that each member of one repository waits only for members or agents of that repository."""
    agents = project.agents.all()
    neighbours = {seat.entry.name for seat in group}
    members = {seat.entry.name for seat in seats}
    for seat in group:
        for name in seat.entry.after:
            if name not in neighbours and not names.find(agents, name):
                why = "is in another repository" if name in members else "is neither a member nor an agent"
                raise PawError(f"{source}: {seat.key}.after: '{name}' {why}")


def _planned_agent_ids(source: str, project: Project, group: Sequence[Seat]) -> dict[str, str]:
    """Plan the launch of one repository's new members, and return the id that each will have, by its key."""
    tasks = {seat.key: seat.task for seat in group if seat.task}
    try:
        planned = plan.make(project, list(tasks.values()), LAUNCH_OPTIONS, preview=True)
    except PawError as error:
        for key, task in tasks.items():
            _blame_a_field(source, project, key, task)
        raise PawError(f"{source}: sessions: {error}") from error
    return {key: agent.id for key, (agent, _) in zip(tasks, planned.entries, strict=True)}


def _blame_a_field(source: str, project: Project, key: str, task: Task) -> None:
    """Plan a task one field at a time, and raise for the first field that cannot be planned."""
    bare = Task(task.branch, task.cli, host=task.host)
    if task.host not in (None, AUTO, LOCAL, *project.config.hosts):
        raise PawError(f"{source}: {key}.host: there is no host '{task.host}'; `git paw host add` adds one")
    branch_is_from_name = task.branch.rpartition("/")[2] == task.name
    trials = {
        "agent": bare._replace(branch=f"paw-{os.urandom(4).hex()}"),
        "name" if branch_is_from_name else "branch": bare,
        "base": bare._replace(base=task.base),
        "model": bare._replace(model=task.model),
        "task": bare._replace(prompt=task.prompt),
    }
    for field, trial in trials.items():
        with _blamed(source, f"{key}.{field}"):
            plan.make(project, [trial], LAUNCH_OPTIONS, preview=True)


def _with_agent_id(seat: Seat, agent_ids: dict[str, str]) -> Seat:
    if seat.key not in agent_ids:
        return seat
    return seat._replace(member=seat.member._replace(agent_id=agent_ids[seat.key]))


@contextmanager
def _blamed(source: str, key: str) -> Iterator[None]:
    try:
        yield
    except (PawError, OSError) as error:
        raise PawError(f"{source}: {key}: {error}") from error
