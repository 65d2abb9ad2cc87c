"""Tools that read the session and speak in it, always as the server's own agent."""

from collections import Counter
from typing import Annotated, Any

import anyio.from_thread
from pydantic import Field

from paw.branches import finish
from paw.delivery import tell as telling
from paw.delivery import wake
from paw.errors import Forbidden
from paw.mail import board, learnings, members, post
from paw.mail.protocol import Facts, message
from paw.mcp.tool import Answer, owner_writes, reads, writes
from paw.panes import live
from paw.state import caller
from paw.state.model import SUPERVISOR
from paw.state.project import Project
from paw.status import overview
from paw.status.agents import statuses

_REGIONS = {
    "function": "fn:{name}",
    "class": "class:{name}",
    "block": "block:{anchor}",
    "range": "lines:{start_line}-{end_line}",
}
Seq = Annotated[int, Field(ge=0, lt=1 << 62)]


@reads
def get_session_status(project: Project) -> Answer:
    """The session and each agent: its `state` as git-paw sees it, and the `status` that it last reported."""
    if not project.session:
        return {"session": None}
    here, reported = overview.current(project), {row["agent_id"]: row for row in board.members(project)}
    session = {
        "name": here.session.name,
        "mode": here.session.mode,
        "status": here.status,
        "paused": here.status == "paused",
        "agent_count": len(here.views),
        "agents": [reported.get(status.agent.id, {}) | status.as_json() for status in statuses(project, here.views)],
    }
    if live.broker_pid(project):
        session |= {"broker_url": here.session.origin, "wave": board.wave(project)}
    return {"session": session}


@reads
def get_session_summary(project: Project) -> Answer:
    """The session in a few numbers."""
    if not (session := get_session_status.run(project)["session"]):
        return {"summary": None}
    summary = {key: session[key] for key in ("name", "status", "agent_count")}
    counts = {f"agents_by_{key}": Counter(agent[key] for agent in session["agents"]) for key in ("status", "state")}
    return {"summary": summary | counts}


@reads
def get_intents(project: Project) -> Answer:
    """The files that agents have said they are about to change."""
    return {"intents": [_described(*item) for item in board.live_intents(project).items()]}


@reads
def get_intent(project: Project, branch_id: str) -> Answer:
    """The files that one agent has said it is about to change."""
    live = board.live_intents(project)
    member = members.on_the_wire(project, branch_id)
    return {"intent": _described(member, live[member]) if member in live else None}


@reads
def get_learnings(project: Project) -> Answer:
    """What sessions in this repository have learned, by category."""
    return {"sections": learnings.sections(project)}


@reads
def wait_for_events(project: Project, since: Seq = 0, timeout_seconds: float = 30) -> Answer:
    """The session's events after `since`, waiting up to 60 s for one. Pass `last_seq` to the next call."""
    return post.await_events(
        project, since, caller.speaker(project), timeout_seconds, anyio.from_thread.check_cancelled
    )


@writes
def publish_status(project: Project, message: str) -> Answer:
    """Say what you are working on."""
    return _publish(project, "status", status="working", message=message)


@writes
def publish_artifact(
    project: Project, exports: list[str] | None = None, modified_files: list[str] | None = None
) -> Answer:
    """Declare your work finished, and name what others can use. Commit all of it first."""
    return _publish(project, "artifact", status="done", exports=exports, modified_files=modified_files)


@writes
def publish_blocked(project: Project, needs: str, source: Annotated[str, Field(validation_alias="from")]) -> Answer:
    """Say what you need, and from which agent."""
    return _publish(project, "blocked", needs=needs, sender=members.require(project, source))


@writes
def publish_question(project: Project, question: str) -> Answer:
    """Ask the person something that only they can decide, then end your turn."""
    return _publish(project, "question", question=question)


@owner_writes
def publish_verified(project: Project, agent: str, message: str) -> Answer:
    """Record that an agent's work has passed your review."""
    return _publish(project, "verified", agent, verified_by=SUPERVISOR, message=message)


@owner_writes
def publish_feedback(project: Project, agent: str, errors: list[str], gate: str | None = None) -> Answer:
    """Hand an agent what it must fix. `gate`, such as testing, is put before each error."""
    tagged = [f"[{gate}] {error}" if gate else error for error in errors]
    facts = {"tag": gate} if gate else None
    return _publish(project, "feedback", agent, facts, sender=SUPERVISOR, errors=tagged)


@writes
def tell(project: Project, agent: str, text: str) -> Answer:
    """Give an agent a prompt. It is delivered, or queued until the agent can take it."""
    sender, agents = speaker(project), [project.agent(agent)]
    caller.require_authority(project, agents, "tell")
    return {"deliveries": telling.tell(project, agents, text, sender)}


def speaker(project: Project) -> str:
    if (member := caller.speaker(project)) == SUPERVISOR and project.here not in (None, project.root):
        raise Forbidden("this worktree has no agent to speak as")
    return member


def _publish(
    project: Project, kind: str, about: str | None = None, facts: Facts | None = None, **payload: Any
) -> Answer:
    project.require_session()
    member = speaker(project)
    subject = project.agent(about).id if about else member
    finish.publish(project, message(kind, subject, **payload), member, facts)
    wake.ensure(project)
    return {"published": True}


def _described(member: str, intent: board.Intent) -> Answer:
    entries = [entry if isinstance(entry, dict) else {"path": entry, "regions": []} for entry in intent.files]
    return {
        "branch_id": member,
        "files": [entry["path"] for entry in entries],
        "regions": [[_REGIONS[one["kind"]].format(**one) for one in entry["regions"]] for entry in entries],
        "summary": intent.summary,
        "published_at": int(intent.published_at),
        "valid_for_seconds": intent.valid_for_seconds,
    }
