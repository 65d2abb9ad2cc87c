"""The merge queue: merge the branches in memory, test them together, and move the target once, to what passed."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from paw.branches import fresh_clone, remotes
from paw.branches.fresh_clone import FreshClone
from paw.branches.remotes import Branches
from paw.errors import PawError
from paw.gates import gate_worktree, gates
from paw.land import candidates, elsewhere, follow_up, landings, merge, unfinished
from paw.land.batch import Batch
from paw.land.candidates import Skipped
from paw.land.hosted_target import target_named
from paw.land.merge import Step, Work
from paw.land.rejections import Rejection
from paw.land.remote_target import RemoteTarget
from paw.land.screening import Rules, Screen
from paw.land.sensitive import Edit
from paw.land.target import Moved, Target
from paw.progress import Progress, quietly
from paw.session import queue
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.text import listed

ATTEMPTS = 5  # at a target that keeps moving


class Options(NamedTuple):
    into: str | None = None
    squash: bool = False
    remove: bool = False
    no_gates: bool = False  # the policy gates and the commit hooks still apply
    dry_run: bool = False
    no_verify: bool = False  # leave skipped commit hooks skipped
    push: bool = False  # land on the remote branch
    only_done: bool = False  # take even a named agent only if it has declared its present tip done
    tips: Mapping[str, str] = {}  # by agent id, the commit to land in place of the branch's present one
    unattended: bool = False  # no person is watching, so a sensitive edit waits for one
    hand_back: bool = True  # otherwise telling the agents is left to the caller
    meanwhile: Callable[[], None] | None = None  # called while gates run; it may raise to cancel


class Landing(NamedTuple):
    target: str | None
    head: str | None
    landed: Sequence[str] = ()
    rejected: Sequence[Rejection] = ()
    skipped: Sequence[Skipped] = ()
    gate_runs: int = 0
    target_failure: gates.Failure | None = None  # the target fails the gates by itself
    flaky: Sequence[gates.Failure] = ()  # failures that did not repeat
    sensitive: Sequence[Edit] = ()  # what the landed branches do to gates, guards and tests
    dry_run: bool = False
    removed: Sequence[str] = ()
    refreshed: Sequence[str] = ()
    started: Sequence[str] = ()
    pushed: bool = False  # the target is a remote branch
    warnings: Sequence[str] = ()

    @property
    def failed(self) -> bool:
        return bool(self.rejected) or any(skip.held for skip in self.skipped)

    @property
    def unfinished(self) -> list[str]:
        """The skipped branches that have commits, and would be taken if they were named."""
        return [skip.branch for skip in self.skipped if skip.reason == "unfinished"]


def land(project: Project, agents: Sequence[Agent] | None, options: Options, progress: Progress = quietly) -> Landing:
    """Land these agents, or with None all that are done. Raise `gates.Ungated` if work would land untested unasked."""
    project.require_session()
    project.git.require(merge.OLDEST_GIT, "land")
    commands = []
    if not options.no_gates and not options.dry_run:
        commands = gates.configured(project)
    runner = gates.Runner(project, commands, progress, options.meanwhile, role="land")
    if options.push:
        _fetch(project, options, progress)
    if options.dry_run:
        merged = elsewhere.find(project, agents)
        return _attempt(project, agents, options, runner, merged)

    with gate_worktree.turn(project, "land", progress), runner.going_first():
        for _ in range(ATTEMPTS):
            landings.settle(project)
            elsewhere.notice(project, agents)
            try:
                landing = _attempt(project, agents, options, runner)
            except Moved as moved:
                progress(f"{moved}; merging again.")
            else:
                return _follow_up(project, landing, options, progress)
    raise PawError(f"the target moved {ATTEMPTS} times while the gates ran, so nothing landed; try again")


def _fetch(project: Project, options: Options, progress: Progress) -> None:
    bases = [options.into] if options.into else [agent.base for agent in project.agents.all()]
    for failure in remotes.fetch(project, remotes.of_bases(Branches(project), bases)):
        if not options.dry_run:
            raise PawError(f"nothing landed: {failure.cause}")
        progress(failure.text)


def _attempt(
    project: Project,
    agents: Sequence[Agent] | None,
    options: Options,
    runner: gates.Runner,
    merged: Sequence[elsewhere.Arrival] = (),
) -> Landing:
    """Land on the target as it stands now. Raise `Moved` if someone else moves it first.

    `merged` is the work that a dry run has found merged, and has not recorded.
    """
    tips, skipped, warnings = candidates.choose(project, agents, options.only_done, options.tips)
    new_bases = {arrival.agent.branch: arrival.base for arrival in merged}
    tips = [(agent._replace(base=new_bases.get(agent.base, agent.base)), tip) for agent, tip in tips]
    tips, carried = candidates.set_apart_carried(project, tips)
    skipped += carried
    if not options.into or agents is None or options.only_done:
        tips, stranded = candidates.set_apart_stranded(project, tips)
        skipped += stranded
    name = candidates.target_of(project, tips, options.into, options.push, are_named=agents is not None)
    if not name:
        return Landing(None, None, skipped=skipped, dry_run=options.dry_run, warnings=warnings)
    if not options.into:
        tips, others = candidates.set_apart_other_bases(project, tips, name, options.push)
        skipped += others
    target: Target | RemoteTarget
    if options.push:
        target = RemoteTarget(project, name)
        start = target.head
        tips, held = target.admit(tips)
        skipped += held
    else:
        target = target_named(project, name)
        start = target.start_for([agent for agent, _ in tips])

    works, empty = _read_works(project, tips, start)
    for work in empty:
        skipped.append(candidates.nothing_to_land(work.agent, name))
    if agents is None or options.only_done:
        works, holding = unfinished.set_apart(project, works)
        skipped += holding
    if works and not options.dry_run:
        _check_ready(project, options, runner)

    head = target.head
    rules = Rules(
        options.dry_run, options.no_verify, options.unattended, options.no_gates, project.config.land.require_review
    )
    exempt = landings.spec_files(project, [work.agent for work in works])
    with fresh_clone.opened(project) as clone:
        screen = Screen(clone, runner, name, start, rules)
        batch = Batch(screen, works, obstacle=partial(_local_files_in_the_way, clone, target, exempt))
        batch.sort()
        if runner.gates:
            batch.flaky += runner.memory.failures.use_up()
        if batch.passed and not options.dry_run:
            head = landings.carry_out(clone, target, batch.passed, options.squash, bool(runner.gates))
            warnings += target.notes
    if not options.dry_run:
        _release_those_waiting(project, empty, name, named=bool(agents))

    landed = [step.work.branch for step in batch.passed]
    sensitive = []
    for branch in landed:
        sensitive += screen.edits[branch]
        for note in screen.notes[branch]:
            warnings.append(f"{branch}: {note}")
    return Landing(
        target=name,
        head=head,
        landed=landed,
        rejected=batch.rejected,
        skipped=skipped + batch.skipped,
        gate_runs=runner.runs,
        target_failure=batch.target_failure,
        flaky=batch.flaky,
        sensitive=sensitive,
        dry_run=options.dry_run,
        pushed=options.push,
        warnings=warnings,
    )


def _read_works(project: Project, tips: Sequence[tuple[Agent, str]], head: str) -> tuple[list[Work], list[Work]]:
    """Return the works that have commits which `head` lacks, and those that have none."""
    works = merge.works_of(project, tips, head)
    return [work for work in works if work.commits], [work for work in works if not work.commits]


def _check_ready(project: Project, options: Options, runner: gates.Runner) -> None:
    """Raise if work would land untested unasked, or could not be committed."""
    if not runner.gates and not options.no_gates:
        raise gates.Ungated(", or land untested with --no-gates")
    merge.check_identity(project)


def _local_files_in_the_way(
    clone: FreshClone, target: Target | RemoteTarget, exempt: Sequence[str], step: Step
) -> str | None:
    names = target.in_the_way(clone.changes(step.onto, step.tree), exempt)
    if not names:
        return None
    return f"it would overwrite your local {listed(names)} in {target.checkout}; commit, stash or move that"


def _release_those_waiting(project: Project, empty: Sequence[Work], target: str, named: bool) -> None:
    """Count as landed the agents that finished with nothing to commit, or that were merged by hand."""
    sides = Branches(project).both_sides(target) if empty else []
    finished = []
    for agent, tip, _ in empty:
        merged_by_hand = named and tip != agent.start
        if agent.base in sides and (tip == agent.work.done_tip or merged_by_hand):
            finished.append(agent)
    queue.mark_landed(project, finished)


def _follow_up(project: Project, landing: Landing, options: Options, progress: Progress) -> Landing:
    warnings = list(landing.warnings)
    if landing.rejected and options.hand_back:
        follow_up.hand_back(project, landing.rejected, warnings)
    refreshed = []
    if landing.target and landing.landed and project.config.supervisor.branch_refresh:
        refreshed = follow_up.refresh(project, landing.target, landing.rejected, progress, warnings)
    started = follow_up.release(project, progress, warnings)
    removed = follow_up.remove(project, landing.landed, warnings) if options.remove else []
    return landing._replace(removed=removed, refreshed=refreshed, started=started, warnings=warnings)
