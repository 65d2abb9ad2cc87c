"""A trigger as `trigger list` and `trigger status` describe it."""

from collections.abc import Sequence
from typing import NamedTuple

from paw.automation.triggers import catalogue, ledger, schedule
from paw.config.automation import Trigger
from paw.state.project import Project


class Described(NamedTuple):
    name: str
    source: str  # cron, every or watch
    when: str
    action: str
    state: str  # active, running, paused, disabled, dormant or elsewhere
    next_fire: float | None
    bindings: Sequence[str]  # the branches that it watches
    runs: Sequence[ledger.Run]  # newest first


def describe(project: Project, trigger: Trigger, now: float) -> Described:
    stored, runs = ledger.state(project, trigger, now), ledger.history(project, trigger.name)[::-1]
    reasons = {
        "elsewhere": not catalogue.belongs(project, trigger),
        "disabled": not trigger.enabled,
        "paused": ledger.is_paused(project, trigger.name),
        "dormant": bool(trigger.schedule and not stored.due),
    }
    held = next((reason for reason, holds in reasons.items() if holds), None)
    state = held or ("running" if any(run.outcome == "running" for run in runs) else "active")
    due, timing, watch = None if held else stored.due, trigger.schedule, trigger.watch
    if timing:
        source, when = "cron" if timing.cron else "every", " ".join(filter(None, timing))
        if due and due < now:
            due = now if trigger.policy.catch_up else schedule.following(timing, now, due)
    elif watch:
        source, when = ("watch", (", ".join(watch.paths) or "all files") + (f" of {watch.role}" if watch.role else ""))
    watched = [] if held else [agent.branch for agent in catalogue.watched(project, trigger)]
    return Described(trigger.name, source, when, trigger.action.type, state, due, watched, runs)


def unread(project: Project) -> list[str]:
    """The triggers that have been added, edited or removed since the broker read the config."""
    known = {name: state.definition for name, state in ledger.states(project).items().items()}
    wanted = {one.name: ledger.definition(one) for one in catalogue.every(project) if catalogue.belongs(project, one)}
    return [name for name in known | wanted if known.get(name) != wanted.get(name)]
