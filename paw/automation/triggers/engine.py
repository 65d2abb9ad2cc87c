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


def in_background(project: Project, fire: Fire, going: ExitStack) -> None:
    threading.Thread(target=actions.perform, args=(project, fire, going), daemon=True).start()


class Engine:
    def __init__(
        self, project: Project, dispatch: Callable[[Project, Fire, ExitStack], object] = in_background
    ) -> None:
        self.project, self.dispatch = project, dispatch
        self._sources: object = None
        self._triggers: list[Trigger] = []
        self._due: dict[str, float | None] = {}
        self._watching: Watching | None = None
        self._crew: object = None
        self._tend_at = 0.0

    def step(self, now: float, changed: bool = True) -> float:
        """Do what is due; `changed` says that the database has. Returns the seconds until the next step."""
        if changed:
            self._refresh(now)
        for trigger in self._triggers:
            if (due := self._due[trigger.name]) and due <= now:
                self._fire_scheduled(trigger, now)
        times = [now + LONGEST_WAIT, *filter(None, self._due.values())]
        if self._watching and self._watching.bindings:
            for key in self._watching.ripe(now):
                self._fire_watched(self._watching, key, now)
            times.append(now + self._watching.pace)
        if now >= self._tend_at:
            self._tend_at = now + (spawned.tend(self.project, now) or float("inf"))
        return min(*times, self._tend_at) - now

    def close(self) -> None:
        if self._watching:
            self._watching.close()

    def _refresh(self, now: float) -> None:
        project = self.project
        if (sources := (project.config.trigger, records.parts(project).all())) != self._sources:
            trust.settings(project, "trigger")
            known = [trigger for trigger in catalogue.every(project) if catalogue.belongs(project, trigger)]
            ledger.sweep(project, [trigger.name for trigger in known])
            with project.db.transaction():
                for name in ledger.states(project).items().keys() - {trigger.name for trigger in known}:
                    ledger.forget(project, name)
                for trigger in known:
                    ledger.states(project).put(trigger.name, ledger.state(project, trigger, now))
            self._sources, self._triggers = sources, [trigger for trigger in known if trigger.enabled]
            self._due = {one.name: ledger.state(project, one, now).due for one in self._triggers}
        paused = {name for name, pause in ledger.pauses(project).items().items() if pause.paused}
        watches = [one for one in self._triggers if one.watch and one.name not in paused]
        if watches and not self._watching:
            from paw.automation.triggers.watching import Watching

            self._watching = Watching(project)
        if self._watching:
            self._watching.arrange(watches)
        crew = [(agent.phase, agent.activity_at) for agent, _ in spawned.living(project)]
        if crew != self._crew:
            self._crew, self._tend_at = crew, 0

    def _fire_scheduled(self, trigger: Trigger, now: float) -> None:
        """Moves the schedule on in the transaction that records the fire."""
        project, going = self.project, None
        assert trigger.schedule
        with project.db.transaction():
            state = ledger.state(project, trigger, now)
            if due := state.due if state.due and state.due <= now else None:
                state = state._replace(due=schedule.following(trigger.schedule, now, due))
            ledger.states(project).put(trigger.name, state)
            if due and not ledger.is_paused(project, trigger.name, since=due):
                late = schedule.missed(trigger.schedule, due, now)
                run = ledger.new_run(now, "catch-up" if late and trigger.policy.catch_up else "schedule")
                if late and not trigger.policy.catch_up:
                    why = "the broker was not running, or the machine was asleep"
                    ledger.record(project, trigger.name, run._replace(at=due, outcome="missed", detail=why))
                elif obstacle := ledger.obstacle(project, trigger, run):
                    ledger.record(project, trigger.name, run._replace(outcome="skipped", detail=obstacle))
                else:
                    going = ledger.begin(project, trigger, run)
        self._due[trigger.name] = state.due
        if going and due:
            self.dispatch(project, Fire(trigger, run, due), going)

    def _fire_watched(self, watching: "Watching", key: tuple[str, str], now: float) -> None:
        """Changes that the policy holds back are not dropped: they fire as soon as it allows."""
        project, (trigger, agent), gathered = self.project, watching.bindings[key], watching.gathered[key]
        run = ledger.new_run(now, "watch", agent.id)
        with project.db.transaction():
            if ledger.is_paused(project, trigger.name) or ledger.obstacle(project, trigger, run):
                watching.gathered[key] = gathered._replace(ripe_at=now + RETRY_SECONDS)
                return
            going = ledger.begin(project, trigger, run)
        del watching.gathered[key]
        self.dispatch(project, Fire(trigger, run, now, agent, sorted(gathered.paths)), going)


def run_now(project: Project, trigger: Trigger, now: float) -> ledger.Run:
    """Fire a schedule trigger in this process and wait for it. Its schedule is left alone."""
    trust.settings(project, "trigger")
    if not trigger.schedule:
        raise PawError(f"'{trigger.name}' fires when files change; only a scheduled trigger can be run by hand")
    if not catalogue.belongs(project, trigger):
        raise PawError(f"'{trigger.name}' belongs to {trigger.action.repo}; run it there")
    run = ledger.new_run(now, "manual")
    with project.db.transaction():
        if obstacle := ledger.obstacle(project, trigger, run):
            raise PawError(f"'{trigger.name}' was not run: {obstacle}")
        going = ledger.begin(project, trigger, run)
    return actions.perform(project, Fire(trigger, run, now), going)
