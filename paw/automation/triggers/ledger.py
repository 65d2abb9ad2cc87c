"""What each trigger is due to do and has done. A fire is recorded before it runs, so it runs at most once."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from paw.automation.triggers import schedule
from paw.config.automation import Trigger, rate
from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project
from paw.system import files

HISTORY = 20
WATCH_RATE = "5/30m"
MARK = "GIT_PAW_TRIGGER_RUN"  # holds the run's id in its command's environment


class State(NamedTuple):
    definition: str
    due: float | None = None
    fired: Mapping[str, Sequence[float]] = {}  # within the rate limit's window, by watched agent


class Pause(NamedTuple):
    """Apart from the state, which only the broker writes: its config may be older than a command's."""

    paused: bool
    at: float  # when it was paused or resumed


class Run(NamedTuple):
    id: str
    at: float
    cause: str  # schedule, catch-up, watch or manual
    agent_id: str = ""  # whose files changed
    outcome: str = "running"  # then ok, failed or interrupted; or else skipped or missed
    detail: str = ""


def states(project: Project) -> Table[State]:
    return project.table(tables.TRIGGERS, State)


def pauses(project: Project) -> Table[Pause]:
    """Return the pauses, which outlast the session."""
    return project.table(tables.TRIGGERS_PAUSES, Pause)


def runs(project: Project, name: str) -> Table[Run]:
    return project.table(tables.TRIGGER_RUNS.of(name), Run)


def definition(trigger: Trigger) -> str:
    """Return a digest that changes when the trigger is edited, which starts its schedule afresh."""
    # Stored digests were made without these keys, and an upgrade must not look like an edit.
    text = repr(trigger).replace(", sandbox_config=None", "").replace(", host=None", "")
    return hashlib.blake2s(text.encode(), digest_size=8).hexdigest()


def state(project: Project, trigger: Trigger, now: float) -> State:
    """Return the stored state, or a fresh one for a trigger that is new or has been edited."""
    stored = states(project).get(trigger.name)
    if stored and stored.definition == definition(trigger):
        return stored
    due = schedule.following(trigger.schedule, now) if trigger.schedule else None
    return State(definition(trigger), due)


def set_paused(project: Project, trigger: Trigger, paused: bool, now: float) -> None:
    if paused != is_paused(project, trigger.name):
        pauses(project).put(trigger.name, Pause(paused, now))


def is_paused(project: Project, name: str, since: float = float("inf")) -> bool:
    """Say whether it is paused now, or was at any time after `since`."""
    pause = pauses(project).get(name)
    return bool(pause and (pause.paused or since <= pause.at))


def history(project: Project, name: str) -> list[Run]:
    """List a trigger's runs, oldest first. One whose process has gone shows as interrupted."""
    found = []
    for run in runs(project, name).all():
        if run.outcome == "running" and not _alive(project, run):
            # A run records its end before it lets go of its lock, so it may have ended since it was read.
            run = runs(project, name).get(run.id) or run
            if run.outcome == "running":
                run = run._replace(outcome="interrupted")
        found.append(run)
    return found


def obstacle(project: Project, trigger: Trigger, run: Run) -> str | None:
    """Say why the trigger's policy forbids this run now, if it does."""
    if trigger.policy.overlap == "skip":
        for earlier in history(project, trigger.name):
            if earlier.outcome == "running" and earlier.agent_id == run.agent_id:
                return "the run before it is still going"
    limit = _rate_limit(trigger)
    if limit and run.cause != "manual":
        allowed, _ = rate(limit)
        recent = _recent_fires(state(project, trigger, run.at), limit, run.at)
        if len(recent.get(run.agent_id, ())) >= allowed:
            return f"the rate limit of {limit} has been reached"
    return None


def begin(project: Project, trigger: Trigger, run: Run) -> ExitStack:
    """Record a run as going, and return its lock. It counts as going until that is closed or this process dies."""
    lock_file = _lock_file(project, run)
    limit = _rate_limit(trigger)
    with ExitStack() as stack, project.db.transaction():
        stack.enter_context(files.locked(lock_file, 1))
        stack.callback(lock_file.unlink, missing_ok=True)
        if limit and run.cause != "manual":
            before = state(project, trigger, run.at)
            fired = _recent_fires(before, limit, run.at)
            fired.setdefault(run.agent_id, []).append(run.at)
            states(project).put(trigger.name, before._replace(fired=fired))
        record(project, trigger.name, run)
        return stack.pop_all()


def new_run(now: float, cause: str, agent_id: str = "") -> Run:
    return Run(os.urandom(6).hex(), now, cause, agent_id)


def record(project: Project, name: str, run: Run) -> None:
    with project.db.transaction():
        runs(project, name).put(run.id, run)
        for old in runs(project, name).all()[:-HISTORY]:
            if old.outcome != "running":
                runs(project, name).delete(old.id)


def end_interrupted(project: Project, names: Sequence[str]) -> None:
    """End the commands of runs that a crash cut short, which nothing would time out any more."""
    dead = []
    for name in names:
        for run in history(project, name):
            if run.outcome == "interrupted" and runs(project, name).get(run.id) != run:
                record(project, name, run)
                _lock_file(project, run).unlink(missing_ok=True)
                dead.append(run.id)
    if dead:
        from paw.system import processes

        processes.end(processes.family([], MARK, dead))


def forget(project: Project, name: str) -> None:
    states(project).delete(name)
    pauses(project).delete(name)
    runs(project, name).clear()


def _rate_limit(trigger: Trigger) -> str | None:
    """Return the rate limit. Only a watch has one by default, since a schedule is a limit already."""
    if trigger.policy.rate_limit:
        return trigger.policy.rate_limit
    return WATCH_RATE if trigger.watch else None


def _recent_fires(stored: State, limit: str, now: float) -> dict[str, list[float]]:
    """Return the times of the fires within the limit's window, by watched agent."""
    _, window = rate(limit)
    recent = {}
    for agent_id, times in stored.fired.items():
        within = [at for at in times if now - window < at <= now]
        if within:
            recent[agent_id] = within
    return recent


def _alive(project: Project, run: Run) -> bool:
    return bool(files.lock_holder(_lock_file(project, run)))


def _lock_file(project: Project, run: Run) -> Path:
    return project.folder / "triggers" / f"{run.id}.lock"
