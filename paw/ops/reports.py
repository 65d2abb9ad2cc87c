"""Operations that publish the protocol's messages: what a member reports, and what the supervisor says of it."""

from typing import Any, NamedTuple

from paw.branches import finish
from paw.delivery import wake
from paw.errors import Forbidden, PawError
from paw.mail import board, members, post, questions
from paw.mail.protocol import Facts, filled_in
from paw.mail.protocol import message as envelope
from paw.ops.operation import once, operation
from paw.state import names
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR, agent_id
from paw.state.project import Project


class Answered(NamedTuple):
    member: str
    seq: int | None  # None for a repeat of a call that has answered already
    still_open: list[str]  # its other questions


@operation("member", "reads")
def speak_for(project: Project, caller: Caller, name: str) -> Caller:
    """Return the caller as the voice of a member, which need not be known yet. A worker has only its own voice."""
    member = members.on_the_wire(project, name)
    if member != SUPERVISOR and not project.agents.get(member):
        member = agent_id(name)
    if caller.member not in (SUPERVISOR, member):
        raise Forbidden(f"{caller.member} may not speak as {member}")
    return caller._replace(speaks_for=member)


@operation("member", "writes")
def publish(project: Project, caller: Caller, message: Any, facts: Facts | None = None) -> int | None:
    """Publish any message of the protocol, whose kinds say who may send them. Return its sequence number."""
    if caller.outdated and finish.says_done(message):
        raise PawError("you have committed since you said `done`; say it again once that work is finished too")
    agent = project.agents.get(caller.member) if project.is_hosted else None
    if not agent:
        return once(project, caller, finish.prepared(project, message, caller.member, facts))

    checked = post.address(project, message, agent.id).envelope
    if checked["type"] == "agent.question":  # so that an answer in its pane is known for one
        questions.ask(project, checked, agent.id)
    tip = finish.finished_tip(project, agent) if finish.says_done(checked) else ""
    return hand_in(project, caller, message, tip)


@operation("member", "writes")
def hand_in(project: Project, caller: Caller, message: Any, tip: str) -> int | None:
    """Publish a remote agent's message, which its host has checked. If it says `done`, it does so of `tip`."""
    return once(project, caller, finish.prepared(project, message, caller.member, tip=tip))


@operation("member", "writes")
def answered_in_pane(project: Project, caller: Caller) -> None:
    """Close a remote agent's questions, since the person has spoken to it in its pane."""
    board.close_questions(project, caller.member)


@operation("member", "writes")
def status(project: Project, caller: Caller, message: str, *, activity: str | None = None) -> None:
    """Say what you are working on."""
    _post(project, caller, "status", status="working", message=message, activity=activity)


@operation("member", "writes")
def done(
    project: Project, caller: Caller, exports: list[str] | None = None, modified_files: list[str] | None = None
) -> None:
    """Declare your work finished, and name what others can use. Commit all of it first."""
    _report(project, caller, "artifact", status="done", exports=exports, modified_files=modified_files)


@operation("member", "writes")
def blocked(project: Project, caller: Caller, needs: str, source: str) -> None:
    """Say what you need, and from which agent."""
    _report(project, caller, "blocked", needs=needs, sender=members.require(project, source))


@operation("member", "writes")
def ask(project: Project, caller: Caller, question: str) -> None:
    """Ask the person something that only they can decide, then end your turn."""
    _report(project, caller, "question", question=question)


@operation("member", "writes")
def intend(project: Project, caller: Caller, summary: str, files: list[Any], seconds: int) -> None:
    """Announce the files that you will change: each a path, or a path with regions."""
    _post(project, caller, "intent", files=files, summary=summary, valid_for_seconds=seconds)


@operation("owner", "writes", "report for the supervisor")
def supervisor_status(
    project: Project, caller: Caller, text: str, phase: str | None, detail: dict[str, Any] | None
) -> None:
    """Say what the supervisor is doing."""
    _report(project, caller, "status", status="working", message=text, phase=phase, detail=detail)


@operation("owner", "writes", "say that work is verified")
def verified(project: Project, caller: Caller, agent: str, message: str) -> str:
    """Record that an agent's work has passed your review."""
    member = members.require(project, agent)
    _say(project, caller, envelope("verified", member, verified_by=SUPERVISOR, message=message))
    return member


@operation("owner", "writes", "give feedback")
def feedback(project: Project, caller: Caller, agent: str, errors: list[str], gate: str | None = None) -> str:
    """Hand an agent what it must fix. `gate`, such as testing, is put before each error."""
    member = members.require(project, agent)
    facts = None
    if gate:
        errors = [f"[{gate}] {filled_in('the feedback', error)}" for error in errors]
        facts = {"tag": gate}
    _say(project, caller, envelope("feedback", member, sender=SUPERVISOR, errors=errors), facts)
    return member


@operation("owner", "writes", "answer a question")
def answer(project: Project, caller: Caller, asker: str, text: str, question: str | None = None) -> Answered:
    """Answer one of a member's questions."""
    is_stranger = not names.find(project.agents.all(), asker) and questions.of(project, asker)
    member = asker if is_stranger else members.require(project, asker)
    seq = _say(project, caller, envelope("answer", member, sender=SUPERVISOR, answer=text, re=question))
    return Answered(member, seq, [left.text for left in questions.of(project, member).values()])


def _post(project: Project, caller: Caller, kind: str, **payload: Any) -> None:
    """Publish what only goes onto the board."""
    project.require_session()
    publish(project, caller, envelope(kind, caller.speaker, **payload))


def _report(project: Project, caller: Caller, kind: str, **payload: Any) -> None:
    _say(project, caller, envelope(kind, caller.speaker, **payload))


def _say(project: Project, caller: Caller, message: Any, facts: Facts | None = None) -> int | None:
    """Publish what may be delivered to an agent, and see that something delivers it."""
    project.require_session()
    seq = publish(project, caller, message, facts)
    wake.ensure(project)
    return seq
