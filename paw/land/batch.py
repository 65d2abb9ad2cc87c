"""Sorts branches into those that pass together, those that are at fault, and those that must wait.

`land` gives it all its branches at once, and `verify` one at a time. It changes no branch and tells no agent.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from paw.branches.fresh_clone import Conflict
from paw.errors import PawError
from paw.gates import gates, stamps
from paw.land import blame, candidates, merge, rejections
from paw.land.blame import Trial
from paw.land.candidates import Skipped
from paw.land.merge import Step, Work
from paw.land.rejections import Rejection
from paw.land.screening import Screen
from paw.land.trials import Trials
from paw.status import gate_results
from paw.system.text import listed

MAX_FLAKES = 10  # after which a pass means too little to go on


class _Stack(NamedTuple):
    """Branches that were merged one on top of another, and those that could not be."""

    steps: list[Step]
    rejected: list[Rejection]
    skipped: list[Skipped]


class Batch:
    def __init__(
        self,
        screen: Screen,
        works: Sequence[Work],
        obstacle: Callable[[Step], str | None] | None = None,
        target_failure: gates.Failure | None = None,
    ) -> None:
        """`obstacle` says what else keeps a step from landing. Pass `target_failure` if it is confirmed already."""
        self.passed: list[Step] = []
        self.rejected: list[Rejection] = []
        self.skipped: list[Skipped] = []
        self.flaky: list[gates.Failure] = []
        self.target_failure: gates.Failure | None = None
        self._known_failure = target_failure
        self.screen = screen
        self._obstacle = obstacle
        self._tried_alone: set[str] = set()
        self._screened: dict[tuple[str, ...], Step | Conflict | Rejection | Skipped] = {}  # by the branches, in order
        self._failed_before: set[str] = set()  # agents' ids
        project = screen.clone.project
        self._needs = candidates.needs(project, works)
        self.works = candidates.ordered(project, works, self._needs)
        self._digest = stamps.digest(screen.head, [work.tip for work in self.works])
        self._was_sorted_ahead = screen.runner.role == "land" and screen.runner.memory.failures.knows_batch(
            self._digest
        )

    def sort(self) -> None:
        """Judge the branches, and keep the gates' verdicts for `list` and the dashboard."""
        project = self.screen.clone.project
        if not self.screen.runner.gates:
            self._sort()
            return
        tips = {work.agent.id: work.tip for work in self.works}
        self._failed_before = gate_results.failed(project, tips)
        with gate_results.running(project, tips):
            self._sort()
            with project.db.transaction():
                for step in self.passed:
                    gate_results.record(project, step.work.agent.id, step.work.tip, "passed")
                for rejection in self.rejected:
                    if rejection.reason == "gate":
                        gate_results.record(project, rejection.agent_id, rejection.tip, "failed")

    def _sort(self) -> None:
        """Test the branches together, taking out one that is at fault after another, until the rest pass."""
        stack = self._stack(self.passed, self._undecided())
        while len(self.passed) < len(stack.steps):
            if len(self.flaky) >= MAX_FLAKES:
                self._hold_the_rest(f"the gates failed by chance {len(self.flaky)} times, so it could not be judged")
                return

            steps = stack.steps
            trials = self._trials(steps)
            flakes = len(self.flaky)
            finding = blame.search(trials, len(self.passed), len(steps), self.flaky)
            if finding.blame.shared or len(self.flaky) > flakes:  # what failed ahead may have had the same cause
                self.screen.runner.memory.failures.forget_unconfirmed()
            self.flaky[flakes:] = [failure for failure in self.flaky[flakes:] if not failure.host]
            self.passed = steps[: finding.passing]
            if finding.blame.own:
                trials.record_blame(finding.passing, finding.blame.own, self._digest)
                self._reject(steps[finding.passing].work, finding.blame.own)
            elif finding.blame.shared:
                self.passed = self._find_fix(steps)
                if not self.passed:
                    self._stop_at_failing_target(finding.blame.shared, stack)
                    return
            else:
                continue
            stack = self._stack(self.passed, self._undecided())

        # Only now are these final: what a branch conflicted with might have been rejected.
        self.rejected += stack.rejected
        self.skipped += stack.skipped

    def _undecided(self) -> list[Work]:
        decided = set(_branches(self.passed))
        decided.update(rejection.branch for rejection in self.rejected)
        return [work for work in self.works if work.branch not in decided]

    def _reject(self, work: Work, failure: gates.Failure) -> None:
        beside = _branches(self.passed)
        self.rejected.append(rejections.for_failure(work, self.screen.target, failure, beside))

    def _stop_at_failing_target(self, failure: gates.Failure, stack: _Stack) -> None:
        """Hold back all but the branches that are at fault whatever the target does."""
        self.target_failure = failure
        for rejection in stack.rejected:
            if not rejection.beside:
                self.rejected.append(rejection)
        self._hold_the_rest(f"{self.screen.target} already fails the gates")

    def _hold_the_rest(self, detail: str) -> None:
        for work in self._undecided():
            self.skipped.append(Skipped(work.branch, detail, held=True, reason="target"))

    def _find_fix(self, steps: Sequence[Step]) -> list[Step]:
        """Return the steps of a branch that mends the failing target, which a bad branch beside it would hide."""
        self._tried_alone.add(steps[0].work.branch)  # the search ended with it
        untried = [work for work in self._undecided() if work.branch not in self._tried_alone]
        if untried:
            self.screen.runner.progress(f"{self.screen.target} fails by itself; looking for a branch that mends it.")
        for work in reversed(untried):  # a fix is most often the latest work
            self._tried_alone.add(work.branch)
            alone = self._stack([], self._with_needs(work)).steps
            if work.branch in _branches(alone) and not self._trials(alone).run([Trial(len(alone))])[0]:
                return alone
        return []

    def _with_needs(self, work: Work) -> list[Work]:
        """Return the work, after all that it cannot land without."""
        wanted = {work.agent.id}
        for other in reversed(self.works):
            if other.agent.id in wanted:
                wanted.update(agent.id for agent in self._needs[other.agent.id])
        return [other for other in self._undecided() if other.agent.id in wanted]

    def _stack(self, below: Sequence[Step], works: Sequence[Work], without: Sequence[str] = ()) -> _Stack:
        """Merge each of the works in turn, on top of the steps `below`. The branches in `without` will not land."""
        stack = _Stack(list(below), [], [])
        missing = set(without)
        missing.update(rejection.branch for rejection in self.rejected)
        for work in works:
            try:
                result = self._add(work, stack.steps, missing)
            except PawError as error:
                result = Skipped(work.branch, str(error), held=True, reason="error")

            if isinstance(result, Step):
                stack.steps.append(result)
                continue
            missing.add(work.branch)
            if isinstance(result, Rejection):
                stack.rejected.append(result)
            else:
                stack.skipped.append(result)
        return stack

    def _add(self, work: Work, steps: Sequence[Step], missing: set[str]) -> Step | Rejection | Skipped:
        """Merge one branch on top of the steps, or return why it cannot go there."""
        screen = self.screen
        needed = [other.branch for other in self._needs[work.agent.id] if other.branch in missing]
        if needed:
            detail = f"it builds on {listed(needed)}, which did not land"
            return Skipped(work.branch, detail, held=True, reason="dependency")

        key = (*_branches(steps), work.branch)
        if key not in self._screened:
            self._screened[key] = screen.screened(steps, work, self.flaky)
        step = self._screened[key]
        if isinstance(step, Conflict):
            return self._for_conflict(work, steps, step)
        if not isinstance(step, Step):
            return step
        obstacle = self._obstacle and self._obstacle(step)
        if obstacle:
            return Skipped(work.branch, obstacle, held=True, reason="local")
        return self._blamed_ahead(steps, step) or step

    def _blamed_ahead(self, steps: Sequence[Step], step: Step) -> Rejection | None:
        """Reject at once what was rejected from this very batch, so that the rest are merged only once."""
        if not self._was_sorted_ahead:
            return None
        failure = self._trials([*steps, step]).recall_blame(len(steps), self._digest)
        if not failure:
            return None
        self.screen.runner.progress(f"Gates with {step.work.branch}: failed ahead; the next `land` tests it again")
        return rejections.for_failure(step.work, self.screen.target, failure, _branches(steps))

    def _for_conflict(self, work: Work, steps: Sequence[Step], conflict: Conflict) -> Rejection:
        """Describe a conflict, naming the earlier branches only if the work merges without them."""
        screen = self.screen
        beside = []
        if steps:
            alone = merge.draft(screen.clone, screen.head, [], work)
            if isinstance(alone, Step):
                beside = _branches(steps)
        return rejections.for_conflict(work, screen.target, conflict, beside)

    def _trials(self, steps: Sequence[Step]) -> Trials:
        others = partial(self._without, steps)
        return Trials(self.screen, steps, others, self._failed_before, self._known_failure)

    def _without(self, steps: Sequence[Step], index: int) -> list[Step]:
        """Merge the batch as it would be if one of these steps were rejected."""
        taken = _branches(steps[: index + 1])
        later = [work for work in self._undecided() if work.branch not in taken]
        return self._stack(steps[:index], later, without=[steps[index].work.branch]).steps


def _branches(steps: Sequence[Step]) -> list[str]:
    return [step.work.branch for step in steps]
