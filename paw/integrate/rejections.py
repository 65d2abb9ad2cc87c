"""Why a branch may not land, and handing that back to its agent."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from paw.errors import PawError
from paw.integrate import gates
from paw.integrate.merge import Conflict, Work
from paw.mail import deliveries, post, protocol
from paw.session import squashes
from paw.state.model import SUPERVISOR
from paw.state.project import Project
from paw.system.text import listed

_QUEUE_TAG = "rejection"
_SCRIPT = ".git-paw/scripts/broker.sh"
_FINISH = f'then run `{_SCRIPT} commit "message"` and `{_SCRIPT} done`.'


class Rejection(NamedTuple):
    branch: str
    reason: Literal["conflict", "gate"]
    detail: str
    agent_id: str
    tip: str
    tag: str  # the kind of gate, as in `[testing]`
    advice: str
    log: str | None = None


def for_conflict(work: Work, target: str, conflict: Conflict, beside: Sequence[str] = ()) -> Rejection:
    """`beside` are the branches of the same landing that come before it."""
    detail = f"it conflicts with {_after(target, beside)} in {listed(conflict.files, 20)}"
    if not conflict.files:
        detail = f"it shares no history with {target}"
    advice = f"{_syncing(work, target)}, resolve the conflicts, {_FINISH}"
    return Rejection(work.agent.branch, "conflict", detail, work.agent.id, work.tip, "conflict", advice)


def for_failure(work: Work, target: str, failure: gates.Failure, beside: Sequence[str] = ()) -> Rejection:
    detail = f"merged with {_after(target, beside)}, {failure.text}"
    advice = f"{_syncing(work, target)} to get the code that was tested. Fix the cause, {_FINISH}"
    tag = gates.TAGS[failure.gate.name]
    return Rejection(work.agent.branch, "gate", detail, work.agent.id, work.tip, tag, advice, failure.log)


def by_policy(project: Project, work: Work, head: str, notes: list[str], record: bool = True) -> Rejection | None:
    """The verdict of the policy gates, where there is governance. What only warns is added to `notes`."""
    if not project.governed or not project.git.ask("merge-base", head, work.tip):
        return None
    from paw.governance import verdicts

    verdict = verdicts.judge(project, work.agent, squashes.grafted(project, head, work.squashed), work.tip, record)
    if not verdict.blocked:
        notes += [f"{work.agent.branch}: {verdict.text}"] if verdict.text else []
        return None
    advice = f"Take those changes back, or ask for a waiver with `{_SCRIPT} question`; {_FINISH}"
    detail = f"the policy blocks it:\n{verdict.text}"
    return Rejection(work.agent.branch, "gate", detail, work.agent.id, work.tip, "scope", advice)


def hand_back(project: Project, rejection: Rejection) -> str | None:
    """Replaces an earlier one that the agent has not been told yet. Returns a complaint if it could not be sent."""
    first = f"[{rejection.tag}] Your commit {rejection.tip[:7]} cannot land: {rejection.detail}"
    message = protocol.message("feedback", rejection.agent_id, sender=SUPERVISOR, errors=[first, rejection.advice])
    try:
        with project.db.transaction():
            withdraw(project, rejection.agent_id)
            post.publish(project, message, tag=_QUEUE_TAG)
            project.agents.update(rejection.agent_id, rejected=[rejection.tip, rejection.tag])
    except PawError as error:
        return f"{rejection.branch} was not told: {error}"
    return None


def withdraw(project: Project, agent_id: str) -> None:
    deliveries.withdraw(project, agent_id, _QUEUE_TAG)
    project.agents.update(agent_id, rejected=())


def announce_pass(project: Project, agent_id: str, tip: str, target: str) -> None:
    withdraw(project, agent_id)
    text = f"{tip[:7]} passed the gates, merged with {target}"
    post.publish(project, protocol.message("verified", agent_id, verified_by=SUPERVISOR, message=text))


def _after(target: str, beside: Sequence[str]) -> str:
    return f"{target} (after {listed(beside)})" if beside else target


def _syncing(work: Work, target: str) -> str:
    return f"Run `{_SCRIPT} sync`" if target == work.agent.base else f"Merge {target} into your branch"
