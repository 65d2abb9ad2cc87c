"""The drive loop: follows a wave until nothing in it can go further without a person.

It wakes on the database's bell. It approves nothing, and it waits for no reply.
"""

import time
from collections.abc import Sequence
from typing import Literal, NamedTuple, NoReturn

from paw.automation import escalations
from paw.automation.wave import LIVE, STALLED, Setback, Standing, Wave
from paw.errors import PawError
from paw.integrate import gates, landings, merge, rejections, scratch
from paw.integrate.land import Landing, Options, land
from paw.integrate.rejections import Rejection
from paw.mail import board, deliveries, post, protocol
from paw.session import presence, queue
from paw.session.launch import Progress
from paw.session.presence import Presence
from paw.state import caller
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.system.bell import Listener
from paw.system.text import age, one_line

Outcome = Literal["completed", "escalated-for-review", "stuck", "heartbeat", "session-torn-down", "interrupted"]

SWEEP_SECONDS = 15  # between looks at what rings no bell
SPACING_SECONDS = 0.2  # between rounds, however often it rings
GRACE_SECONDS = 30  # for a person who is there after all, once nothing else can go on
NUDGE_SECONDS = 60  # of idling, before an unfinished agent is reminded
_LAST_WORDS = ("done", "verified", "pass", "passed", "fail", "failed", "complete", "completed")
_RED = "already fails the gates"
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
    if not (session.broker if session else project.config.broker.enabled):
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
    return Ending(outcome, reason, loop.wave, loop.gate_runs, time.time() - loop.began)


class _Loop:
    def __init__(self, project: Project, landing: bool, progress: Progress, bell: Listener) -> None:
        self.project, self.landing, self.progress, self.bell = project, landing, progress, bell
        self.settings, self.wave, self.gate_runs = project.config.supervisor, Wave(project, landing), 0
        self.began = self.progress_at = self.live_at = time.time()
        self.look_at, self.sweep_at = 0.0, self.began + SWEEP_SECONDS
        self._marks: object = None  # changes whenever the wave makes progress
        self._nudged: set[tuple[str, str | None]] = set()
        self._rejected: dict[str, Rejection] = {}  # the latest, by agent id
        self._tried: dict[str, object] = {}  # by agent id: the state of things when it was held

    def run(self) -> NoReturn:
        self.project.update_session(unattended=True)
        board.progressed(self.project)
        with scratch.turn(self.project, "land", self.progress):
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
        self.wave.read(here)
        for name, standing in self.wave.standings.items():
            self._tell(before.get(name), standing)
        for raised in escalations.sync(self.project, list(self.wave.concerns())):
            self.progress(f"Needs a person: {raised.question}")
        tips = [(one.tip, one.agent.done_tip) for one in self.wave.standings.values()]
        if (marks := (tips, board.wave(self.project)["last_progress_unix_secs"])) != self._marks:
            self._marks, self.progress_at = marks, now
        stalled = any(view.state == "waiting" for view in here.views) or not self._in(LIVE)
        self.look_at = min(self.sweep_at, now + 1) if stalled else self.sweep_at
        return here

    def _presence(self) -> Presence:
        if (session := self.project.session) and session.status != "stopped":
            try:
                if (here := presence.look(self.project)).home:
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

    def _in(self, phases: Sequence[str]) -> list[Standing]:
        return [standing for standing in self.wave.standings.values() if standing.phase in phases]

    def _release(self) -> bool:
        """Work that reached its base some other way, or needed no commit, frees those that wait for it too."""
        agents = self.project.agents.all()
        freeing = {one.agent.id for one in self._in(["merged"])} & {name for one in agents for name in one.after}
        if landed := [agent for agent in agents if agent.id in freeing]:
            queue.mark_landed(self.project, landed)
        return bool(landed)

    def _land(self) -> bool:
        """Land the finished work of one base. Says whether there was any to try."""
        finished = [one for one in self._in(["ready", "held"]) if one.agent.done_tip == one.tip]
        fresh = [one for one in finished if one.phase == "ready" or self._tried[one.agent.id] != self._state(one)]
        if not fresh:
            return False
        batch = [one for one in finished if one.agent.base == fresh[0].agent.base]
        said = {one.agent.id: self.wave.corrections.of(one.agent.id).done_seq for one in batch}
        held = {one.agent.branch: why for one in batch if (why := self._builds_on(one))}
        for one in batch:
            self.wave.setbacks.pop(one.agent.id, None)
        try:
            agents = [one.agent for one in batch if one.agent.branch not in held]
            options = Options(only_done=True, hand_back=False, meanwhile=self._meanwhile)
            held |= self._take(land(self.project, agents, options, self.progress), said)
        except (PawError, OSError) as error:
            held = {one.agent.branch: str(error) for one in batch}
        for one in batch:
            if why := held.get(one.agent.branch):
                self.wave.setbacks[one.agent.id] = Setback("held", why, one.tip, said[one.agent.id])
                self._tried[one.agent.id] = self._state(one)
            else:
                self.progress_at = self.live_at = time.time()
        return True

    def _state(self, one: Standing) -> object:
        """A held branch is tried again when its base moves, and at each sweep unless that costs a gate run."""
        return one.head, _RED in self.wave.setbacks[one.agent.id].detail or self.sweep_at

    def _builds_on(self, one: Standing) -> str | None:
        """Landing it would bring in what was turned away."""
        under = [
            rejection.branch
            for name, rejection in self._rejected.items()
            if name != one.agent.id
            and self.wave.standings[name].phase != "merged"
            and self.project.git.is_ancestor(rejection.tip, str(one.tip))
        ]
        return f"it builds on {rejections.listed(under)}, which did not land" if under else None

    def _take(self, landing: Landing, said: dict[str, int]) -> dict[str, str]:
        """Returns why each branch that was held back was."""
        self.gate_runs += landing.gate_runs
        for warning in landing.warnings:
            self.progress(f"warning: {warning}")
        self.wave.corrections.catch_up()
        held = {skip.branch: skip.detail for skip in landing.skipped if skip.held}
        if failure := landing.target_failure:
            held = dict.fromkeys(held, f"{landing.target} {_RED}: {failure.text}")
        for rejection in landing.rejected:
            self._rejected[rejection.agent_id] = rejection
            if complaint := self._send_back(rejection, said[rejection.agent_id]):
                held[rejection.branch] = complaint
        return held

    def _send_back(self, rejection: Rejection, said: int) -> str | None:
        corrections, agent = self.wave.corrections, self.project.agents.get(rejection.agent_id)
        if not agent or (corrections.of(agent.id).done_seq != said and agent.done_tip != rejection.tip):
            return None  # it has finished a newer commit meanwhile
        spent = corrections.of(agent.id).cycles >= self.settings.correction.max_cycles
        if spent and not corrections.is_free(agent.id, rejection.tag):
            self._give_up(agent, rejection.tip, rejection.detail)
            return None
        return rejections.hand_back(self.project, rejection)

    def _give_up(self, agent: Agent, tip: str | None, why: str) -> None:
        correction = self.wave.corrections.of(agent.id)
        detail = f"still failing after {correction.cycles} corrections: {why}"
        abandon = self.settings.correction.on_exhausted == "abandon"
        self.wave.setbacks[agent.id] = Setback(
            "abandoned" if abandon else "exhausted", detail, tip, correction.done_seq
        )
        facts = {"agent_id": agent.id, "cycles": correction.cycles, "last_error": one_line(why)}
        escalations.learn(self.project, agent, "correction_exhausted", f"{agent.branch} did not converge", facts)
        self.look_at = 0

    def _remind(self) -> None:
        """An agent that went idle without finishing would otherwise hold the wave up until the heartbeat."""
        for one in self._in(["correcting", "idle"]):
            agent, correction = one.agent, self.wave.corrections.of(one.agent.id)
            idle_for = time.time() - max(agent.activity_at, correction.feedback_at, self.began)
            if agent.activity not in ("idle", "unknown") or idle_for < NUDGE_SECONDS:
                continue
            if any(delivery.wakes for delivery in deliveries.waiting(self.project, agent.id)):
                continue
            if one.phase == "idle":
                self._nudge(one)
            elif not (self.landing or self.settings.correction.auto_loopback):
                continue
            elif correction.cycles >= self.settings.correction.max_cycles:
                self._give_up(agent, one.tip, correction.errors[0])
            else:
                again = protocol.message("feedback", agent.id, sender=SUPERVISOR, errors=list(correction.errors))
                post.publish(self.project, again)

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
        if self._in(LIVE):
            self.live_at = now
        if not closed and (self._in(LIVE) or (self._in(STALLED) and now - self.live_at < GRACE_SECONDS)):
            return
        if not (counting := [one for one in self.wave.standings.values() if one.phase != "removed"]):
            raise _Over("session-torn-down", "every agent was removed")
        if all(one.phase == "merged" for one in counting):
            raise _Over("completed", "every branch is merged")
        if closed:
            raise _Over("escalated-for-review", "the orchestrator has finished, and not every branch is merged")
        raise _Over("stuck" if self._in(["stuck"]) else "escalated-for-review", "what is left needs a person")

    def _end_if_silent(self) -> None:
        if 0 < (window := self.settings.no_progress_window_seconds) <= time.time() - self.progress_at:
            raise _Over("heartbeat", f"nothing has advanced for {age(window)}")
        if window:
            self.look_at = min(self.look_at, self.progress_at + window)
