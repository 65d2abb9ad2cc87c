"""Lands a wave's finished work, sends back what fails, and gives up on what does not converge."""

import time
from collections.abc import Callable, Sequence

from paw.automation.landing_tries import Finished, Tries
from paw.automation.unattended import escalations
from paw.automation.unattended.escalations import Escalation
from paw.automation.unattended.wave import Setback, Wave
from paw.gates.gates import Failure
from paw.land import rejections
from paw.land.land import Landing, Options
from paw.land.rejections import Rejection
from paw.progress import Progress
from paw.state.model import Agent
from paw.system.text import one_line


class Lander:
    """`meanwhile` is called several times a second as a gate runs."""

    def __init__(self, wave: Wave, progress: Progress, meanwhile: Callable[[], None]) -> None:
        self.project = wave.project
        self.wave = wave
        self.progress = progress
        self.gate_runs = 0
        self._tries = Tries(wave.project, Options(hand_back=False, meanwhile=meanwhile), progress)

    def due(self) -> list[Finished]:
        """Return the finished work of one base, if any of it is worth trying."""
        finished = []
        for one in self.wave.within(["ready", "held"]):
            if one.tip and one.agent.work.done_tip == one.tip:
                finished.append(Finished(one.agent, one.tip, one.head, is_held=one.phase == "held"))
        return self._tries.due(finished)

    def reconsider(self) -> None:
        self._tries.reconsider()

    def land(self, batch: Sequence[Finished]) -> bool:
        """Try to land the batch, and say whether any of it got further, by landing or by going back to its agent."""
        done_seqs = {}  # by agent id: the `done` that this try answers
        for one in batch:
            done_seqs[one.agent.id] = self.wave.corrections.of(one.agent.id).done_seq
            self.wave.setbacks.pop(one.agent.id, None)
        landing = self._tries.land(batch)
        self._report(landing)
        held = self._follow_up(landing, done_seqs)

        advanced = False
        for one in batch:
            why = held.get(one.agent.branch)
            if why:
                self.wave.setbacks[one.agent.id] = Setback("held", why, one.tip, done_seqs[one.agent.id])
            else:
                advanced = True
        return advanced

    def _report(self, landing: Landing) -> None:
        self.gate_runs += landing.gate_runs
        for warning in landing.warnings:
            self.progress(f"warning: {warning}")
        for flake in landing.flaky:
            self._report_flaky(str(landing.target), flake)

    def _follow_up(self, landing: Landing, done_seqs: dict[str, int]) -> dict[str, str]:
        """Send a landing's rejections back. Return why each held branch was held."""
        self.wave.corrections.catch_up()
        held = {}
        for skipped in landing.skipped:
            if skipped.held or skipped.reason == "unfinished":  # the second holds another's unfinished commits
                held[skipped.branch] = skipped.detail
        if landing.target_failure:
            held = dict.fromkeys(held, f"{landing.target} already fails the gates: {landing.target_failure.text}")
        for rejection in landing.rejected:
            complaint = self._send_back(rejection, done_seqs[rejection.agent_id])
            if complaint:
                held[rejection.branch] = complaint
        return held

    def _report_flaky(self, target: str, failure: Failure) -> None:
        """Put a failure that did not repeat into the wave's report. It needs nobody now, so it is no review item."""
        text = f"it passed when run again (log: {failure.log}), but {rejections.failure_text(failure)}"
        flake = Escalation(target, "flaky", one_line(text, 400), time.time(), resolved=True)
        escalations.table(self.project).put(failure.log, flake)
        self.progress(flake.question)

    def _send_back(self, rejection: Rejection, done_seq: int) -> str | None:
        """Hand a rejection to its agent, or give up on the agent. Return why it could not be told, if so."""
        agent = self.project.agents.get(rejection.agent_id)
        if not agent:
            return None
        corrections = self.wave.corrections
        correction = corrections.of(agent.id)
        if correction.done_seq != done_seq and agent.work.done_tip != rejection.tip:
            return None  # it has finished a newer commit meanwhile
        out_of_tries = correction.cycles >= self.wave.limits.max_cycles
        if out_of_tries and not corrections.is_free(agent.id, rejection.tag):
            self.give_up(agent, rejection.tip, rejection.detail)
            return None
        return rejections.hand_back(self.project, rejection)

    def give_up(self, agent: Agent, tip: str | None, why: str) -> None:
        correction = self.wave.corrections.of(agent.id)
        detail = f"still failing after {correction.cycles} corrections: {why}"
        setback = Setback("exhausted", detail, tip, correction.done_seq)
        if self.wave.limits.on_exhausted == "abandon":
            setback = setback._replace(phase="abandoned")
        self.wave.setbacks[agent.id] = setback
        facts = {"agent_id": agent.id, "cycles": correction.cycles, "last_error": one_line(why)}
        escalations.learn(self.project, agent, "correction_exhausted", f"{agent.branch} did not converge", facts)
