"""Runs the gates on each agent's tip, merged with its base, and tells the agent how it went."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from paw.integrate import gates, merge, rejections
from paw.integrate.merge import Conflict, Work
from paw.integrate.rejections import Rejection
from paw.progress import Progress, quietly
from paw.session import deliverer
from paw.state import caller
from paw.state.model import Agent
from paw.state.project import Project


class Verdict(NamedTuple):
    branch: str
    agent_id: str
    tip: str | None
    base: str
    # "base": the base fails the gates by itself, so the branch is not to blame.
    result: Literal["passed", "conflict", "gate", "base", "skipped"]
    detail: str = ""
    log: str | None = None

    @property
    def passed(self) -> bool:
        return self.result == "passed"

    @property
    def failed(self) -> bool:
        return self.result not in ("passed", "skipped")


def verify(project: Project, agents: Sequence[Agent] | None, progress: Progress = quietly) -> list[Verdict]:
    """With None, every agent. One that has no commit to land is skipped."""
    caller.require_owner(project, "verify")
    project.require_session()
    project.git.require(merge.OLDEST_GIT, "verify")
    runner = gates.Runner(project, gates.configured(project), progress)
    if not runner.gates and not project.governed:
        raise gates.Ungated
    red: dict[str, gates.Failure | None] = {}  # by base commit
    verdicts = [_verify(project, agent, runner, red) for agent in (project.agents.all() if agents is None else agents)]
    if any(verdict.failed for verdict in verdicts):
        deliverer.ensure(project)
    return verdicts


def _verify(project: Project, agent: Agent, runner: gates.Runner, red: dict[str, gates.Failure | None]) -> Verdict:
    tip, head = project.git.tip(agent.branch), str(project.git.commit_of(project.base_ref(agent)))
    verdict = Verdict(agent.branch, agent.id, tip, agent.base, "skipped")
    if not tip or not (work := merge.work_of(project, agent, tip, head)).commits:
        return verdict._replace(detail=f"it has no commit that {agent.base} lacks")
    notes = [] if runner.gates else ["only the policy gates ran, since no gate command is configured"]
    found = rejections.by_policy(project, work, head, notes) or _try(project, work, head, runner)
    if isinstance(found, gates.Failure):
        if head not in red:
            red[head] = runner.check(f"{agent.base} alone", head, head)
        if own := red[head]:
            return verdict._replace(result="base", detail=f"{agent.base} already fails: {own.text}", log=own.log)
        found = rejections.for_failure(work, agent.base, found)
    if found:
        if complaint := rejections.hand_back(project, found):
            runner.progress(complaint)
        return verdict._replace(result=found.reason, detail=found.detail, log=found.log)
    if project.git.tip(agent.branch) == tip:
        rejections.announce_pass(project, agent.id, tip, agent.base)
    else:
        notes.append("it has committed again since, and that is not verified")
    return verdict._replace(result="passed", detail="\n".join(notes))


def _try(project: Project, work: Work, head: str, runner: gates.Runner) -> Rejection | gates.Failure | None:
    agent, step = work.agent, merge.step(project, head, work)
    if isinstance(step, Conflict):
        return rejections.for_conflict(work, agent.base, step)
    return runner.check(f"{agent.base} + {agent.branch}", step.commit, head, [agent.spec_id] if agent.spec_id else [])
