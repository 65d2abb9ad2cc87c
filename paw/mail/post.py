"""Publishing: one transaction checks a message, logs it, updates the board and queues its delivery."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from paw.errors import Forbidden
from paw.mail import board, deliveries, log, members, protocol, questions
from paw.mail import inbox as inboxes
from paw.mail.log import EVERYONE, Entry, Envelope
from paw.mail.protocol import Facts
from paw.state import groups
from paw.state.model import SUPERVISOR
from paw.state.project import Project

MAX_WAIT_SECONDS = 60  # of a long poll
_SETTLED = ("done", "verified", "blocked", "committed")  # these yield only to each other


class Letter(NamedTuple):
    """A message that has been checked and may be written."""

    envelope: Envelope
    caller: str
    sender: str  # in whose name the caller speaks
    recipient: str | None


def publish(
    project: Project,
    message: Any,
    caller: str = SUPERVISOR,
    *,
    wakes: bool = True,
    tag: str = "",
    facts: Facts | None = None,
) -> int:
    """Publish one of git-paw's own messages, and return its sequence number. Doors use `session.finish.publish`.

    Feedback that does not wake is handed over at the end of a turn, unless withdrawn by its `tag` before then.
    """
    return write(project, address(project, message, caller, facts), wakes, tag)


def address(project: Project, message: Any, caller: str, facts: Facts | None = None) -> Letter:
    """Check a message and the caller's right to send it, and work out whom it is from and for."""
    envelope = protocol.validate(message)
    kind = protocol.KINDS[envelope["type"]]
    fields = protocol.fields(envelope)
    sender = members.on_the_wire(project, fields.get(kind.speaker, SUPERVISOR))
    if caller != SUPERVISOR and kind.owner_only:
        raise Forbidden(f"authority required: a worker may not publish {envelope['type']}")
    if caller not in (SUPERVISOR, sender):
        raise Forbidden(f"{caller} may not speak as {sender}")
    recipient = kind.to
    if kind.to not in (EVERYONE, SUPERVISOR, None):
        recipient = members.on_the_wire(project, fields.get(str(kind.to), SUPERVISOR))
        members.refuse_rivals(project, sender, recipient)
    if facts:
        envelope["facts"] = dict(facts)
    return Letter(envelope, caller, sender, recipient)


def write(project: Project, letter: Letter, wakes: bool = True, tag: str = "") -> int:
    """Log a letter, update the board and queue its delivery. Return its sequence number."""
    fields = protocol.fields(letter.envelope)
    with project.db.transaction():
        if fields["type"] == "agent.question":
            return questions.ask(project, letter.envelope, letter.sender)
        seq = log.append(project.db, letter.envelope, letter.sender, letter.recipient)
        _update_board(project, letter.sender, fields)
        _queue_delivery(project, letter, seq, wakes, tag)
        committed = fields["type"] == "agent.artifact" and fields["status"] == "committed"
        if committed and project.config.supervisor.verify_on_commit_nudge:
            publish(project, {"type": "supervisor.verify-now", "branch_id": letter.sender})
        return seq


def inbox(project: Project, owner: str, seq: int) -> list[Entry]:
    """Return the next page of an inbox, as the protocol knows it."""
    while entries := inboxes.page(project, owner, seq, free_text=False):
        known = [entry for entry in entries if entry.type in protocol.KINDS]
        if known:
            return known
        seq = entries[-1].seq
    return []


def events(project: Project, seq: int, reader: str = SUPERVISOR) -> list[Entry]:
    """Return the next page of the log, as the protocol knows it, less what is in other members' inboxes."""
    first_seq = inboxes.start(project, reader)
    rivals = groups.rival_ids(project, reader)
    while entries := log.since(project.db, seq, list(protocol.KINDS)):
        visible = [entry for entry in entries if inboxes.may_see(reader, first_seq, entry)]
        visible = [entry for entry in visible if not inboxes.is_of_rival(entry, rivals)]
        if visible:
            return visible
        seq = entries[-1].seq
    return []


def events_page(project: Project, entries: list[Entry], seq: int) -> dict[str, Any]:
    """Put entries into the form of `GET /log`. The log outlives the broker, so the epoch is the session's."""
    session = project.session
    served = []
    for entry in entries:
        served.append({"seq": entry.seq, "timestamp_unix_secs": int(entry.at), "message": entry.envelope})
    return {
        "entries": served,
        "last_seq": log.cursor(entries, seq),
        "epoch": int(session.created_at * 1000) if session else 0,
    }


def await_events(
    project: Project, seq: int, reader: str, seconds: float, abandoned: Callable[[], object]
) -> dict[str, Any]:
    """Wait for the next page, and add how the wave stands. Without a session there is nothing to wait for."""
    if not project.session or project.session.status == "stopped":
        return events_page(project, events(project, seq, reader), seq) | {"wave": None, "no_session": True}
    timeout = min(seconds, MAX_WAIT_SECONDS)
    entries = project.db.until(lambda: events(project, seq, reader), timeout, abandoned)
    return events_page(project, entries, seq) | {"wave": board.wave(project)}


def _queue_delivery(project: Project, letter: Letter, seq: int, wakes: bool, tag: str) -> None:
    """Queue a letter for its recipient's CLI, if that is an agent and the type is one that it is told of."""
    kind = letter.envelope["type"]
    text = spoken(letter.sender, protocol.fields(letter.envelope))
    if not text or not letter.recipient or not project.agents.get(letter.recipient):
        return
    # The orchestrator passes on the person's `/tell` as feedback with that tag.
    relayed = kind == "agent.feedback" and "tell" in protocol.tags(letter.envelope)
    by_supervisor = letter.caller == SUPERVISOR and not project.agents.get(letter.sender)
    from_person = by_supervisor and (kind == "agent.answer" or relayed)
    wakes = wakes and kind != "agent.blocked"
    deliveries.queue(
        project, letter.recipient, text, letter.caller, wakes=wakes, from_person=from_person, tag=tag, seq=seq
    )


def spoken(sender: str, fields: dict[str, Any]) -> str | None:
    """Write what the recipient's CLI is told, for the types of message that it is told of."""
    match fields["type"]:
        case "agent.feedback":
            return f"Feedback from {sender}:\n" + "\n".join(fields["errors"])
        case "agent.answer":
            about = f" to “{fields['re']}”" if "re" in fields else ""
            return f"Answer from {sender}{about}: {fields['answer']}"
        case "agent.blocked":
            return f"{sender} is waiting for you. It needs: {fields['needs']}"
    return None


def _update_board(project: Project, sender: str, fields: dict[str, Any]) -> None:
    """Apply one message to the tables that sum up the log."""
    kind = fields["type"].removeprefix("agent.")
    now = time.time()
    if kind in ("artifact", "verified", "feedback", "advanced-main"):
        board.progressed(project)
    if kind == "intent":
        intent = board.Intent(
            files=fields["files"],
            summary=fields["summary"],
            published_at=now,
            valid_for_seconds=fields["valid_for_seconds"],
        )
        board.intents(project).put(sender, intent)
    elif kind == "answer":
        member = members.on_the_wire(project, fields["agent_id"])
        questions.close(project, member, fields.get("re"))
    elif kind == "verified":
        member = members.on_the_wire(project, fields["agent_id"])
        board.roster(project).update(member, status="verified", status_at=now)
    if kind in ("status", "artifact", "blocked", "intent"):
        _update_roster(project, sender, kind, fields, now)


def _update_roster(project: Project, sender: str, kind: str, fields: dict[str, Any], now: float) -> None:
    """Record what a member has reported of itself. A new status or phase counts as progress."""
    roster = board.roster(project)
    old = roster.get(sender) or board.Row("", now, joined=log.head(project.db))
    row = old._replace(
        status=_next_status(project, old, fields.get("status", kind), now),
        seen_at=now,
        cli=fields.get("cli", old.cli),
        phase=fields.get("phase"),
    )
    if kind == "status":
        row = row._replace(
            message=fields["message"] or old.message,
            modified_files=fields["modified_files"],
        )
    new_status = row.status != old.status
    if new_status or kind == "artifact":
        row = row._replace(status_at=now)
    roster.put(sender, row)

    new_phase = row.phase not in (old.phase, None)
    if new_status or (new_phase and not _is_stuck(row.phase)):
        board.progressed(project)


def _next_status(project: Project, row: board.Row, status: str, now: float) -> str:
    """Take the reported status, unless the old one is settled. Only just after a commit may `working` follow that."""
    if row.status not in _SETTLED or status in _SETTLED:
        return status
    if row.status != "committed" or status != "working":
        return row.status
    seconds = project.config.broker.watcher.republish_working_ttl_seconds
    if seconds:
        seconds = max(seconds, 5)
    if now - row.status_at < seconds:
        return status
    return row.status


def _is_stuck(phase: str | None) -> bool:
    return str(phase).startswith(("stuck-", "context-bloat", "blocked-on-supervisor", "no-progress"))
