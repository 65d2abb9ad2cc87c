"""Ranks the rival attempts of a group. The gates judge each as `land` would, but no agent is told of the result."""

import time
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from paw.branches import fresh_clone
from paw.branches.fresh_clone import Conflict, FreshClone
from paw.branches.starting_point import starting_point
from paw.gates import gates, passes, stamps
from paw.hosts import host
from paw.land import merge, side_by_side
from paw.land.batch import Batch
from paw.land.merge import Work
from paw.land.screening import Rules, Screen
from paw.progress import Progress, quietly
from paw.radar import changes
from paw.state import groups, tables
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import gate_results, tokens


class Attempt(NamedTuple):
    """One attempt's committed work. Its change is counted from where it left its base."""

    branch: str
    cli: str
    state: str
    tip: str | None
    done: bool  # it has declared this tip finished
    picked: bool
    tokens: int | None
    seconds: int | None  # from its start until it was done, or until now
    commits: int = 0  # those that its base lacks
    gates: Literal["passed", "failed"] | None = None
    conflicts: Sequence[str] = ()  # the files in which it does not merge with its base
    files: int = 0
    added: int = 0
    removed: int = 0
    detail: str = ""  # why it failed, or could not be judged
    log: str | None = None
    sensitive: Sequence[str] = ()  # what it does to gates, guards and tests


class Ranking(NamedTuple):
    group: str
    attempts: list[Attempt]  # the best first


class _Failure(NamedTuple):
    """An attempt's last failure. Passes are remembered by the gates themselves."""

    circumstances: str  # a digest of its tip, its base's commit and the gates' conditions
    detail: str
    log: str | None
    sensitive: Sequence[str]


def rank(
    project: Project, group: str, progress: Progress = quietly, meanwhile: Callable[[], None] | None = None
) -> Ranking:
    """Judge each attempt of a group. `meanwhile` is called several times a second as a gate runs."""
    project.git.require(merge.OLDEST_GIT, "compare")
    runner = gates.Runner(project, gates.configured(project), progress, meanwhile, role="land")
    observed = host.observe(project)
    spent = tokens.counts(project)
    chosen = groups.chosen(project, group)
    attempts = []
    with fresh_clone.opened(project) as clone:
        members = [one for one in observed.values() if one.agent.group == group and one.agent.phase != "removing"]
        side_by_side.test(clone, runner, [one.agent for one in members])
        for agent, seen in members:
            tip = project.git.tip(agent.branch)
            done = tip is not None and tip == agent.work.done_tip
            usage = spent.get(agent.id, tokens.Count()).usage
            attempt = Attempt(
                branch=agent.branch,
                cli=agent.cli,
                state=seen.state,
                tip=tip,
                done=done,
                picked=agent.branch == chosen,
                tokens=usage.total if usage else None,
                seconds=_seconds(agent, done, is_at_work=seen.state in ("starting", "working")),
            )
            attempts.append(_examined(clone, runner, agent, attempt))
    return Ranking(group, sorted(attempts, key=_badness))


def _badness(attempt: Attempt) -> tuple[int, ...]:
    """Order attempts: passing, then merging cleanly, then the smaller change. Doing nothing is not the smallest."""
    by_gates = {"passed": 0, None: 1, "failed": 2}
    return (
        attempt.state != "landed",
        not attempt.files,
        by_gates[attempt.gates],
        bool(attempt.conflicts),
        attempt.added + attempt.removed,
        attempt.files,
    )


def _seconds(agent: Agent, done: bool, is_at_work: bool) -> int | None:
    if agent.phase == "queued":
        return None
    began = agent.work.began_at or agent.created_at
    if done:
        ended = agent.work.done_at
    elif is_at_work:
        ended = time.time()
    else:
        ended = agent.activity.since
    return max(round(ended - began), 0)


def _examined(clone: FreshClone, runner: gates.Runner, agent: Agent, attempt: Attempt) -> Attempt:
    """Add the size of the attempt's change, its conflicts with its base, and what the gates say."""
    project = clone.project
    tip = attempt.tip
    head = project.git.commit_of(project.base_ref(agent))
    if not tip or not head:
        return attempt._replace(detail="it has no commit")
    if agent.work.landed:
        verdict = gate_results.current(project, {agent.id: tip}).get(agent.id)
        attempt = _with_size(project, attempt, agent.start, tip)
        return attempt._replace(gates="passed" if verdict == "passed" else None)
    work = merge.work_of(project, agent, tip, head)
    if not work.commits:
        return attempt._replace(detail=f"it has no commit that {agent.base} lacks")

    fork = starting_point(project, agent, [tip], project.git)
    attempt = _with_size(project, attempt, fork, tip)._replace(commits=len(work.commits))
    if not attempt.files:
        return attempt._replace(detail="its commits change nothing")
    merged = merge.draft(clone, head, [], work)
    if isinstance(merged, Conflict):  # it can still be tested on the commit that it was written for
        attempt = attempt._replace(conflicts=list(merged.files))
        head = project.git.ask("merge-base", head, tip) or agent.start
        work = merge.work_of(project, agent, tip, head)
    if not runner.gates:
        return attempt
    return _judged(Screen(clone, runner, agent.base, head, Rules()), work, attempt)


def _with_size(project: Project, attempt: Attempt, fork: str, tip: str) -> Attempt:
    files = changes.between(project, fork, tip)
    added = sum(file.added or 0 for file in files)
    removed = sum(file.removed or 0 for file in files)
    return attempt._replace(files=len(files), added=added, removed=removed)


def _judged(screen: Screen, work: Work, attempt: Attempt) -> Attempt:
    """Run the gates on the work, unless it has failed them before in the same circumstances."""
    project = screen.clone.project
    failures = project.table(tables.COMPARED, _Failure)
    conditions = passes.conditions(project, [gate.command for gate in screen.runner.gates])
    circumstances = stamps.digest(work.tip, screen.head, conditions)
    known = failures.get(work.agent.id)
    passed_since = gate_results.current(project, {work.agent.id: work.tip}).get(work.agent.id) == "passed"
    if known and known.circumstances == circumstances and not passed_since:
        screen.runner.progress(f"Gates on {screen.target} + {work.branch}: failed before")
        return attempt._replace(gates="failed", detail=known.detail, log=known.log, sensitive=known.sensitive)

    batch = Batch(screen, [work])
    batch.sort()
    attempt = attempt._replace(sensitive=[edit.text for edit in screen.edits.get(work.branch, ())])
    if batch.target_failure:
        failure = batch.target_failure
        return attempt._replace(detail=f"{screen.target} already fails: {failure.text}", log=failure.log)
    if batch.skipped:
        return attempt._replace(detail=batch.skipped[0].detail)
    if not batch.rejected:
        return attempt._replace(gates="passed")

    rejection = batch.rejected[0]
    if rejection.check == "command":  # the other checks are quick, and a waiver may change their answer
        failures.put(work.agent.id, _Failure(circumstances, rejection.detail, rejection.log, attempt.sensitive))
    return attempt._replace(gates="failed", detail=rejection.detail, log=rejection.log)
