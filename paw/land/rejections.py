"""Why a branch may not land, and handing that back to its agent."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from paw.branches.fresh_clone import Conflict
from paw.errors import PawError
from paw.gates import gates
from paw.land import commit_hooks
from paw.land.merge import Work
from paw.mail import deliveries, post, protocol
from paw.state import tables
from paw.state.database import Table
from paw.state.model import SUPERVISOR
from paw.state.project import Project
from paw.system.text import listed

_QUEUE_TAG = "rejection"
_SCRIPT = ".git-paw/scripts/broker.sh"
_FINISH = f'then run `{_SCRIPT} commit "message"` and `{_SCRIPT} done`.'

Check = Literal["merge", "markers", "path", "link", "submodule", "checkout", "policy", "hook", "command"]


class Rejection(NamedTuple):
    branch: str
    reason: Literal["conflict", "gate"]
    detail: str
    agent_id: str
    tip: str
    tag: str  # the kind of gate, as in `[testing]`
    advice: str
    log: str | None = None
    check: Check = "command"  # what turned it down
    beside: Sequence[str] = ()  # the branches of the same landing that were merged before it


class _Told(NamedTuple):
    """A rejection that testing ahead has handed back, and that the next landing therefore does not."""

    tip: str
    tag: str
    done_at: float  # an agent that says `done` again is answered again


def for_conflict(work: Work, target: str, conflict: Conflict, beside: Sequence[str] = ()) -> Rejection:
    if conflict.files:
        detail = f"it conflicts with {_after(target, beside)} in {listed(conflict.files, 20)}"
    else:
        detail = f"it shares no history with {target}"
    if conflict.unsettled:
        detail += f", and {conflict.unsettled}"
    remedy = f"{_syncing(work, target)}, resolve the conflicts"
    return _rejection(work, "merge", "conflict", detail, remedy)._replace(log=conflict.log, beside=beside)


def for_markers(work: Work, paths: Sequence[str]) -> Rejection:
    detail = f"it leaves conflict markers in {listed(paths, 20)}"
    remedy = "Resolve them (a file that is meant to show markers needs `conflict-marker-size=32` in .gitattributes)"
    return _rejection(work, "markers", "conflict", detail, remedy)


def for_unsafe_paths(work: Work, paths: Sequence[str]) -> Rejection:
    detail = f"it adds {listed(paths)}, which git refuses to check out"
    return _rejection(work, "path", "scope", detail, "Remove that")


def for_links(work: Work, links: Sequence[str]) -> Rejection:
    detail = f"it adds a link that leads out of the repository: {listed(links)}"
    return _rejection(work, "link", "scope", detail, "Delete the link, or point it at a tracked file")


def for_submodules(work: Work, paths: Sequence[str]) -> Rejection:
    detail = f"it points {listed(paths)} at a commit that a clone could not fetch; push that commit first"
    remedy = f"Have it pushed to the URL in .gitmodules (ask with `{_SCRIPT} question`), or record one that is"
    return _rejection(work, "submodule", "scope", detail, remedy)


def for_named_checkout(work: Work, mention: str) -> Rejection:
    detail = f"{mention}; a fresh clone would not have that"
    return _rejection(work, "checkout", "scope", detail, "Use a path relative to the repository")


def for_policy(work: Work, verdict: str) -> Rejection:
    remedy = f"Take those changes back, or ask for a waiver with `{_SCRIPT} question`"
    return _rejection(work, "policy", "scope", f"the policy blocks it:\n{verdict}", remedy)


def for_hook(work: Work, failure: gates.Failure) -> Rejection:
    remedy = "Your next `broker.sh commit` will replace the refused ones, message and all. Fix the cause"
    return _rejection(work, "hook", "testing", failure_text(failure), remedy)._replace(log=failure.log)


def for_failure(work: Work, target: str, failure: gates.Failure, beside: Sequence[str] = ()) -> Rejection:
    detail = f"merged with {_after(target, beside)}, {failure.text}"
    remedy = f"{_syncing(work, target)} to get the code that was tested. Fix the cause"
    tag = gates.TAGS.get(failure.gate.name, "testing")
    return _rejection(work, "command", tag, detail, remedy)._replace(log=failure.log, beside=beside)


def failure_text(failure: gates.Failure) -> str:
    """Describe a failure. The command that runs the hooks is git-paw's own, and would tell nobody anything."""
    if failure.gate.name != commit_hooks.GATE_NAME:
        return failure.text
    return f"the repository's commit hook {failure.how}:\n{failure.output}".rstrip(":\n")


def hand_back_early(project: Project, rejection: Rejection) -> None:
    """Tell the agent before anything has landed, when the branches that it was tested beside are not in its base."""
    if rejection.beside:
        remedy = (
            f"If it does not fail for you, merge {listed(rejection.beside, 20)} into your branch: "
            "that work is finished, and lands before yours. Fix the cause"
        )
        rejection = rejection._replace(advice=f"{remedy}, {_FINISH}")
    with project.db.transaction():
        agent = project.agents.get(rejection.agent_id)
        if agent and not hand_back(project, rejection):
            _told_early(project).put(agent.id, _Told(rejection.tip, rejection.tag, agent.work.done_at))


def was_told_early(project: Project, agent_id: str) -> bool:
    return _told_early(project).get(agent_id) is not None


def _told_early(project: Project) -> Table[_Told]:
    return project.table(tables.TOLD_EARLY, _Told)


def hand_back(project: Project, rejection: Rejection) -> str | None:
    """Tell the agent, in place of an earlier rejection that it has not heard yet. Return why not, if that fails."""
    agent = project.agents.get(rejection.agent_id)
    if agent and _told_early(project).get(agent.id) == (rejection.tip, rejection.tag, agent.work.done_at):
        _told_early(project).delete(agent.id)
        return None
    first = f"[{rejection.tag}] Your commit {rejection.tip[:7]} cannot land: {rejection.detail}"
    message = protocol.message("feedback", rejection.agent_id, sender=SUPERVISOR, errors=[first, rejection.advice])
    try:
        with project.db.transaction():
            withdraw(project, rejection.agent_id)
            post.publish(project, message, tag=_QUEUE_TAG, facts={"tag": rejection.tag})
            project.agents.update_work(rejection.agent_id, rejected=[rejection.tip, rejection.tag])
    except PawError as error:
        return f"{rejection.branch} was not told: {error}"
    return None


def withdraw(project: Project, agent_id: str) -> None:
    """Take back a rejection, and the message about it if that is still queued."""
    deliveries.withdraw(project, agent_id, _QUEUE_TAG)
    project.agents.update_work(agent_id, rejected=())
    _told_early(project).delete(agent_id)


def announce_pass(project: Project, agent_id: str, tip: str, target: str) -> None:
    """Publish that the agent's commit passed."""
    withdraw(project, agent_id)
    text = f"{tip[:7]} passed the gates, merged with {target}"
    post.publish(project, protocol.message("verified", agent_id, verified_by=SUPERVISOR, message=text))


def _rejection(work: Work, check: Check, tag: str, detail: str, remedy: str) -> Rejection:
    return Rejection(
        branch=work.branch,
        reason="conflict" if tag == "conflict" else "gate",
        detail=detail,
        agent_id=work.agent.id,
        tip=work.tip,
        tag=tag,
        advice=f"{remedy}, {_FINISH}",
        check=check,
    )


def _after(target: str, beside: Sequence[str]) -> str:
    """Name the target, with the branches that were merged into it first."""
    if beside:
        return f"{target} (after {listed(beside)})"
    return target


def _syncing(work: Work, target: str) -> str:
    """Tell the agent how to get the target's code."""
    if target == work.agent.base:
        return f"Run `{_SCRIPT} sync`"
    return f"Merge {target} into your branch"
