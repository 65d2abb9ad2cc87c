"""Runs the queue of finished agents as `land` would, without moving the target, and tells those that fail."""

from collections.abc import Sequence
from typing import NamedTuple

from paw.branches import history, proposals
from paw.branches.fresh_clone import FreshClone
from paw.gates import gates
from paw.hosts import host
from paw.land import rejections, unfinished
from paw.land.ahead import stacking
from paw.land.ahead.situation import Member
from paw.land.batch import Batch
from paw.land.rejections import Rejection
from paw.land.screening import Rules
from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project


class Result(NamedTuple):
    """What the queue last made of an agent's commit."""

    tip: str
    place: int
    detail: str = ""  # why it would not land
    log: str | None = None


def results(project: Project) -> Table[Result]:
    return project.table(tables.AHEAD_RESULTS, Result)


def test(clone: FreshClone, runner: gates.Runner, members: Sequence[Member]) -> None:
    """Judge these finished members."""
    project = clone.project
    if project.require_session().unattended:  # the wave lands each as it finishes, and counts what it sends back
        return
    rules = Rules(ahead=True)
    queued = _on_their_trunks([member for member in members if not member.is_unpicked])
    for screen, works in stacking.by_base(clone, runner, queued, rules):
        ready, _ = unfinished.set_apart(project, works)
        batch = Batch(screen, ready)
        batch.sort()
        _keep(project, batch)
        _tell(project, batch)

    attempts = [member for member in members if member.is_unpicked]
    for screen, works in stacking.by_base(clone, runner, attempts, rules):
        for work in works:
            batch = Batch(screen, [work])
            batch.sort()
            _keep(project, batch)


def _on_their_trunks(members: Sequence[Member]) -> list[Member]:
    """Send each member of a stack to where its lowest goes, as `land` would."""
    heads = {member.target: member.head for member in members}
    agents = [member.agent for member in members]
    moved = []
    for member in members:
        trunk = history.trunk(member.agent, agents)
        moved.append(member._replace(target=trunk, head=heads[trunk]))
    return moved


def _keep(project: Project, batch: Batch) -> None:
    """Store each branch's place and fate, and the flaky failures, which the next landing shows."""
    troubles: dict[str, tuple[str, str | None]] = {}  # by branch
    target_log = batch.target_failure.log if batch.target_failure else None
    for skipped in batch.skipped:
        troubles[skipped.branch] = (skipped.detail, target_log)
    for rejection in batch.rejected:
        troubles[rejection.branch] = (rejection.detail, rejection.log)
    with project.db.transaction():
        for place, work in enumerate(batch.works):
            if project.agents.get(work.agent.id):
                results(project).put(work.agent.id, Result(work.tip, place, *troubles.get(work.branch, ("", None))))
        batch.screen.runner.memory.failures.keep_flaky(batch.flaky)


def _tell(project: Project, batch: Batch) -> None:
    """Hand back what is rejected, and take back what no longer is."""
    for step in batch.passed:
        if rejections.was_told_early(project, step.work.agent.id):
            rejections.withdraw(project, step.work.agent.id)
    news = [rejection for rejection in batch.rejected if _is_news(project, rejection)]
    for rejection in news:
        rejections.hand_back_early(project, rejection)
    if news:
        host.of(project).deliver()


def _is_news(project: Project, rejection: Rejection) -> bool:
    agent = project.agents.get(rejection.agent_id)
    if not agent or project.git.tip(agent.branch) != rejection.tip:
        return False
    if rejection.reason == "conflict" and rejection.beside:  # the radar has said so, and the other has yet to land
        return False
    proposal = proposals.table(project).get(agent.id)
    if proposal and proposal.automatic:  # it hears when its request is brought up to date
        return False
    return list(agent.work.rejected) != [rejection.tip, rejection.tag]
