"""The drive loop: follows a wave until nothing in it can go further without a person.

It wakes on the database's bell. It approves nothing, and it waits for no reply.
"""

import os
import time
from typing import Literal, NamedTuple, NoReturn

from paw.automation.unattended import escalations
from paw.automation.unattended.auto_land import Lander
from paw.automation.unattended.wave import LIVE, STALLED, Standing, Wave
from paw.errors import PawError
from paw.gates import gate_worktree, gates
from paw.land import landings, merge
from paw.mail import board, deliveries, post, protocol
from paw.panes import live
from paw.panes.live import Presence
from paw.progress import Progress
from paw.session import queue
from paw.state import caller
from paw.state.model import SUPERVISOR
from paw.state.project import Project
from paw.system.bell import Listener
from paw.system.text import age, one_line

Outcome = Literal["completed", "escalated-for-review", "stuck", "heartbeat", "session-torn-down", "interrupted"]

SWEEP_SECONDS = 15  # between looks at what rings no bell
SPACING_SECONDS = 0.2  # between rounds, however often it rings
GRACE_SECONDS = 30  # for a person who is there after all, once nothing else can go on
NUDGE_SECONDS = 60  # of idling, before an unfinished agent is reminded
_LAST_WORDS = ("done", "verified", "pass", "passed", "fail", "failed", "complete", "completed")
_NUDGE = (
    "Your branch lands only once you say that it is finished. If it is, commit and run "
    "`.git-paw/scripts/broker.sh done`. If not, go on, or ask with `.git-paw/scripts/broker.sh question`."
)


class Ending(NamedTuple):
    outcome: Outcome
    reason: str
    wave: Wave
    gate_runs: int
    seconds: float


class _Over(Exception):
    def __init__(self, outcome: Outcome, reason: str) -> None:
        self.outcome, self.reason = outcome, reason


def check(project: Project, landing: bool) -> None:
    """Refuse what cannot be driven, before anything is launched."""
    caller.require_owner(project, "drive a wave")
    session = project.session
    if session and session.mode != "supervisor":
        raise PawError(
            f"the session '{session.name}' was started without supervisor mode, so it cannot be driven "
            "unattended; finish it and run `git paw purge` first"
        )
    if not project.brokered:
        raise PawError("--unattended hears from the agents through the broker; set `[broker] enabled = true`")
    if landing:
        project.git.require(merge.OLDEST_GIT, "--land")
        if not gates.configured(project):
            raise gates.Ungated(": --land lands nothing untested")
        merge.check_identity(project)


def drive(project: Project, landing: bool, progress: Progress) -> Ending:
    """The caller holds the lease."""
    with project.db.listen() as bell:
        loop = _Loop(project, landing, progress, bell)
        try:
            loop.run()
        except _Over as over:
            outcome, reason = over.outcome, over.reason
        except KeyboardInterrupt:
            outcome, reason = "interrupted", "the loop was interrupted; the agents go on"
    escalations.leave(project)
    return Ending(outcome, reason, loop.wave, loop.lander.gate_runs, time.time() - loop.began)


class _Loop:
    def __init__(self, project: Project, landing: bool, progress: Progress, bell: Listener) -> None:
        self.project, self.landing, self.progress, self.bell = project, landing, progress, bell
        self.settings, self.wave = project.config.supervisor, Wave(project, landing)
        self.lander = Lander(self.wave, progress, self._meanwhile)
        self.began = self.progress_at = self.live_at = time.time()
        self.look_at, self.sweep_at = 0.0, self.began + SWEEP_SECONDS
        self._marks: object = None  # changes whenever the wave makes progress
        self._nudged: set[tuple[str, str | None]] = set()

    def run(self) -> NoReturn:
        self.project.update_session(unattended=True)
        board.progressed(self.project)
        with gate_worktree.turn(self.project, "land", self.progress):
            landings.settle(self.project)
        while True:
            active = self._look().session.status == "active"
            if active and (self._release() or self._land()):
                self.look_at = 0
            else:
                if active:
                    self._remind()
                    self._end_if_over()
                self._end_if_silent()
            time.sleep(SPACING_SECONDS)
            self.bell.wait(self.look_at - time.time())

    def _look(self) -> Presence:
        self.bell.wait(0)
        here, now, before = self._presence(), time.time(), dict(self.wave.standings)
        if now >= self.sweep_at:
            self.sweep_at = now + SWEEP_SECONDS
            self.wave.sweep(here)
            self.lander.reconsider()
        self.wave.read(here)
        for name, standing in self.wave.standings.items():
            self._tell(before.get(name), standing)
        for raised in escalations.sync(self.project, list(self.wave.concerns())):
            self.progress(f"Needs a person: {raised.question}")
        tips = [(one.tip, one.agent.work.done_tip) for one in self.wave.standings.values()]
        if (marks := (tips, board.wave(self.project)["last_progress_unix_secs"])) != self._marks:
            self._marks, self.progress_at = marks, now
        stalled = any(view.state == "waiting" for view in here.views) or not self.wave.within(LIVE)
        self.look_at = min(self.sweep_at, now + 1) if stalled else self.sweep_at
        return here

    def _presence(self) -> Presence:
        if (session := self.project.session) and session.status != "stopped":
            try:
                if (here := live.look(self.project)).home:
                    return here
            except PawError:
                if self.project.session:
                    raise
        raise _Over("session-torn-down", "the session was stopped or has gone")

    def _meanwhile(self) -> None:
        if self.bell.wait(0) or time.time() >= self.look_at:
            self._look()

    def _tell(self, old: Standing | None, new: Standing) -> None:
        if old and old.tip and new.tip and old.tip != new.tip:
            self.progress(f"{new.agent.branch}: committed {new.tip[:7]}")
        if new.phase not in ("queued", "starting", "idle", *((old.phase, *STALLED) if old else ())):
            self.progress(
                f"{new.agent.branch}: {new.phase}" + (f" ({one_line(new.detail, 100)})" if new.detail else "")
            )

    def _release(self) -> bool:
        """Work that reached its base some other way, or needed no commit, frees those that wait for it too."""
        agents = self.project.agents.all()
        freeing = {one.agent.id for one in self.wave.within(["merged"])} & {
            name for one in agents for name in one.after
        }
        if landed := [agent for agent in agents if agent.id in freeing]:
            queue.mark_landed(self.project, landed)
        return bool(landed)

    def _land(self) -> bool:
        """Says whether there was any work to try."""
        if (batch := self.lander.due()) and self.lander.land(batch):
            self.progress_at = self.live_at = time.time()
        return bool(batch)

    def _remind(self) -> None:
        """An agent that went idle without finishing would otherwise hold the wave up until the heartbeat."""
        for one in self.wave.within(["correcting", "idle"]):
            agent, correction = one.agent, self.wave.corrections.of(one.agent.id)
            idle_for = time.time() - max(agent.activity.since, correction.feedback_at, self.began)
            if agent.activity.state not in ("idle", "unknown") or idle_for < NUDGE_SECONDS:
                continue
            if any(delivery.wakes for delivery in deliveries.waiting(self.project, agent.id)):
                continue
            if one.phase == "idle":
                self._nudge(one)
            elif not (self.landing or self.settings.correction.auto_loopback):
                continue
            elif correction.cycles >= self.settings.correction.max_cycles:
                self.lander.give_up(agent, one.tip, correction.errors[0])
                self.look_at = 0
            else:
                again = protocol.message("feedback", agent.id, sender=SUPERVISOR, errors=list(correction.errors))
                post.publish(self.project, again, facts={"tag": correction.tag})

    def _nudge(self, one: Standing) -> None:
        task, row = self.project.tasks.get(one.agent.id), board.roster(self.project).get(one.agent.id)
        blocked = row and row.status == "blocked"
        if task and task.prompt and not blocked and (one.agent.id, one.tip) not in self._nudged:
            self._nudged.add((one.agent.id, one.tip))
            deliveries.queue(self.project, one.agent.id, _NUDGE)
            self.progress(f"{one.agent.branch}: idle without `done`, so it has been reminded")

    def _end_if_over(self) -> None:
        now, row = time.time(), board.roster(self.project).get(SUPERVISOR)
        closed = row and row.seen_at > self.began and {row.status.lower(), row.phase} & set(_LAST_WORDS)
        if self.wave.within(LIVE):
            self.live_at = now
        if not closed and (
            self.wave.within(LIVE) or (self.wave.within(STALLED) and now - self.live_at < GRACE_SECONDS)
        ):
            return
        if not (counting := [one for one in self.wave.standings.values() if one.phase != "removed"]):
            raise _Over("session-torn-down", "every agent was removed")
        if all(one.phase == "merged" for one in counting):
            raise _Over("completed", "every branch is merged")
        if closed:
            raise _Over("escalated-for-review", "the orchestrator has finished, and not every branch is merged")
        raise _Over("stuck" if self.wave.within(["stuck"]) else "escalated-for-review", "what is left needs a person")

    def _end_if_silent(self) -> None:
        window = int(os.environ.get("GIT_PAW_DRIVE_HEARTBEAT_MS", 0)) / 1000 or self.settings.no_progress_window_seconds
        if 0 < window <= time.time() - self.progress_at:
            raise _Over("heartbeat", f"nothing has advanced for {age(window)}")
        if window:
            self.look_at = min(self.look_at, self.progress_at + window)
