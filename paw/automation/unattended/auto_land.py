"""Lands a wave's finished work, sends back what fails, and gives up on what does not converge."""

import time
from collections.abc import Callable, Sequence

from paw.automation.unattended import escalations
from paw.automation.unattended.escalations import Escalation
from paw.automation.unattended.wave import Setback, Standing, Wave
from paw.errors import PawError
from paw.gates.gates import Failure
from paw.land import rejections
from paw.land.land import Landing, Options, land
from paw.land.rejections import Rejection
from paw.progress import Progress
from paw.state.model import Agent
from paw.system.text import listed, one_line


class Lander:
    """`meanwhile` is called several times a second as a gate runs."""

    def __init__(self, wave: Wave, progress: Progress, meanwhile: Callable[[], None]) -> None:
        self.project = wave.project
        self.wave = wave
        self.progress = progress
        self.gate_runs = 0
        self._options = Options(only_done=True, unattended=True, hand_back=False, meanwhile=meanwhile)
        self._rejected: dict[str, Rejection] = {}  # the latest, by agent id
        self._held_at: dict[str, str] = {}  # by agent id: where its base stood
        self._held_by_target: set[str] = set()  # the branches that only a gate run could clear

    def due(self) -> list[Standing]:
        """Return the finished work of one base, if any of it is worth trying."""
        finished = [one for one in self.wave.within(["ready", "held"]) if one.agent.work.done_tip == one.tip]
        fresh = [one for one in finished if one.phase == "ready" or self._held_at.get(one.agent.id) != one.head]
        if not fresh:
            return []
        return [one for one in finished if one.agent.base == fresh[0].agent.base]

    def reconsider(self) -> None:
        """Make the held branches due again. Those that would cost a gate run wait for their base to move."""
        costly = {one.agent.id for one in self.wave.within(["held"]) if one.agent.branch in self._held_by_target}
        self._held_at = {name: head for name, head in self._held_at.items() if name in costly}

    def land(self, batch: Sequence[Standing]) -> bool:
        """Try to land the batch, and say whether any of it got further, by landing or by going back to its agent."""
        said = {one.agent.id: self.wave.corrections.of(one.agent.id).done_seq for one in batch}
        held = {one.agent.branch: why for one in batch if (why := self._builds_on(one))}
        for one in batch:
            self.wave.setbacks.pop(one.agent.id, None)
            self._held_by_target.discard(one.agent.branch)
        try:
            agents = [one.agent for one in batch if one.agent.branch not in held]
            held |= self._take(land(self.project, agents, self._options, self.progress), said)
        except (PawError, OSError) as error:
            held = {one.agent.branch: str(error) for one in batch}
        for one in batch:
            if why := held.get(one.agent.branch):
                self.wave.setbacks[one.agent.id] = Setback("held", why, one.tip, said[one.agent.id])
                self._held_at[one.agent.id] = one.head
        return not all(held.get(one.agent.branch) for one in batch)

    def _builds_on(self, one: Standing) -> str | None:
        """Return why the branch must wait, if landing it would bring in work that was rejected."""
        under = [
            rejection.branch
            for name, rejection in self._rejected.items()
            if name != one.agent.id
            and self.wave.standings[name].phase != "merged"
            and self.project.git.is_ancestor(rejection.tip, str(one.tip))
        ]
        return f"it builds on {listed(under)}, which did not land" if under else None

    def _take(self, landing: Landing, said: dict[str, int]) -> dict[str, str]:
        """Report a landing and send its rejections back. Return why each held branch was held."""
        self.gate_runs += landing.gate_runs
        for warning in landing.warnings:
            self.progress(f"warning: {warning}")
        for flake in landing.flaky:
            self._report_flaky(str(landing.target), flake)
        self.wave.corrections.catch_up()
        self._held_by_target |= {skip.branch for skip in landing.skipped if skip.reason == "target"}
        held = {skip.branch: skip.detail for skip in landing.skipped if skip.held}
        if landing.target_failure:
            held = dict.fromkeys(held, f"{landing.target} already fails the gates: {landing.target_failure.text}")
        for rejection in landing.rejected:
            self._rejected[rejection.agent_id] = rejection
            if complaint := self._send_back(rejection, said[rejection.agent_id]):
                held[rejection.branch] = complaint
        return held

    def _report_flaky(self, target: str, failure: Failure) -> None:
        """Put a failure that did not repeat into the wave's report. It needs nobody now, so it is no review item."""
        text = f"it passed when run again (log: {failure.log}), but {rejections.failure_text(failure)}"
        flake = Escalation(target, "flaky", one_line(text, 400), time.time(), resolved=True)
        escalations.table(self.project).put(failure.log, flake)
        self.progress(flake.question)

    def _send_back(self, rejection: Rejection, said: int) -> str | None:
        corrections = self.wave.corrections
        agent = self.project.agents.get(rejection.agent_id)
        if not agent or (corrections.of(agent.id).done_seq != said and agent.work.done_tip != rejection.tip):
            return None  # it has finished a newer commit meanwhile
        spent = corrections.of(agent.id).cycles >= self.wave.limits.max_cycles
        if spent and not corrections.is_free(agent.id, rejection.tag):
            self.give_up(agent, rejection.tip, rejection.detail)
            return None
        return rejections.hand_back(self.project, rejection)

    def give_up(self, agent: Agent, tip: str | None, why: str) -> None:
        correction = self.wave.corrections.of(agent.id)
        detail = f"still failing after {correction.cycles} corrections: {why}"
        abandon = self.wave.limits.on_exhausted == "abandon"
        self.wave.setbacks[agent.id] = Setback(
            "abandoned" if abandon else "exhausted", detail, tip, correction.done_seq
        )
        facts = {"agent_id": agent.id, "cycles": correction.cycles, "last_error": one_line(why)}
        escalations.learn(self.project, agent, "correction_exhausted", f"{agent.branch} did not converge", facts)
