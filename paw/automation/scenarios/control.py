"""Scenarios that have been started: their state, and stopping, resuming and deleting them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from paw.automation.scenarios import records
from paw.automation.scenarios.records import Part
from paw.automation.triggers import ledger
from paw.errors import PawError
from paw.mail.store import Store
from paw.progress import Progress, quietly
from paw.session import checkpoints, halt, launch, presence, saved, teardown
from paw.state import caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import files
from paw.system.text import counted

Spread = list[tuple[Project, Part]]  # one scenario, over its repositories
_AT_REST = {"stopped", "exited", "landed"}


class MemberStatus(NamedTuple):
    name: str
    role: str
    repo: str
    shared: bool
    state: str
    branch: str | None = None
    agent_id: str | None = None
    cli: str | None = None


class Status(NamedTuple):
    name: str
    id: str
    goal: str
    status: str  # running, partial, stopped, errored or starting
    sessions: Sequence[MemberStatus]


def locked() -> AbstractContextManager[None]:
    """Held while a scenario is started or deleted. Names are unique across repositories."""
    return files.locked(_lock_file(), 600)


def everywhere() -> dict[str, Spread]:
    found: dict[str, Spread] = {}
    for project in Project.known():
        for part in records.parts(project).all() if project.common.exists() else []:
            found.setdefault(part.name, []).append((project, part))
    return found


def find(name: str) -> Spread:
    if name not in (known := everywhere()):
        hint = f"the scenarios are: {', '.join(known)}" if known else "start one with `git paw scenario start FILE`"
        raise PawError(f"no scenario '{name}'; {hint}")
    return known[name]


def status(spread: Spread) -> Status:
    members = []
    for project, part in spread:
        here = presence.look(project) if project.session else None
        for member, agent in records.team(project, part):
            about = (member.name, member.role, str(project.root), bool(member.uid))
            if agent and here:
                members.append(MemberStatus(*about, here.of(agent).state, agent.branch, agent.id, agent.cli))
            else:
                members.append(MemberStatus(*about, "removed"))
    states = {member.state for member in members if not member.shared} or {one.state for one in members}
    if unfinished(spread):
        overall = "starting" if files.lock_holder(_lock_file()) else "errored"
    elif "missing" in states:
        overall = "errored"
    elif states <= _AT_REST | {"removed", "queued"}:
        overall = "stopped"
    else:
        overall = "partial" if states & (_AT_REST | {"removed"}) else "running"
    return Status(part.name, part.id, part.goal, overall, members)


def unfinished(spread: Spread) -> bool:
    return any(part.phase == "starting" for _, part in spread)


def stop(spread: Spread) -> None:
    _authorise(spread, "stop")
    for project, part in spread:
        records.parts(project).update(part.name, phase="stopped")
        if agents := _own(project, part):
            halt.stop_agents(project, agents)


def resume(spread: Spread) -> None:
    _authorise(spread, "resume")
    for project, part in spread:
        if agents := _own(project, part):
            here = presence.look(project)
            if asleep := [agent for agent in agents if here.of(agent).state in ("stopped", "exited")]:
                launch.restart(project, asleep)
        records.parts(project).update(part.name, phase="running")


def delete(name: str, force: bool, progress: Progress) -> teardown.Report:
    """Its work is checkpointed, and a branch with commits of its own is kept."""
    with locked():
        spread = find(name)
        for project, part in spread:
            caller.require_owner(project, "delete a scenario")
            for agent in [] if force else _own(project, part):
                if not agent.starred and (names := teardown.unsaved(project, agent)):
                    raise PawError(
                        f"{agent.label} has {counted(len(names), 'uncommitted change')}, so nothing was deleted; "
                        "commit them, or use --force to delete it after a checkpoint"
                    )
        reports = [_remove(project, part, progress) for project, part in spread]
    for project, part in spread:
        if part.opened_session and project.session and not project.agents.all() and not project.config.trigger:
            halt.stop_session(project)
    return teardown.together(reports)


def undo_start(spread: Spread) -> None:
    """Take back a start that failed or was cut short. The caller holds the lock."""
    for project, part in spread:
        with project.lock():
            agents = _own(project, part)
            if project.session:
                halt.end_agents(project, presence.look(project), agents)
            for agent in agents:
                project.agents.update(agent.id, starred=False)
        _remove(project, part, quietly, forget_untouched=True)


def _remove(project: Project, part: Part, progress: Progress, forget_untouched: bool = False) -> teardown.Report:
    agents = _own(project, part)
    report = teardown.remove(project, agents, force=True, progress=progress) if agents else teardown.Report([])
    for removed in report.removed if forget_untouched else []:
        for checkpoint in checkpoints.listed(project, removed.agent.id):
            worthless = checkpoint.head == removed.agent.start and not (checkpoint.files or checkpoint.staged)
            if checkpoint.id == removed.checkpoint and worthless and not saved.folder(project, checkpoint).exists():
                checkpoints.delete(project, [checkpoint])
    team, store = [member for member, _ in records.team(project, part)], Store()
    for member in team:
        if store.documents(key := records.manifest_key(member)):
            store.remove(key)
    with project.db.transaction():
        for member in team:
            records.members(project).delete(f"{part.name}/{member.name}")
        for trigger in part.triggers:
            ledger.forget(project, f"{part.name}/{trigger['name']}")
        records.parts(project).delete(part.name)
    if forget_untouched and part.opened_session and not project.agents.all():
        teardown.purge(project)
    return report


def _own(project: Project, part: Part) -> list[Agent]:
    return [agent for member, agent in records.team(project, part) if agent and not member.uid]


def _authorise(spread: Spread, verb: str) -> None:
    for project, part in spread:
        caller.require_owner(project, f"{verb} a scenario")
        if unfinished(spread):
            raise PawError(f"'{part.name}' has not finished starting; if it was cut short, start or delete it")


def _lock_file() -> Path:
    return files.data_folder() / "scenarios.lock"
