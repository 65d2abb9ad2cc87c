"""Picks the best passing attempt of each group, once none of its attempts is still at work."""

import time
from collections.abc import Callable, Sequence

from paw.automation.unattended.wave import NotPassing, Standing, Wave
from paw.errors import PawError
from paw.land import picking, ranking
from paw.land.ranking import Attempt
from paw.progress import Progress
from paw.session.removed import kept_notes
from paw.state import groups
from paw.system.text import counted, listed


class Picker:
    """`meanwhile` is called several times a second as a gate runs.

    An attempt that has been idle for `idle_seconds` counts as stalled. One that is stalled holds up its group for
    `grace_seconds`, in which a person may help it.
    """

    def __init__(
        self, wave: Wave, progress: Progress, meanwhile: Callable[[], None], idle_seconds: float, grace_seconds: float
    ) -> None:
        self._wave = wave
        self._project = wave.project
        self._progress = progress
        self._meanwhile = meanwhile
        self._idle_seconds = idle_seconds
        self._grace_seconds = grace_seconds
        self._began = time.time()
        self._stalled_at: dict[str, float] = {}  # by group: since when only stalled attempts have held it up

    def step(self, patient: bool = True) -> bool:
        """Decide one group that is due, and say whether there was one. Without `patient`, wait for no attempt."""
        for name in dict.fromkeys(str(one.agent.group) for one in self._wave.within(["finished"])):
            present = {agent.id for agent in groups.attempts(self._project, name)}
            attempts = [one for one in self._wave.standings.values() if one.agent.id in present]
            if any(one.phase == "unreachable" for one in attempts):  # it may have finished, and be the best
                continue
            if patient and self._must_wait(name, attempts):
                continue
            self._stalled_at.pop(name, None)
            self._decide(name, [one for one in attempts if one.phase in ("finished", "failed")])
            return True
        return False

    def _must_wait(self, name: str, attempts: Sequence[Standing]) -> bool:
        unfinished = [one for one in attempts if one.phase not in ("finished", "failed", "exited")]
        if not unfinished:
            return False
        if any(self._may_finish(one) for one in unfinished):
            self._stalled_at.pop(name, None)
            return True
        stalled_at = self._stalled_at.setdefault(name, time.time())
        return time.time() - stalled_at < self._grace_seconds

    def _may_finish(self, one: Standing) -> bool:
        """Say whether an agent goes on by itself, or waits for a place that another will soon give up."""
        if one.phase == "queued":
            return any(other.phase != "queued" and self._may_finish(other) for other in self._wave.standings.values())
        if one.phase in ("starting", "working", "ready", "unreachable"):
            return True
        if one.phase not in ("idle", "correcting"):
            return False
        activity = one.agent.activity
        idle_for = time.time() - max(activity.since, self._began)
        # Of a CLI that cannot be read, nothing says that it has stopped working.
        return activity.state != "idle" or idle_for < self._idle_seconds

    def _decide(self, name: str, finished: Sequence[Standing]) -> None:
        """Pick the best of the finished attempts, or record for each why it will not do."""
        self._progress(f"{name}: comparing {counted(len(finished), 'finished attempt')}")
        try:
            ranked = ranking.rank(self._project, name, self._progress, self._meanwhile).attempts
            best = _best(ranked)
            if best:
                self._pick(name, best)
                return
            reasons = {attempt.branch: _why_not(attempt) for attempt in ranked}
        except (PawError, OSError) as error:
            self._progress(f"warning: {error}")
            reasons = {one.agent.branch: str(error) for one in finished}
        for one in finished:
            detail = f"no attempt at {name} could be picked, and of this one: {reasons.get(one.agent.branch, '')}"
            self._wave.not_passing[one.agent.id] = NotPassing(one.tip, one.head, detail)

    def _pick(self, name: str, best: Attempt) -> None:
        """Pick an attempt, unless the person has chosen or it has gone on working while the gates ran."""
        project = self._project
        if groups.chosen(project, name) or project.git.tip(best.branch) != best.tip:
            return
        report = picking.pick(project, project.agent(best.branch), self._progress).report
        removed = listed([one.agent.branch for one in report.removed]) or "no rival"
        self._progress(f"{name}: picked {best.branch}, and removed {removed}; `git paw undo` brings one back")
        for warning in [*report.warnings, *kept_notes(report)]:
            self._progress(f"warning: {warning}")


def _best(ranked: Sequence[Attempt]) -> Attempt | None:
    """Return the first that is done and passes. One that edits gates or tests must not win by that."""
    passing = [attempt for attempt in ranked if attempt.done and attempt.gates == "passed"]
    plain = [attempt for attempt in passing if not attempt.sensitive]
    return next(iter(plain or passing), None)


def _why_not(attempt: Attempt) -> str:
    return attempt.detail or "no gate is configured to judge it; choose with `git paw compare` and `git paw pick`"
