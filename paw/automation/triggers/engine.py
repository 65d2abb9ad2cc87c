"""Decides what fires when. It is handed the time, and each action runs in a thread of its own."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from paw.automation.scenarios import records
from paw.automation.triggers import actions, catalogue, ledger, schedule, spawned
from paw.automation.triggers.actions import Fire
from paw.config.automation import Trigger
from paw.errors import PawError
from paw.state import trust
from paw.state.project import Project

if TYPE_CHECKING:
    from paw.automation.triggers.watching import Watching

LONGEST_WAIT = 30  # timers stand still while a laptop sleeps, so the clock is read at least this often
RETRY_SECONDS = 1


def in_background(project: Project, fire: Fire, run_lock: ExitStack) -> None:
    threading.Thread(target=actions.perform, args=(project, fire, run_lock), daemon=True).start()


class Engine:
    def __init__(
        self, project: Project, dispatch: Callable[[Project, Fire, ExitStack], object] = in_background
    ) -> None:
        self.project = project
        self.dispatch = dispatch
        self._sources: object = None  # what the triggers were last read from
        self._triggers: list[Trigger] = []  # the enabled ones
        self._due: dict[str, float | None] = {}
        self._watching: Watching | None = None
        self._spawned_states: object = None
        self._clean_up_at = 0.0

    def step(self, now: float, changed: bool = True) -> float:
        """Do what is due, and return the seconds until the next step. `changed` says that the database has."""
        if changed:
            self._reload_triggers(now)
            self._arrange_watches()
            self._notice_spawned_agents()
        next_step = now + LONGEST_WAIT

        for trigger in self._triggers:
            due = self._due[trigger.name]
            if due and due <= now:
                due = self._fire_scheduled(trigger, now)
                self._due[trigger.name] = due
            if due:
                next_step = min(next_step, due)

        if self._watching and self._watching.bindings:
            for key in self._watching.settled(now):
                self._fire_watched(self._watching, key, now)
            next_step = min(next_step, now + self._watching.poll_seconds)

        if now >= self._clean_up_at:
            wait = spawned.clean_up(self.project, now)
            self._clean_up_at = now + (wait or float("inf"))
        return min(next_step, self._clean_up_at) - now

    def close(self) -> None:
        if self._watching:
            self._watching.close()

    def _reload_triggers(self, now: float) -> None:
        """Read the triggers again if the config or a scenario has changed, and bring the ledger in line."""
        project = self.project
        sources = (project.config.trigger, records.parts(project).all())
        if sources == self._sources:
            return
        trust.settings(project, "trigger")
        triggers = [trigger for trigger in catalogue.every(project) if catalogue.belongs(project, trigger)]
        names = [trigger.name for trigger in triggers]
        ledger.end_interrupted(project, names)
        with project.db.transaction():
            for name in ledger.states(project).items():
                if name not in names:
                    ledger.forget(project, name)
            for trigger in triggers:
                ledger.states(project).put(trigger.name, ledger.state(project, trigger, now))
        self._sources = sources
        self._triggers = [trigger for trigger in triggers if trigger.enabled]
        self._due = {trigger.name: ledger.state(project, trigger, now).due for trigger in self._triggers}

    def _arrange_watches(self) -> None:
        paused = {name for name, pause in ledger.pauses(self.project).items().items() if pause.paused}
        watches = [trigger for trigger in self._triggers if trigger.watch and trigger.name not in paused]
        if watches and not self._watching:
            from paw.automation.triggers.watching import Watching

            self._watching = Watching(self.project)
        if self._watching:
            self._watching.arrange(watches)

    def _notice_spawned_agents(self) -> None:
        """Make the clean-up due at once if an agent that a trigger started has changed state."""
        states = [(agent.phase, agent.activity.since) for agent, _ in spawned.living(self.project)]
        if states != self._spawned_states:
            self._spawned_states = states
            self._clean_up_at = 0

    def _fire_scheduled(self, trigger: Trigger, now: float) -> float | None:
        """Fire a trigger and return when it is next due. One transaction records the fire and moves the schedule on."""
        project = self.project
        assert trigger.schedule
        with project.db.transaction():
            state = ledger.state(project, trigger, now)
            due = state.due
            if not due or due > now:
                ledger.states(project).put(trigger.name, state)
                return due
            next_due = schedule.following(trigger.schedule, now, due)
            ledger.states(project).put(trigger.name, state._replace(due=next_due))
            if ledger.is_paused(project, trigger.name, since=due):
                return next_due
            run = _scheduled_run(project, trigger, due, now)
            if run.outcome != "running":
                ledger.record(project, trigger.name, run)
                return next_due
            run_lock = ledger.begin(project, trigger, run)
        self.dispatch(project, Fire(trigger, run, due), run_lock)
        return next_due

    def _fire_watched(self, watching: "Watching", key: tuple[str, str], now: float) -> None:
        """Fire for an agent's changes. Those that the policy holds back are kept, and fire as soon as it allows."""
        project = self.project
        trigger, agent = watching.bindings[key]
        gathered = watching.gathered[key]
        run = ledger.new_run(now, "watch", agent.id)
        with project.db.transaction():
            if ledger.is_paused(project, trigger.name) or ledger.obstacle(project, trigger, run):
                watching.gathered[key] = gathered._replace(settled_at=now + RETRY_SECONDS)
                return
            run_lock = ledger.begin(project, trigger, run)
        del watching.gathered[key]
        self.dispatch(project, Fire(trigger, run, now, agent, sorted(gathered.paths)), run_lock)


def _scheduled_run(project: Project, trigger: Trigger, due: float, now: float) -> ledger.Run:
    """Make the run for a time that has come. Its outcome is "running" unless it is missed or skipped."""
    assert trigger.schedule
    late = schedule.missed(trigger.schedule, due, now)
    if late and not trigger.policy.catch_up:
        why = "the broker was not running, or the machine was asleep"
        return ledger.new_run(due, "schedule")._replace(outcome="missed", detail=why)
    run = ledger.new_run(now, "catch-up" if late else "schedule")
    obstacle = ledger.obstacle(project, trigger, run)
    if obstacle:
        return run._replace(outcome="skipped", detail=obstacle)
    return run


def run_now(project: Project, trigger: Trigger, now: float) -> ledger.Run:
    """Fire a schedule trigger in this process and wait for it. Its schedule is left alone."""
    trust.settings(project, "trigger")
    if not trigger.schedule:
        raise PawError(f"'{trigger.name}' fires when files change; only a scheduled trigger can be run by hand")
    if not catalogue.belongs(project, trigger):
        raise PawError(f"'{trigger.name}' belongs to {trigger.action.repo}; run it there")
    run = ledger.new_run(now, "manual")
    with project.db.transaction():
        obstacle = ledger.obstacle(project, trigger, run)
        if obstacle:
            raise PawError(f"'{trigger.name}' was not run: {obstacle}")
        run_lock = ledger.begin(project, trigger, run)
    return actions.perform(project, Fire(trigger, run, now), run_lock)
