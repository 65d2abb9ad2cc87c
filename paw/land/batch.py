"""Sorts branches into those that pass together, those that are at fault, and those that must wait.

`land` gives it all its branches at once, and `verify` one at a time. It changes no branch and tells no agent.
"""

from collections.abc import Callable, Sequence
from functools import partial

from paw.errors import PawError
from paw.gates import gates
from paw.land import blame, candidates, merge, rejections
from paw.land.candidates import Skipped
from paw.land.fresh_clone import Conflict
from paw.land.merge import Step, Work
from paw.land.rejections import Rejection
from paw.land.screening import Screen
from paw.system.text import listed

MAX_FLAKES = 10  # after which a pass means too little to go on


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
        self._screen = screen
        self._obstacle = obstacle
        self._needs = candidates.needs(screen.clone.project, works)
        self._works = candidates.ordered(screen.clone.project, works, self._needs)

    def sort(self) -> None:
        """Test the branches together, taking out one that is at fault after another, until the rest pass."""
        target = self._screen.target
        steps, left_out = self._stack()
        while len(self.passed) < len(steps):
            if len(self.flaky) >= MAX_FLAKES:
                self._hold_the_rest(f"the gates failed by chance {len(self.flaky)} times, so it could not be judged")
                return
            finding = blame.search(partial(self._test, steps), len(self.passed), len(steps), self.flaky)
            self.passed = steps[: finding.passing]
            if finding.blame.shared:
                self.target_failure = finding.blame.shared
                self._set_aside([one for one in left_out if isinstance(one, Rejection) and not one.beside])
                self._hold_the_rest(f"{target} already fails the gates")
                return
            if finding.blame.own:
                culprit = steps[finding.passing].work
                beside = [step.work.branch for step in self.passed]
                self.rejected.append(rejections.for_failure(culprit, target, finding.blame.own, beside))
                steps, left_out = self._stack()
        # Only now are these final: what a branch conflicted with might have been rejected.
        self._set_aside(left_out)

    def _undecided(self) -> list[Work]:
        decided = {one.branch for one in self.rejected} | {step.work.branch for step in self.passed}
        return [work for work in self._works if work.branch not in decided]

    def _hold_the_rest(self, detail: str) -> None:
        self.skipped += [Skipped(work.branch, detail, held=True, reason="target") for work in self._undecided()]

    def _set_aside(self, left_out: Sequence[Rejection | Skipped]) -> None:
        self.rejected += [one for one in left_out if isinstance(one, Rejection)]
        self.skipped += [one for one in left_out if isinstance(one, Skipped)]

    def _stack(self) -> tuple[list[Step], list[Rejection | Skipped]]:
        """Merge each undecided branch in turn, on top of those that have passed."""
        steps = list(self.passed)
        left_out: list[Rejection | Skipped] = []
        missing = {rejection.branch for rejection in self.rejected}
        for work in self._undecided():
            try:
                result = self._add(work, steps, missing)
            except PawError as error:
                result = Skipped(work.branch, str(error), held=True, reason="error")
            if isinstance(result, Step):
                steps.append(result)
            else:
                left_out.append(result)
                missing.add(work.branch)
        return steps, left_out

    def _add(self, work: Work, steps: Sequence[Step], missing: set[str]) -> Step | Rejection | Skipped:
        screen = self._screen
        needed = [other.branch for other in self._needs[work.agent.id] if other.branch in missing]
        if needed:
            detail = f"it builds on {listed(needed)}, which did not land"
            return Skipped(work.branch, detail, held=True, reason="dependency")

        step = merge.step(screen.clone, screen.head, steps, work)
        if isinstance(step, Conflict):
            fits_alone = bool(steps) and isinstance(merge.step(screen.clone, screen.head, [], work), Step)
            beside = [one.work.branch for one in steps] if fits_alone else []
            return rejections.for_conflict(work, screen.target, step, beside)

        objection = screen.objection(step, self.flaky)
        if objection:
            return objection
        obstacle = self._obstacle and self._obstacle(step)
        if obstacle:
            return Skipped(work.branch, obstacle, held=True, reason="local")
        return step

    def _test(self, steps: Sequence[Step], count: int, *, fresh: bool) -> gates.Failure | None:
        screen = self._screen
        if not count:
            label = f"{screen.target} alone"
            return self._known_failure or screen.runner.check(label, screen.head, screen.head, fresh=fresh)
        agents = [step.work.agent for step in steps[:count]]
        label = f"{screen.target} + {listed([agent.branch for agent in agents], 4)}"
        specs = [agent.spec_id for agent in agents if agent.spec_id]
        return screen.runner.check(label, steps[count - 1].commit, screen.head, specs, fresh=fresh)
