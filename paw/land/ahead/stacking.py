"""Merges members for a test that decides nothing, and that no agent hears of."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from paw.branches.fresh_clone import FreshClone
from paw.errors import PawError
from paw.gates import gates
from paw.land import merge
from paw.land.ahead.situation import Member
from paw.land.merge import Step, Work
from paw.land.screening import Rules, Screen


def by_base(
    clone: FreshClone, runner: gates.Runner, members: Sequence[Member], rules: Rules
) -> Iterator[tuple[Screen, list[Work]]]:
    """Yield, for each base, a screen for it and the works that have commits which it lacks."""
    for base, head in dict.fromkeys((member.target, member.head) for member in members):
        tips = [(member.agent, member.tip) for member in members if member.target == base]
        works = merge.works_of(clone.project, tips, head)
        yield Screen(clone, runner, base, head, rules), [work for work in works if work.commits]


class Stacker:
    """Makes each merge once."""

    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self._made: dict[tuple[str, ...], Step | None] = {}  # by the branches merged, in order

    def stack(self, works: Sequence[Work]) -> list[Step]:
        """Merge the works in turn. One that conflicts, or that could not go on to the gates, is left out."""
        steps: list[Step] = []
        for work in works:
            key = (*(step.work.branch for step in steps), work.branch)
            if key not in self._made:
                self._made[key] = self._merged(steps, work)
            step = self._made[key]
            if step:
                steps.append(step)
        return steps

    def _merged(self, steps: Sequence[Step], work: Work) -> Step | None:
        with suppress(PawError):
            result = self.screen.screened(steps, work, [])
            if isinstance(result, Step):
                return result
        return None
