"""Judges each agent's tip as `land` would, merged with its base, and tells the agent how it went."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from paw.branches import fresh_clone
from paw.branches.fresh_clone import FreshClone
from paw.gates import gates
from paw.hosts import host
from paw.land import elsewhere, merge, rejections, side_by_side
from paw.land.batch import Batch
from paw.land.merge import Work
from paw.land.screening import Rules, Screen
from paw.land.sensitive import Edit
from paw.progress import Progress, quietly
from paw.state.model import Agent
from paw.state.project import Project


class Verdict(NamedTuple):
    branch: str
    agent_id: str
    tip: str | None
    base: str
    # "base": the branch could not be judged and is not to blame, as when the base fails by itself.
    result: Literal["passed", "conflict", "gate", "base", "skipped"]
    detail: str = ""
    log: str | None = None
    flaky: Sequence[gates.Failure] = ()  # failures that did not repeat
    sensitive: Sequence[Edit] = ()  # what the branch does to gates, guards and tests

    @property
    def passed(self) -> bool:
        return self.result == "passed"

    @property
    def failed(self) -> bool:
        return self.result not in ("passed", "skipped")


def verify(project: Project, agents: Sequence[Agent] | None, progress: Progress = quietly) -> list[Verdict]:
    """Judge these agents, or with None all of them. One that has no commit to land is skipped."""
    project.require_session()
    project.git.require(merge.OLDEST_GIT, "verify")
    runner = gates.Runner(project, gates.configured(project), progress)
    if not runner.gates and not project.governed:
        raise gates.Ungated
    elsewhere.find(project, agents)  # the commits of a squash by hand would otherwise conflict with it
    if agents is None:
        agents = project.agents.all()
    with fresh_clone.opened(project) as clone, runner.going_first():
        side_by_side.test(clone, runner, agents)
        verifier = _Verifier(clone, runner)
        verdicts = [verifier.verify(agent) for agent in agents]
    if any(verdict.failed for verdict in verdicts):
        host.of(project).deliver()
    return verdicts


class _Verifier:
    """Keeps what it has learnt about a base for the next agent that has it."""

    def __init__(self, clone: FreshClone, runner: gates.Runner) -> None:
        self._clone = clone
        self._project = clone.project
        self._runner = runner
        self._screens: dict[tuple[str, str], Screen] = {}  # by the base's name and commit
        self._base_failures: dict[str, gates.Failure] = {}  # by the base's commit

    def verify(self, agent: Agent) -> Verdict:
        project = self._project
        tip = project.git.tip(agent.branch)
        head = str(project.git.commit_of(project.base_ref(agent)))
        verdict = Verdict(agent.branch, agent.id, tip, agent.base, "skipped")
        work = merge.work_of(project, agent, tip, head) if tip else None
        if not work or not work.commits:
            return verdict._replace(detail=f"it has no commit that {agent.base} lacks")

        screen = self._screens.setdefault(
            (agent.base, head), Screen(self._clone, self._runner, agent.base, head, Rules())
        )
        batch = Batch(screen, [work], target_failure=self._base_failures.get(head))
        batch.sort()
        verdict = verdict._replace(flaky=batch.flaky, sensitive=screen.edits.get(agent.branch, ()))
        if batch.target_failure:
            failure = batch.target_failure
            self._base_failures[head] = failure
            detail = f"{agent.base} already fails: {failure.text}"
            return verdict._replace(result="base", detail=detail, log=failure.log)
        if batch.skipped:
            return verdict._replace(result="base", detail=batch.skipped[0].detail)
        if batch.rejected:
            rejection = batch.rejected[0]
            complaint = rejections.hand_back(project, rejection)
            if complaint:
                self._runner.progress(complaint)
            return verdict._replace(result=rejection.reason, detail=rejection.detail, log=rejection.log)
        notes = [*screen.notes[agent.branch], *self._announce_pass(work)]
        return verdict._replace(result="passed", detail="\n".join(notes))

    def _announce_pass(self, work: Work) -> list[str]:
        """Tell the agent, and return what limits the meaning of the pass."""
        notes = []
        if not self._runner.gates:
            notes.append("only the policy gates ran, since no gate command is configured")
        if self._project.git.tip(work.branch) == work.tip:
            rejections.announce_pass(self._project, work.agent.id, work.tip, work.agent.base)
        else:
            notes.append("it has committed again since, and that is not verified")
        return notes
