"""Starts a scenario: everything is checked first, and a failure in any repository takes it all back."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from paw.automation import notices
from paw.automation.scenarios import control, records
from paw.automation.scenarios.file import Entry, Scenario
from paw.automation.scenarios.records import Member, Part
from paw.config import shape
from paw.config.automation import Trigger
from paw.errors import PawError
from paw.mail import topics
from paw.mail.store import Store
from paw.progress import Progress, quietly
from paw.session import launch, plan, presence
from paw.state import caller, trust
from paw.state.model import SUPERVISOR, Task
from paw.state.project import Project

_OPTIONS = plan.Options(atomic=True, rebase=False)
SENDER = "scenario"


class Seat(NamedTuple):
    """A member, placed in its repository."""

    key: str  # in the file
    entry: Entry
    project: Project
    member: Member
    task: Task | None  # None for a shared member


def check(scenario: Scenario, source: str, folder: Path) -> list[Seat]:
    """Every member's place, or the first fault. Nothing is changed. `folder` is where relative paths start."""
    if (spread := control.everywhere().get(name := scenario.scenario.name)) and not control.unfinished(spread):
        raise PawError(f"{source}: scenario.name: '{name}' exists already; `git paw scenario delete {name}` ends it")
    scenario_id, projects, seats = os.urandom(4).hex(), dict[str, Project](), list[Seat]()
    for at, entry in enumerate(scenario.sessions, 1):
        with _blamed(source, f"sessions[{at}].repo"):
            found = projects.get(entry.repo) or Project.find(folder / os.path.expanduser(entry.repo))
            project = next((known for known in projects.values() if known.key == found.key), found)
        if project is found and entry.repo not in projects:
            caller.require_owner(project, "start a scenario")
            plan.check_machine(project)
        projects[entry.repo] = project
        with _blamed(source, f"sessions[{at}].name"):
            seats.append(_seat(scenario, scenario_id, f"sessions[{at}]", entry, project))
    for project, group in _by_project(seats).items():
        _check_plan(source, project, group, seats)
    for at, trigger in enumerate(scenario.trigger, 1):
        with _blamed(source, f"trigger[{at}]"):
            for project in _hosts(trigger, seats, folder):
                if not project.brokered:
                    raise PawError(f"triggers run in the broker, which is off in {project.root}")
    return seats


def start(scenario: Scenario, source: str, folder: Path, progress: Progress = quietly) -> list[str]:
    """Returns what the person should know."""
    name = scenario.scenario.name
    with control.locked():
        if (earlier := control.everywhere().get(name)) and control.unfinished(earlier):
            progress("Taking back an earlier start that was cut short…")
            control.undo_start(earlier)
        seats = check(scenario, source, folder)
        groups, spread, warnings = _by_project(seats), control.Spread(), list[str]()
        try:
            for project, group in groups.items():
                spread.append((project, _record(scenario, project, group, seats, folder)))
                if tasks := [_briefed(scenario, seat, seats) for seat in group if seat.task]:
                    warnings += launch.add(project, tasks, _OPTIONS, progress).warnings
        except BaseException as error:
            control.undo_start(spread)
            if isinstance(error, PawError) and not isinstance(error, trust.Untrusted):
                raise PawError(f"{source}: {error}\nNothing of '{name}' was left running.") from error
            raise
        for project in groups:
            records.parts(project).update(name, phase="running")
    for seat in seats:
        try:
            _introduce(scenario, seat, seats)
        except PawError as error:
            warnings.append(f"{seat.entry.name} has no manifest: {error}")
    return warnings


def _seat(scenario: Scenario, scenario_id: str, key: str, entry: Entry, project: Project) -> Seat:
    heading = scenario.scenario
    if entry.shared:
        agent = project.agent(entry.branch or entry.name)
        if not presence.look(project).of(agent).running:
            raise PawError(f"{agent.label} is not running; `git paw restart {agent.argument}` resumes it")
        return Seat(key, entry, project, Member(scenario_id, entry.name, agent.id, entry.role, agent.uid), None)
    if any(entry.name in (agent.name, agent.branch, agent.id) for agent in project.agents.all()):
        raise PawError(f"an agent is called '{entry.name}' already; rename one, or set shared = true to enrol it")
    values = {"": scenario_id, "_NAME": heading.name, "_ROLE": entry.role, "_GOAL": heading.goal}
    task = Task(
        entry.branch or f"{heading.name}/{entry.name}",
        cli=entry.agent,
        prompt=entry.task,
        base=entry.base,
        model=entry.model,
        after=entry.after,
        name=entry.name,
        starred=entry.star,
        env={records.MARK + suffix: value for suffix, value in values.items()},
    )
    return Seat(key, entry, project, Member(scenario_id, entry.name, "", entry.role), task)


def _check_plan(source: str, project: Project, group: list[Seat], seats: list[Seat]) -> None:
    """Also gives each new member in `seats` the id that its agent will have."""
    new = {seat.key: seat.task for seat in group if seat.task}
    apart = {seat.entry.name for seat in seats} - {seat.entry.name for seat in group}
    known = {seat.entry.name for seat in group}
    known |= {name for agent in project.agents.all() for name in (agent.name, agent.id, agent.branch) if name}
    for key, task in new.items():
        if unknown := [name for name in task.after if name not in known]:
            why = "is in another repository" if unknown[0] in apart else "is neither a member nor an agent"
            raise PawError(f"{source}: {key}.after: '{unknown[0]}' {why}")
    try:
        made = plan.make(project, list(new.values()), _OPTIONS, preview=True)
    except PawError as error:
        for key, task in new.items():  # only now is it worth asking whose fault it is
            bare = Task(task.branch, task.cli)
            for field, tried in (
                ("agent", bare._replace(branch=f"paw-{os.urandom(4).hex()}")),
                ("branch" if task.branch.rpartition("/")[2] != task.name else "name", bare),
                ("base", bare._replace(base=task.base)),
                ("model", bare._replace(model=task.model)),
                ("task", bare._replace(prompt=task.prompt)),
            ):
                with _blamed(source, f"{key}.{field}"):
                    plan.make(project, [tried], _OPTIONS, preview=True)
        raise PawError(f"{source}: sessions: {error}") from error
    ids = {key: agent.id for key, (agent, _) in zip(new, made.entries, strict=True)}
    seats[:] = [
        seat._replace(member=seat.member._replace(agent_id=ids[seat.key])) if seat.key in ids else seat
        for seat in seats
    ]


def _hosts(trigger: Trigger, seats: Sequence[Seat], folder: Path) -> list[Project]:
    """The repositories whose brokers run a trigger: those of its role, the one that it names, or the first."""
    if trigger.watch:
        role = (trigger.watch.role or "").casefold()
        return list(_by_project([seat for seat in seats if seat.entry.role.casefold() == role]))
    if repo := trigger.action.repo:
        key = Project.find(folder / os.path.expanduser(repo)).key
        if not (seats := [seat for seat in seats if seat.project.key == key]):
            raise PawError(f"action.repo: no member works in {repo}")
    return [seats[0].project]


def _record(scenario: Scenario, project: Project, group: list[Seat], seats: list[Seat], folder: Path) -> Part:
    """Written before the agents are made, so that a start that is cut short can be found and taken back."""
    triggers = [
        shape.as_table(trigger._replace(action=trigger.action._replace(repo=None)))
        for trigger in scenario.trigger
        if project in _hosts(trigger, seats, folder)
    ]
    heading = scenario.scenario
    part = Part(heading.name, group[0].member.scenario, heading.goal, not project.session, triggers)
    with project.db.transaction():
        records.parts(project).put(part.name, part)
        for seat in group:
            records.members(project).put(f"{part.name}/{seat.entry.name}", seat.member)
    return part


def _briefed(scenario: Scenario, seat: Seat, seats: Sequence[Seat]) -> Task:
    assert seat.task
    return seat.task._replace(prompt=seat.entry.task and f"{seat.entry.task}\n\n{_briefing(scenario, seat, seats)}")


def _briefing(scenario: Scenario, seat: Seat, seats: Sequence[Seat]) -> str:
    def described(one: Seat) -> str:
        place = "" if one.project is seat.project else f" in {one.project.root}"
        return one.entry.name + (f" ({one.entry.role})" if one.entry.role else "") + place

    lines = [f"You are {described(seat)} in the scenario {scenario.scenario.name}."]
    if scenario.scenario.goal:
        lines.append(f"Its goal: {scenario.scenario.goal}")
    if others := [described(one) for one in seats if one.key != seat.key]:
        lines.append(f"The other members: {', '.join(others)}.")
    return "\n".join(lines)


def _introduce(scenario: Scenario, seat: Seat, seats: Sequence[Seat]) -> None:
    """Give a member its manifest, and the briefing that no first prompt has carried."""
    project, member = seat.project, seat.member

    def described(one: Seat) -> dict[str, str]:
        return {"name": one.entry.name, "session_id": one.member.agent_id, "role": one.entry.role}

    manifest = {
        "version": 1,
        "scenario_id": member.scenario,
        "scenario_name": scenario.scenario.name,
        "goal": scenario.scenario.goal,
        "you": described(seat) | {"task": seat.entry.task},
        "siblings": [described(one) | {"repo": str(one.project.root)} for one in seats if one.key != seat.key],
        "orchestrator": {"session_id": SUPERVISOR, "name": SUPERVISOR},
    }
    text = json.dumps(manifest, indent=2, ensure_ascii=False)
    topics.send(project, member.agent_id, text, SENDER, quiet=True)
    Store().put(records.manifest_key(member), text, SENDER)
    if not seat.task or not seat.entry.task:
        told = f"{seat.entry.task}\n\n{_briefing(scenario, seat, seats)}".strip()
        notices.post(project, SENDER, member.agent_id, told, wakes=bool(seat.entry.task))
        notices.rouse(project, [member.agent_id], resume=False)


def _by_project(seats: Sequence[Seat]) -> dict[Project, list[Seat]]:
    groups: dict[Project, list[Seat]] = {}
    for seat in seats:
        groups.setdefault(seat.project, []).append(seat)
    return groups


@contextmanager
def _blamed(source: str, key: str) -> Iterator[None]:
    try:
        yield
    except (PawError, OSError) as error:
        raise PawError(f"{source}: {key}: {error}") from error
