"""What each trigger is due to do and has done. A fire is recorded before it runs, so it runs at most once."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from paw.automation.triggers import schedule
from paw.config.automation import Trigger, rate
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
    return project.table("kept.triggers", State)


def pauses(project: Project) -> Table[Pause]:
    """Kept, so that a paused trigger is still paused in the next session."""
    return project.table("kept.triggers.pauses", Pause)


def runs(project: Project, name: str) -> Table[Run]:
    return project.table(f"triggers.runs.{name}", Run)


def definition(trigger: Trigger) -> str:
    """Return a digest that changes when the trigger is edited, which starts its schedule afresh."""
    # Stored digests were made without this key, and an upgrade must not look like an edit.
    text = repr(trigger).replace(", sandbox_config=None", "")
    return hashlib.blake2s(text.encode(), digest_size=8).hexdigest()


def state(project: Project, trigger: Trigger, now: float) -> State:
    """As stored, or afresh for a trigger that is new or has been edited."""
    stored = states(project).get(trigger.name)
    if stored and stored.definition == definition(trigger):
        return stored
    return State(definition(trigger), trigger.schedule and schedule.following(trigger.schedule, now))


def set_paused(project: Project, trigger: Trigger, paused: bool, now: float) -> None:
    if paused != is_paused(project, trigger.name):
        pauses(project).put(trigger.name, Pause(paused, now))


def is_paused(project: Project, name: str, since: float = float("inf")) -> bool:
    """Now, or at any time after `since`."""
    pause = pauses(project).get(name)
    return bool(pause and (pause.paused or since <= pause.at))


def history(project: Project, name: str) -> list[Run]:
    """Oldest first. A run whose process has gone shows as interrupted."""

    def settled(run: Run) -> Run:
        if run.outcome != "running" or _alive(project, run):
            return run
        run = runs(project, name).get(run.id) or run  # it records its end before it lets go of its lock
        return run._replace(outcome="interrupted") if run.outcome == "running" else run

    return list(map(settled, runs(project, name).all()))


def obstacle(project: Project, trigger: Trigger, run: Run) -> str | None:
    """Why the trigger's policy forbids this run now, if it does."""
    under_way = (old for old in history(project, trigger.name) if old.outcome == "running")
    if trigger.policy.overlap == "skip" and any(old.agent_id == run.agent_id for old in under_way):
        return "the run before it is still going"
    if run.cause != "manual" and (limit := _limit(trigger)):
        recent = _recent(trigger, state(project, trigger, run.at), run.at)
        if len(recent.get(run.agent_id, ())) >= rate(limit)[0]:
            return f"the rate limit of {limit} has been reached"
    return None


def begin(project: Project, trigger: Trigger, run: Run) -> ExitStack:
    """Record a run as going. It counts as such until the result is closed, or this process dies."""
    with ExitStack() as stack, project.db.transaction():
        stack.enter_context(files.locked(_lock_file(project, run), 1))
        stack.callback(_lock_file(project, run).unlink, missing_ok=True)
        if run.cause != "manual" and _limit(trigger):
            old = state(project, trigger, run.at)
            fired = _recent(trigger, old, run.at)
            fired.setdefault(run.agent_id, []).append(run.at)
            states(project).put(trigger.name, old._replace(fired=fired))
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


def sweep(project: Project, names: Sequence[str]) -> None:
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


def _limit(trigger: Trigger) -> str | None:
    """A schedule is a limit already."""
    return trigger.policy.rate_limit or (WATCH_RATE if trigger.watch else None)


def _recent(trigger: Trigger, old: State, now: float) -> dict[str, list[float]]:
    start = now - rate(str(_limit(trigger)))[1]
    return {who: kept for who, times in old.fired.items() if (kept := [at for at in times if start < at <= now])}


def _alive(project: Project, run: Run) -> bool:
    return bool(files.lock_holder(_lock_file(project, run)))


def _lock_file(project: Project, run: Run) -> Path:
    return project.folder / "triggers" / f"{run.id}.lock"
