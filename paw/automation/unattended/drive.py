"""The drive loop: follows a wave until nothing in it can go further without a person.

It wakes on the database's bell. It approves nothing, and it waits for no reply.
"""

import os
import time
from typing import Literal, NamedTuple, NoReturn

from paw.automation.unattended import auto_pick, auto_pr, escalations
from paw.automation.unattended.auto_land import Lander
from paw.automation.unattended.wave import LIVE, STALLED, Standing, Wave
from paw.errors import PawError
from paw.gates import gate_worktree, gates
from paw.hosts import host, observed
from paw.land import landings, merge
from paw.mail import board, deliveries, post, protocol
from paw.progress import Progress
from paw.session import queue
from paw.state.model import SUPERVISOR, Agent, Session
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
        self.outcome = outcome
        self.reason = reason


def check(project: Project, landing: bool, proposing: bool = False, base: str | None = None) -> None:
    """Refuse what cannot be driven, before anything is launched."""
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
    if proposing:
        project.git.require(merge.OLDEST_GIT, "--pr")
        if not gates.configured(project):
            raise gates.Ungated(": --pr pushes nothing untested")
        auto_pr.check(project, base)


def drive(project: Project, landing: bool, progress: Progress, proposing: bool = False) -> Ending:
    """Follow the wave to its end. The caller holds the lease."""
    with project.db.listen() as bell:
        loop = _Loop(project, landing, proposing, progress, bell)
        try:
            loop.run()
        except _Over as over:
            end = over
        except KeyboardInterrupt:
            end = _Over("interrupted", "the loop was interrupted; the agents go on")
    escalations.leave(project)
    return Ending(end.outcome, end.reason, loop.wave, loop.lander.gate_runs, time.time() - loop.began)


class _Loop:
    def __init__(self, project: Project, landing: bool, proposing: bool, progress: Progress, bell: Listener) -> None:
        self.project = project
        self.landing = landing
        self.progress = progress
        self.bell = bell
        self.settings = project.config.supervisor
        self.wave = Wave(project, landing, proposing)
        self.lander = Lander(self.wave, progress, self._meanwhile)
        self.proposer = auto_pr.Proposer(self.wave, self.lander) if proposing else None
        self.picker = auto_pick.Picker(self.wave, progress, self._meanwhile, 2 * NUDGE_SECONDS, GRACE_SECONDS)

        self.began = time.time()
        self.progress_at = self.began  # when the wave last advanced
        self.live_at = self.began  # when an agent could last go on by itself
        self.look_at = 0.0
        self.sweep_at = self.began + SWEEP_SECONDS
        self._marks: object = None  # changes whenever the wave makes progress
        self._nudged: set[tuple[str, str | None]] = set()  # agent ids, each with its tip at the time

    def run(self) -> NoReturn:
        self.project.update_session(unattended=True)
        board.progressed(self.project)
        with gate_worktree.turn(self.project, "land", self.progress):
            landings.settle(self.project)
        while True:
            self._round()
            time.sleep(SPACING_SECONDS)
            self.bell.wait(self.look_at - time.time())

    def _round(self) -> None:
        if self._look().status == "active":
            if self._release() or self._pick() or self._land():
                self.look_at = 0
                return
            self._remind()
            self._end_if_over()
        self._end_if_silent()

    def _look(self) -> Session:
        """Bring the wave up to date, report what has changed, and settle when to look next."""
        self.bell.wait(0)
        session = self._refresh()
        agents = observed.agents(self.project)
        now = time.time()
        if now >= self.sweep_at:
            self.sweep_at = now + SWEEP_SECONDS
            self.wave.sweep(agents)
            self.lander.reconsider()

        before = dict(self.wave.standings)
        self.wave.read(agents)
        for agent_id, standing in self.wave.standings.items():
            self._report_change(before.get(agent_id), standing)
        for raised in escalations.sync(self.project, list(self.wave.concerns())):
            self.progress(f"Needs a person: {raised.question}")
        self._note_progress(now)

        self.look_at = self.sweep_at
        someone_waits = any(one.seen.state == "waiting" for one in agents.values())
        if someone_waits or not self.wave.within(LIVE):
            self.look_at = min(self.sweep_at, now + 1)
        return session

    def _refresh(self) -> Session:
        """Have the host look at the agents, and return the session. End the loop if that has gone."""
        session = self.project.session
        try:
            if session and session.status != "stopped" and host.of(self.project).refresh():
                return session
        except PawError:
            if self.project.session:
                raise
        raise _Over("session-torn-down", "the session was stopped or has gone")

    def _note_progress(self, now: float) -> None:
        tips = [(one.tip, one.agent.work.done_tip) for one in self.wave.standings.values()]
        marks = (tips, board.wave(self.project)["last_progress_unix_secs"])
        if marks != self._marks:
            self._marks = marks
            self.progress_at = now

    def _meanwhile(self) -> None:
        """Go on following the wave while a gate runs."""
        if self.bell.wait(0) or time.time() >= self.look_at:
            self._look()

    def _report_change(self, old: Standing | None, new: Standing) -> None:
        branch = new.agent.branch
        if old and old.tip and new.tip and old.tip != new.tip:
            self.progress(f"{branch}: committed {new.tip[:7]}")
        if new.phase in ("queued", "starting", "idle"):
            return
        if old and new.phase in (old.phase, "failed", *STALLED):  # an escalation reports the stalled
            return
        detail = f" ({one_line(new.detail, 100)})" if new.detail else ""
        self.progress(f"{branch}: {new.phase}{detail}")

    def _release(self) -> bool:
        """Free the agents that wait for work which reached its base some other way, or needed no commit."""
        agents = self.project.agents.all()
        awaited = {agent_id for agent in agents for agent_id in agent.after}
        merged = {one.agent.id for one in self.wave.within(["merged"])}
        landed = [agent for agent in agents if agent.awaited_as & awaited and agent.id in merged]
        if landed:
            queue.mark_landed(self.project, landed)
        return bool(landed)

    def _pick(self, patient: bool = True) -> bool:
        """Decide between the attempts of a group, and say whether any was due."""
        if not self.picker.step(patient):
            return False
        self.progress_at = time.time()
        self.live_at = self.progress_at
        self.look_at = 0
        return True

    def _land(self) -> bool:
        """Try to land the finished work or to have it put forward, and say whether there was any."""
        if self.proposer:
            return self.proposer.step()
        batch = self.lander.due()
        if not batch:
            return False
        if self.lander.land(batch):
            self.progress_at = time.time()
            self.live_at = self.progress_at
        else:  # a sweep makes held work due again, so a slow try would be repeated and the wave never end
            self.sweep_at = time.time() + SWEEP_SECONDS
        return True

    def _remind(self) -> None:
        """Prompt the agents that went idle without finishing, which would otherwise hold up the wave."""
        for one in self.wave.within(["correcting", "idle"]):
            if not self._has_long_been_idle(one.agent):
                continue
            if one.phase == "idle":
                self._nudge(one)
            elif self.landing or self.proposer or self.settings.correction.auto_loopback:
                self._repeat_feedback(one)

    def _has_long_been_idle(self, agent: Agent) -> bool:
        if agent.activity.state not in ("idle", "unknown"):
            return False
        feedback_at = self.wave.corrections.of(agent.id).feedback_at
        idle_since = max(agent.activity.since, feedback_at, self.began)
        if time.time() - idle_since < NUDGE_SECONDS:
            return False
        return not any(delivery.wakes for delivery in deliveries.waiting(self.project, agent.id))

    def _repeat_feedback(self, one: Standing) -> None:
        agent = one.agent
        correction = self.wave.corrections.of(agent.id)
        if correction.cycles >= self.settings.correction.max_cycles:
            self.lander.give_up(agent, one.tip, correction.errors[0])
            self.look_at = 0
            return
        again = protocol.message("feedback", agent.id, sender=SUPERVISOR, errors=list(correction.errors))
        post.publish(self.project, again, facts={"tag": correction.tag})

    def _nudge(self, one: Standing) -> None:
        """Remind an agent to say `done`, once for each tip. One with no task, or that is blocked, is left alone."""
        agent = one.agent
        task = self.project.tasks.get(agent.id)
        if not task or not task.prompt or (agent.id, one.tip) in self._nudged:
            return
        report = board.roster(self.project).get(agent.id)
        if report and report.status == "blocked":
            return
        self._nudged.add((agent.id, one.tip))
        deliveries.queue(self.project, agent.id, _NUDGE)
        self.progress(f"{agent.branch}: idle without `done`, so it has been reminded")

    def _end_if_over(self) -> None:
        orchestrator_finished = self._orchestrator_has_finished()
        if self._may_go_on() and not orchestrator_finished:
            return
        counting = [one for one in self.wave.standings.values() if one.phase not in ("removed", "lost")]
        if not counting:
            raise _Over("session-torn-down", "every agent was removed")
        if all(one.phase == "merged" for one in counting):
            raise _Over("completed", "every branch is merged")
        if all(one.phase in ("merged", "proposed") for one in counting):
            raise _Over("completed", "every branch is pushed for review, or merged")
        if self.wave.within(["proposed"]) and all(one.phase in ("merged", "proposed", "queued") for one in counting):
            raise _Over("escalated-for-review", "the rest start, and are pushed, once these requests are merged")
        if orchestrator_finished:
            raise _Over("escalated-for-review", "the orchestrator has finished, and not every branch is merged")
        if self.wave.within(["stuck"]):
            raise _Over("stuck", "what is left needs a person")
        raise _Over("escalated-for-review", "what is left needs a person")

    def _may_go_on(self) -> bool:
        """Say whether an agent goes on by itself, or has been stalled so briefly that a person may yet help it."""
        now = time.time()
        if self.wave.within(LIVE):
            self.live_at = now
            return True
        return bool(self.wave.within(STALLED)) and now - self.live_at < GRACE_SECONDS

    def _orchestrator_has_finished(self) -> bool:
        report = board.roster(self.project).get(SUPERVISOR)
        if not report or report.seen_at <= self.began:
            return False
        return report.status.lower() in _LAST_WORDS or report.phase in _LAST_WORDS

    def _end_if_silent(self) -> None:
        override = int(os.environ.get("GIT_PAW_DRIVE_HEARTBEAT_MS", 0)) / 1000
        window = override or self.settings.no_progress_window_seconds
        if not window:
            return
        is_silent = 0 < window <= time.time() - self.progress_at
        # An attempt that seems to work and gets nowhere must not cost its rivals their turn.
        if is_silent and not self._pick(patient=False):
            absences = dict.fromkeys(one.detail for one in self.wave.within(["unreachable"]))
            raise _Over("heartbeat", "; ".join([f"nothing has advanced for {age(window)}", *absences]))
        self.look_at = min(self.look_at, self.progress_at + window)
