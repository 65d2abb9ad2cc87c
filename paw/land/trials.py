"""Puts the search's questions about a stack of merged branches to the gates."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import cached_property

from paw.gates.gates import Failure
from paw.gates.memory import Check, Known
from paw.gates.scheduler import Answers
from paw.land.blame import Trial
from paw.land.merge import Step
from paw.land.screening import Screen
from paw.system.text import listed

SMALL_BATCH = 6  # with one slot, a wrong guess keeps this within the runs that sixteen branches take
_PATH = re.compile(r"[\w.@+/-]+")


class Trials:
    """See `blame.Gates` for what each method does.

    `others(index)` merges the batch again without one branch. `failed_before` has agents' ids.
    `target_failure` is a failure of the target alone that has been confirmed already.
    """

    def __init__(
        self,
        screen: Screen,
        steps: Sequence[Step],
        others: Callable[[int], Sequence[Step]] = lambda _: (),
        failed_before: Collection[str] = (),
        target_failure: Failure | None = None,
    ) -> None:
        self._screen = screen
        self._runner = screen.runner
        self._steps = steps
        self._others = others
        self._failed_before = failed_before
        self._target_failure = target_failure

    @property
    def width(self) -> int:
        return self._runner.width

    def run(self, trials: Sequence[Trial], until_pass_among: int = 0) -> Answers:
        results: Answers = {}
        checks = {}  # by the trial's place
        for place, trial in enumerate(trials):
            steps = self._others(trial.first) if trial.skipping else self._steps[: trial.first]
            if self._target_failure and not steps:
                results[place] = self._target_failure
                continue
            spare = 0 < until_pass_among <= place
            checks[place] = question(self._screen, steps)._replace(fresh=trial.fresh, spare=spare)
        places = list(checks)

        def is_enough(answers: Answers) -> bool:
            return any(places[index] < until_pass_among and not answers[index] for index in answers)

        for index, failure in self._runner.answer(list(checks.values()), is_enough).items():
            results[places[index]] = failure
        return results

    def recall(self, count: int) -> Known | None:
        return self._runner.memory.recall(self._first(count))

    def recall_blame(self, index: int, batch: str = "") -> Failure | None:
        return self._runner.memory.recall_blame(self._first(index + 1), self._first(index), batch)

    def record_blame(self, index: int, failure: Failure, batch: str) -> None:
        """Keep a confirmed blame for `recall_blame`. `batch` stands for all the branches that were being sorted."""
        self._runner.memory.record_blame(self._first(index + 1), self._first(index), failure, batch)

    def suspects(self, failure: Failure | None) -> list[int]:
        places = range(len(self._steps))
        found = [place for place in places if self._steps[place].work.agent.id in self._failed_before]
        if not failure or (self.width == 1 and len(places) > SMALL_BATCH):
            return found
        mentioned = paths_in(failure.output)
        named = [place for place in places if not mentioned.isdisjoint(self._changed_paths[place])]
        if len(named) > max(self.width // 2, 1):  # as when the output lists every test
            return found
        return found + named

    @cached_property
    def _changed_paths(self) -> list[list[str]]:
        return [changed_paths(self._screen, step) for step in self._steps]

    def _first(self, count: int) -> Check:
        return question(self._screen, self._steps[:count])


def question(screen: Screen, steps: Sequence[Step]) -> Check:
    """Return the check of the target with these steps merged."""
    if not steps:
        return screen.runner.question(f"{screen.target} alone", screen.head)
    branches = [step.work.branch for step in steps]
    label = f"{screen.target} + {listed(branches, 4)}"
    specs = [step.work.agent.spec_id for step in steps if step.work.agent.spec_id]
    return screen.runner.question(label, steps[-1].commit, specs, steps[-1].tree)


def changed_paths(screen: Screen, step: Step) -> list[str]:
    return list({side.path for change in screen.clone.changes(step.onto, step.merged) for side in change})


def paths_in(output: str) -> set[str]:
    """Return the words of a gate's output that could be paths in the repository."""
    return {word.removeprefix("./").rstrip(".") for word in _PATH.findall(output)}
