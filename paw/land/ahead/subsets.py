"""Tests what the person may ask for instead of the whole queue, so that `land AGENT` need not wait either.

Each agent is tested alone. For one that is still at work, that is half of knowing that two break only together.
"""

import itertools
from collections.abc import Sequence

from paw.branches.fresh_clone import FreshClone
from paw.gates import gates
from paw.land import trials
from paw.land.ahead import stacking
from paw.land.ahead.situation import Member
from paw.land.merge import Work
from paw.land.screening import Rules
from paw.review import verdicts as reviews
from paw.state.project import Project

MAX_FOR_EVERY_SUBSET = 3  # of finished agents; each further one would double the runs


def test(clone: FreshClone, runner: gates.Runner, members: Sequence[Member]) -> None:
    project = clone.project
    members = [member for member in members if not member.is_unpicked and _is_worth_testing(project, member)]
    for screen, works in stacking.by_base(clone, runner, members, Rules(no_verify=True, ahead=True)):
        stacker = stacking.Stacker(screen)
        sets = _sets(project, works)
        for start in range(0, len(sets), runner.width):  # merged only when due, since this is often cut short
            stacks = [stacker.stack(one) for one in sets[start : start + runner.width]]
            runner.answer([trials.question(screen, steps) for steps in stacks if steps])


def _is_worth_testing(project: Project, member: Member) -> bool:
    if member.is_finished:
        return not project.require_session().unattended
    others = [agent for agent in project.agents.all() if agent.id != member.agent.id and not agent.work.landed]
    return any(agent.base == member.agent.base for agent in others)


def _sets(project: Project, works: Sequence[Work]) -> list[Sequence[Work]]:
    """List the sets to test, the likeliest to be needed first."""
    finished = [work for work in works if work.agent.work.done_tip == work.tip]
    sound = [work for work in finished if work.tip not in work.agent.work.rejected]
    sets: list[Sequence[Work]] = []
    if project.config.land.require_review:
        sets.append([work for work in sound if reviews.is_approved(project, work.agent, work.tip)])
    sets += [[work] for work in works if work not in finished]
    sets += [[work] for work in finished]
    if len(sound) <= MAX_FOR_EVERY_SUBSET:
        sets += itertools.combinations(sound, 2)
    return sets
