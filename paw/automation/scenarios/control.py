"""Scenarios that have been started: their state, and stopping, resuming and deleting them."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from paw.automation.scenarios import records
from paw.automation.scenarios.records import Part
from paw.automation.triggers import ledger
from paw.checkpoints import checkpoints, saved
from paw.errors import PawError
from paw.hosts import host
from paw.mail.store import Store
from paw.progress import Progress, quietly
from paw.session import leaving, removal, starting, stopping
from paw.session.removed import Report, together
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import files
from paw.system.text import counted

Spread = list[tuple[Project, Part]]  # one scenario, over its repositories
_ENDED = {"stopped", "exited", "landed", "removed"}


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
    """Take the lock that is held while a scenario is started or deleted. Names are unique across repositories."""
    return files.locked(_lock_file(), 600)


def everywhere() -> dict[str, Spread]:
    """Find the scenarios of every repository, by name."""
    found: dict[str, Spread] = {}
    for project in Project.known():
        if not project.common.exists():
            continue
        for part in records.parts(project).all():
            found.setdefault(part.name, []).append((project, part))
    return found


def find(name: str) -> Spread:
    known = everywhere()
    if name not in known:
        hint = f"the scenarios are: {', '.join(known)}" if known else "start one with `git paw scenario start FILE`"
        raise PawError(f"no scenario '{name}'; {hint}")
    return known[name]


def status(spread: Spread) -> Status:
    members = [member for project, part in spread for member in _member_statuses(project, part)]
    _, last_part = spread[-1]
    return Status(last_part.name, last_part.id, last_part.goal, _overall_state(spread, members), members)


def _member_statuses(project: Project, part: Part) -> list[MemberStatus]:
    agents = host.observe(project) if project.session else {}
    found = []
    for member, agent in records.team(project, part):
        one = MemberStatus(member.name, member.role, str(project.root), member.shared, state="removed")
        if agent and agent.id in agents:
            state = agents[agent.id].seen.state
            one = one._replace(state=state, branch=agent.branch, agent_id=agent.id, cli=agent.cli)
        found.append(one)
    return found


def _overall_state(spread: Spread, members: Sequence[MemberStatus]) -> str:
    """Sum up the members' states. Shared members count only where there are no others."""
    if unfinished(spread):
        return "starting" if files.lock_holder(_lock_file()) else "errored"
    own = [member for member in members if not member.shared]
    states = {member.state for member in own or members}
    if "missing" in states:
        return "errored"
    if states <= _ENDED | {"queued"}:
        return "stopped"
    return "partial" if states & _ENDED else "running"


def unfinished(spread: Spread) -> bool:
    return any(part.phase == "starting" for _, part in spread)


def stop(spread: Spread) -> None:
    _require_started(spread)
    for project, part in spread:
        records.parts(project).update(part.name, phase="stopped")
        agents = _own(project, part)
        if agents:
            stopping.stop_agents(project, agents)


def resume(spread: Spread) -> None:
    _require_started(spread)
    for project, part in spread:
        agents = _own(project, part)
        if agents:
            observed = host.observe(project)
            stopped = [agent for agent in agents if observed[agent.id].seen.state in ("stopped", "exited")]
            if stopped:
                starting.restart(project, stopped)
        records.parts(project).update(part.name, phase="running")


def delete(name: str, force: bool, progress: Progress) -> Report:
    """Remove a scenario's own members. Their work is checkpointed, and a branch with commits of its own is kept."""
    with locked():
        spread = find(name)
        if not force:
            for project, part in spread:
                _refuse_uncommitted_work(project, part)
        reports = []
        for project, part in spread:
            reports.append(_remove_agents(project, part, progress))
            _forget(project, part)
    for project, part in spread:
        if part.opened_session and project.session and not project.agents.all() and not project.config.trigger:
            stopping.stop_session(project)
    return together(reports)


def undo_start(spread: Spread) -> None:
    """Take back a start that failed or was cut short. The caller holds the lock."""
    for project, part in spread:
        with project.lock():
            agents = _own(project, part)
            if project.session:
                host.of(project).end(agents)
            for agent in agents:
                project.agents.update(agent.id, starred=False)
        report = _remove_agents(project, part, quietly)
        _delete_empty_checkpoints(project, report)
        _forget(project, part)
        if part.opened_session and not project.agents.all():
            removal.purge(project)


def _refuse_uncommitted_work(project: Project, part: Part) -> None:
    for agent in _own(project, part):
        if agent.starred:
            continue
        names = leaving.unsaved(project, agent)
        if names:
            raise PawError(
                f"{agent.label} has {counted(len(names), 'uncommitted change')}, so nothing was deleted; "
                "commit them, or use --force to delete it after a checkpoint"
            )


def _remove_agents(project: Project, part: Part, progress: Progress) -> Report:
    agents = _own(project, part)
    if not agents:
        return Report([])
    return removal.remove(project, agents, force=True, progress=progress)


def _delete_empty_checkpoints(project: Project, report: Report) -> None:
    """Delete the checkpoints that a removal made of agents that had done nothing yet."""
    for removed in report.removed:
        for checkpoint in checkpoints.listed(project, removed.agent.id):
            if checkpoint.id != removed.checkpoint:
                continue
            has_work = checkpoint.head != removed.agent.start or checkpoint.files or checkpoint.staged
            if not has_work and not saved.folder(project, checkpoint).exists():
                checkpoints.delete(project, [checkpoint])


def _forget(project: Project, part: Part) -> None:
    """Delete the manifests and records of one repository's part."""
    members = [member for member, _ in records.team(project, part)]
    store = Store()
    for member in members:
        key = records.manifest_key(member)
        if store.documents(key):
            store.remove(key)
    with project.db.transaction():
        for member in members:
            records.members(project).delete(f"{part.name}/{member.name}")
        for trigger in part.triggers:
            ledger.forget(project, f"{part.name}/{trigger['name']}")
        records.parts(project).delete(part.name)


def _own(project: Project, part: Part) -> list[Agent]:
    """List the agents that the scenario started, which leaves out the shared members."""
    return [agent for member, agent in records.team(project, part) if agent and not member.shared]


def _require_started(spread: Spread) -> None:
    if unfinished(spread):
        _, part = spread[0]
        raise PawError(f"'{part.name}' has not finished starting; if it was cut short, start or delete it")


def _lock_file() -> Path:
    return files.data_folder() / "scenarios.lock"
