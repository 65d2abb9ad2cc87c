"""The merge queue: merge the batch in memory, run the gates once, and search for the culprit if they fail.

The target moves once, to a commit whose tree has passed.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from paw.errors import PawError
from paw.integrate import candidates, gates, landings, merge, rejections, scratch
from paw.integrate.candidates import Skipped
from paw.integrate.merge import Conflict, Step, Work
from paw.integrate.rejections import Rejection
from paw.integrate.target import Moved, Target
from paw.mail import deliveries
from paw.progress import Progress, quietly
from paw.session import deliverer, launch, presence, queue, rebase, teardown
from paw.state import caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.text import listed

ATTEMPTS = 5  # at a target that keeps moving


class Options(NamedTuple):
    into: str | None = None
    squash: bool = False
    remove: bool = False
    no_gates: bool = False  # the policy gates still apply
    dry_run: bool = False
    only_done: bool = False  # take an agent only if it has declared its present tip done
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
    dry_run: bool = False
    removed: Sequence[str] = ()
    refreshed: Sequence[str] = ()
    started: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @property
    def failed(self) -> bool:
        return bool(self.rejected) or any(skip.held for skip in self.skipped)


def land(project: Project, agents: Sequence[Agent] | None, options: Options, progress: Progress = quietly) -> Landing:
    """With None, every agent that is ready. Raises `gates.Ungated` if work would land untested unasked."""
    caller.require_owner(project, "land")
    project.require_session()
    project.git.require(merge.OLDEST_GIT, "land")
    commands = [] if options.no_gates or options.dry_run else gates.configured(project)
    runner = gates.Runner(project, commands, progress, options.meanwhile)
    if options.dry_run:
        return _attempt(project, agents, options, runner)
    with scratch.turn(project, "land", progress):
        for _ in range(ATTEMPTS):
            landings.settle(project)
            try:
                landing = _attempt(project, agents, options, runner)
            except Moved as moved:
                progress(f"{moved}; merging again.")
            else:
                return _follow_up(project, landing, options, progress)
    raise PawError(f"the target moved {ATTEMPTS} times while the gates ran, so nothing landed; try again")


def _attempt(project: Project, agents: Sequence[Agent] | None, options: Options, runner: gates.Runner) -> Landing:
    tips, skipped, warnings = candidates.choose(project, agents, options.only_done)
    if not (name := candidates.target_of(project, tips, options.into)):
        return Landing(None, None, skipped=skipped, dry_run=options.dry_run)
    target = Target(project, name)
    every = [merge.work_of(project, agent, tip, target.head) for agent, tip in tips]
    works = [work for work in every if work.commits]
    for agent in (work.agent for work in every if not work.commits):
        skipped.append(
            Skipped(agent.branch, "it has landed already" if agent.landed else f"it has no commit that {name} lacks")
        )
    if works and not options.dry_run:
        if not runner.gates and not options.no_gates:
            raise gates.Ungated(", or land untested with --no-gates")
        merge.check_identity(project)
    batch = _Batch(project, target, runner, works)
    batch.rejected += filter(
        None, (rejections.by_policy(project, work, target.head, warnings, not options.dry_run) for work in works)
    )
    batch.sift()
    head = target.head
    if not options.dry_run:
        if batch.passed:
            head = landings.carry_out(project, target, batch.passed, options.squash, bool(runner.gates))
        # Finished with nothing to commit, or merged by hand: those that wait for it may start.
        empty = (work for work in every if not work.commits and work.agent.base == name)
        queue.mark_landed(
            project, [w.agent for w in empty if w.tip == w.agent.done_tip or (agents and w.tip != w.agent.start)]
        )
    landed = [step.work.agent.branch for step in batch.passed]
    landing = Landing(name, head, landed, batch.rejected, skipped + batch.skipped, runner.runs, batch.red)
    return landing._replace(dry_run=options.dry_run, warnings=warnings)


class _Batch:
    """Sorts branches into those that pass together, those that are rejected, and those that must wait."""

    def __init__(self, project: Project, target: Target, runner: gates.Runner, works: Sequence[Work]) -> None:
        self.project, self.target, self.runner = project, target, runner
        self.needs = candidates.needs(project, works)
        self.waiting = candidates.ordered(project, works, self.needs)
        self.exempt = landings.spec_files(project, [work.agent for work in works])
        self.passed: list[Step] = []
        self.rejected: list[Rejection] = []
        self.skipped: list[Skipped] = []
        self.red: gates.Failure | None = None

    def sift(self) -> None:
        while True:
            steps, left_out = self._stack()
            if not steps or not (failure := self._check(steps)):
                self.passed += steps
                break
            good, bad = 0, len(steps)  # how many of the steps are known to pass, and to fail
            while bad - good > 1:
                middle = (good + bad) // 2
                if found := self._check(steps[:middle]):
                    bad, failure = middle, found
                else:
                    good = middle
            self.passed += steps[:good]
            if not self.passed and (red := self._check([])):
                self.red, why = red, f"{self.target.name} already fails the gates"
                left_out = [Skipped(work.agent.branch, why, True) for work in self.waiting]
                break
            beside = [step.work.agent.branch for step in self.passed]
            self.rejected.append(rejections.for_failure(steps[good].work, self.target.name, failure, beside))
        # Only now are these final: what a branch conflicted with might have been rejected.
        self.rejected += [one for one in left_out if isinstance(one, Rejection)]
        self.skipped += [one for one in left_out if isinstance(one, Skipped)]

    def _stack(self) -> tuple[list[Step], list[Rejection | Skipped]]:
        """Each undecided branch merged in turn, on top of those that have passed."""
        out = {rejection.branch for rejection in self.rejected}
        decided = out | {step.work.agent.branch for step in self.passed}
        self.waiting = [work for work in self.waiting if work.agent.branch not in decided]
        steps, left_out = list(self.passed), list[Rejection | Skipped]()
        for work in self.waiting:
            result = self._add(work, steps, out)
            if isinstance(result, Step):
                steps.append(result)
            else:
                left_out.append(result)
                out.add(work.agent.branch)
        return steps[len(self.passed) :], left_out

    def _add(self, work: Work, steps: Sequence[Step], out: set[str]) -> Step | Rejection | Skipped:
        branch, target = work.agent.branch, self.target
        onto = steps[-1].commit if steps else target.head
        if missing := [other.branch for other in self.needs[work.agent.id] if other.branch in out]:
            return Skipped(branch, f"it builds on {listed(missing)}, which did not land", True)
        step = merge.step(self.project, onto, work)
        if isinstance(step, Conflict):
            fits_alone = steps and isinstance(merge.step(self.project, target.head, work), Step)
            beside = [one.work.agent.branch for one in steps] if fits_alone else []
            return rejections.for_conflict(work, target.name, step, beside)
        if names := target.in_the_way(onto, step.tree, self.exempt):
            why = f"it would overwrite your local {listed(names)} in {target.checkout}; commit, stash or move that"
            return Skipped(branch, why, True)
        return step

    def _check(self, steps: Sequence[Step]) -> gates.Failure | None:
        name, head = self.target.name, self.target.head
        if not (stack := [*self.passed, *steps]):
            return self.runner.check(f"{name} alone", head, head)
        agents = [step.work.agent for step in stack]
        label = f"{name} + {listed([agent.branch for agent in agents], 4)}"
        return self.runner.check(label, stack[-1].commit, head, [agent.spec_id for agent in agents if agent.spec_id])


def _follow_up(project: Project, landing: Landing, options: Options, progress: Progress) -> Landing:
    """What comes after the target has moved. Nothing that fails here may hide that it has."""
    warnings = list(landing.warnings)

    def attempt(action: Callable[[], list[str]]) -> list[str]:
        try:
            return action()
        except (PawError, OSError) as error:
            warnings.append(str(error))
            return []

    def hand_back() -> list[str]:
        complaints = [rejections.hand_back(project, rejection) for rejection in landing.rejected]
        deliverer.ensure(project)
        return list(filter(None, complaints))

    def remove(branch: str) -> list[str]:
        agent = project.agent(branch)
        if not agent.landed:
            raise PawError(f"{branch} was not removed: it has committed again")
        report = teardown.remove(project, [agent], force=False)
        warnings.extend([*report.warnings, *(f"{branch} was not removed: it is starred" for _ in report.starred)])
        return [removed.agent.branch for removed in report.removed]

    def release() -> list[str]:
        outcome = launch.release(project, progress)
        return [agent.branch for agent in outcome.agents] if outcome else []

    if landing.rejected and options.hand_back:
        warnings += attempt(hand_back)
    wanted = landing.landed and project.config.supervisor.branch_refresh
    refreshed = attempt(lambda: _refresh(project, landing, warnings)) if wanted else []
    started, removed = attempt(release), list[str]()
    for branch in landing.landed if options.remove else []:
        removed += attempt(partial(remove, branch))
    return landing._replace(removed=removed, refreshed=refreshed, started=started, warnings=warnings)


def _refresh(project: Project, landing: Landing, warnings: list[str]) -> list[str]:
    """Rebase the agents that are idle, and that nothing is about to wake."""
    refreshed, rejected = [], {rejection.branch for rejection in landing.rejected}
    for view in presence.look(project).views:
        agent = project.fresh(view.agent)
        idle = view.state == agent.activity == "idle" and not deliveries.waiting(project, agent.id)
        if not idle or agent.base != landing.target or agent.branch in rejected:
            continue
        with project.lock(f"agents/{agent.id}/commit", 120):
            before = project.git.tip(agent.branch)
            if complaint := rebase.onto_base(project, agent):
                warnings.append(f"{agent.branch} was not rebased onto {agent.base}: {complaint}")
            elif (after := project.git.tip(agent.branch)) != before:
                refreshed.append(agent.branch)
                if agent.done_tip == before:
                    project.agents.update(agent.id, done_tip=after)
    return refreshed
