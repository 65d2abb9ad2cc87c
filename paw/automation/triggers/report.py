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
    due = ledger.state(project, trigger, now).due
    runs = ledger.history(project, trigger.name)[::-1]
    source, when = _source(trigger)
    inactive = _why_inactive(project, trigger, due)
    if inactive:
        return Described(trigger.name, source, when, trigger.action.type, inactive, None, [], runs)

    state = "running" if any(run.outcome == "running" for run in runs) else "active"
    if trigger.schedule and due and due < now:
        due = now if trigger.policy.catch_up else schedule.following(trigger.schedule, now, due)
    watched = [agent.branch for agent in catalogue.watched(project, trigger)]
    return Described(trigger.name, source, when, trigger.action.type, state, due, watched, runs)


def unread(project: Project) -> list[str]:
    """List the triggers that have been added, edited or removed since the broker read the config."""
    read = {name: state.definition for name, state in ledger.states(project).items().items()}
    current = {}
    for trigger in catalogue.every(project):
        if catalogue.belongs(project, trigger):
            current[trigger.name] = ledger.definition(trigger)
    return [name for name in read | current if read.get(name) != current.get(name)]


def _source(trigger: Trigger) -> tuple[str, str]:
    """Return the kind of its source, and the times or files that set it off."""
    timing = trigger.schedule
    if timing and timing.every:
        return "every", timing.every
    if timing:
        return "cron", f"{timing.cron} {timing.timezone or ''}".rstrip()
    assert trigger.watch
    paths = ", ".join(trigger.watch.paths) or "all files"
    if trigger.watch.role:
        return "watch", f"{paths} of {trigger.watch.role}"
    return "watch", paths


def _why_inactive(project: Project, trigger: Trigger, due: float | None) -> str | None:
    if not catalogue.belongs(project, trigger):
        return "elsewhere"
    if not trigger.enabled:
        return "disabled"
    if ledger.is_paused(project, trigger.name):
        return "paused"
    if trigger.schedule and not due:
        return "dormant"
    return None
