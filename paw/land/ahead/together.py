"""Finds branches that each pass alone and fail together, which no merge shows, and warns their agents."""

import logging
from collections.abc import Sequence

from paw.branches.fresh_clone import FreshClone
from paw.errors import PawError
from paw.gates import gates
from paw.gates.gates import Failure
from paw.gates.memory import Check
from paw.land import blame, trials
from paw.land.ahead import stacking
from paw.land.ahead.situation import Member
from paw.land.ahead.stacking import Stacker
from paw.land.merge import Step, Work
from paw.land.screening import Rules
from paw.land.trials import Trials
from paw.mail import board, deliveries, post, protocol
from paw.mail.board import Break
from paw.radar import conflicts
from paw.state.model import SUPERVISOR
from paw.state.project import Project
from paw.system.text import listed


def test(clone: FreshClone, runner: gates.Runner, members: Sequence[Member]) -> None:
    """Bring the record of what breaks together up to date."""
    project = clone.project
    members = [member for member in members if not member.is_unpicked]
    standing = []
    for screen, works in stacking.by_base(clone, runner, members, Rules(no_verify=True, ahead=True)):
        if len(works) > 1:
            standing += _Search(Stacker(screen)).run(_newest_last(project, works))
    clear(project, but=standing)


def clear(project: Project, but: Sequence[str] = ()) -> None:
    """Forget what no longer breaks together, with any warning that has not been heard yet."""
    table = board.breaks(project)
    with project.db.transaction():
        for key, found in table.items().items():
            if key in but:
                continue
            table.delete(key)
            for agent_id in found.agents:
                deliveries.withdraw(project, agent_id, key)


def _newest_last(project: Project, works: Sequence[Work]) -> list[Work]:
    """Put the finished first, as the queue has them, so that what comes before a new commit has been tested."""
    finished = [work for work in works if work.agent.work.done_tip == work.tip]
    at_work = [work for work in works if work not in finished]

    def committed_at(work: Work) -> int:
        return int(project.git("rev-list", "-1", "--no-commit-header", "--format=%ct", work.tip, "--"))

    return finished + sorted(at_work, key=committed_at)


class _Search:
    """The search on one base."""

    def __init__(self, stacker: Stacker) -> None:
        self._stacker = stacker
        self._screen = stacker.screen
        self._runner = stacker.screen.runner
        self._project = self._runner.project

    def run(self, works: Sequence[Work]) -> list[str]:
        """Report each set that breaks together, and return their keys."""
        keys: list[str] = []
        pool = [work for work in works if not self._is_known_to_fail([work])]
        while True:
            steps = self._stacker.stack(pool)
            failure = self._test_all(steps) if len(steps) > 1 else None
            if not failure:
                return keys
            party, failure = self._smallest_failing(steps, failure)
            alone = self._runner.answer([self._question([work]) for work in party])
            at_fault = [work for place, work in enumerate(party) if alone[place]]
            if not at_fault:
                keys += self._report(party, failure)
            pool = [work for work in pool if work not in (at_fault or party[:1])]
            if at_fault and len(pool) > 1 and self._test([]):  # then every branch would fail, one after another
                return keys

    def _test_all(self, steps: Sequence[Step]) -> Failure | None:
        """Test the steps together, and with the other slots the newest ones alone."""
        checks = [trials.question(self._screen, steps)]
        newest = [step.work for step in reversed(steps)]
        checks += [self._question([work]) for work in newest[: self._runner.width - 1]]
        return self._runner.answer(checks, lambda answers: 0 in answers and not answers[0])[0]

    def _smallest_failing(self, steps: Sequence[Step], failure: Failure) -> tuple[list[Work], Failure]:
        """Return branches that fail together and of which none can be spared, the latest first."""
        party: list[Work] = []
        suspect = steps[-1]
        while True:
            search = Trials(self._screen, steps, failed_before=[suspect.work.agent.id])
            found = blame.recalled(search, blame.Range(len(party), len(steps), failure))
            if found.failing == 2 and not party:  # each has to be tested alone in any case
                return [steps[1].work, steps[0].work], found.failure
            found = blame.narrow(search, found, search.width)
            before = steps[len(party) : found.passing]
            party.append(steps[found.passing].work)
            own_failure = self._test(party)
            if own_failure or not before:
                return party, own_failure or found.failure

            failure = found.failure
            steps = self._stacker.stack([*party, *self._named_first(before, failure)])
            if len(steps) <= len(party):  # in this order they do not merge
                return party, failure
            suspect = steps[len(party)]

    def _named_first(self, steps: Sequence[Step], failure: Failure) -> list[Work]:
        mentioned = trials.paths_in(failure.output)
        ordered = sorted(steps, key=lambda step: mentioned.isdisjoint(trials.changed_paths(self._screen, step)))
        return [step.work for step in ordered]

    def _report(self, party: Sequence[Work], failure: Failure) -> list[str]:
        """Show the set at once, and warn its agents once the failure has repeated. Return its key if it stands."""
        if len(party) < 2:
            return []
        party = sorted(party, key=lambda work: work.branch)
        agents = [work.agent.id for work in party]
        key = f"together {' '.join(agents)}"
        table = board.breaks(self._project)
        old = table.get(key)
        found = Break([work.branch for work in party], agents, failure.gate.name, failure.output, failure.log)
        if old and old.told:
            table.put(key, found._replace(told=True))
            return [key]

        table.put(key, found)
        for _ in range(2):  # in a row, which a gate that fails on every other run cannot fail
            repeated = self._runner.answer([self._question(party)._replace(fresh=True)])[0]
            if not repeated:
                table.delete(key)
                return []
        assert repeated
        _warn(self._project, key, found, repeated)
        return [key]

    def _is_known_to_fail(self, works: Sequence[Work]) -> bool:
        known = self._runner.memory.recall(self._question(works))
        return bool(known and known.failure)

    def _test(self, works: Sequence[Work]) -> Failure | None:
        return self._runner.answer([self._question(works)])[0]

    def _question(self, works: Sequence[Work]) -> Check:
        return trials.question(self._screen, self._stacker.stack(works))


def _warn(project: Project, key: str, found: Break, failure: Failure) -> None:
    for agent_id in found.agents:
        peers = [other for other in found.agents if other != agent_id]
        text = (
            f"{conflicts.PREFIX}breaks together with {listed(peers)}: your commits and theirs merge cleanly and each "
            f"pass alone, but together {failure.text}\n"
            "Agree on it with them if you can; otherwise whoever lands second mends it."
        )
        message = protocol.message("feedback", agent_id, sender=SUPERVISOR, errors=[text])
        try:
            with project.db.transaction():
                post.publish(project, message, wakes=False, tag=key, facts={"tag": conflicts.TAG})
                board.breaks(project).update(key, told=True)
        except PawError as error:  # one agent's full queue must not silence the rest
            logging.warning("a conflict warning was not sent: %s", error)
