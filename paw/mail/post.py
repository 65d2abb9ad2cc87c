"""Publishing: one transaction checks a message, logs it, updates the board and queues its delivery."""

import hashlib
import time
from collections.abc import Callable
from typing import Any

from paw.errors import Forbidden
from paw.mail import board, deliveries, log, protocol
from paw.mail.log import EVERYONE, Entry, Envelope
from paw.state.model import SUPERVISOR, agent_id
from paw.state.project import Project

MAX_WAIT_SECONDS = 60  # of a long poll
_SETTLED = ("done", "verified", "blocked", "committed")  # these yield only to each other


def publish(project: Project, message: Any, caller: str = SUPERVISOR, *, wakes: bool = True, tag: str = "") -> int:
    """Returns the sequence number.

    Feedback that does not wake is handed over at the end of a turn, unless withdrawn by its `tag` before then.
    """
    return prepared(project, message, caller, wakes=wakes, tag=tag)()


def prepared(project: Project, message: Any, caller: str, *, wakes: bool = True, tag: str = "") -> Callable[[], int]:
    """Checks the message and asks git what it must; the function returned only writes to the database."""
    envelope = protocol.validate(message)
    kind, fields = protocol.KINDS[envelope["type"]], protocol.fields(envelope)
    sender = _member(fields.get(kind.speaker, SUPERVISOR))
    if caller != SUPERVISOR and kind.owner_only:
        raise Forbidden(f"authority required: a worker may not publish {envelope['type']}")
    if caller not in (SUPERVISOR, sender):
        raise Forbidden(f"{caller} may not speak as {sender}")
    recipient = kind.to if kind.to in (EVERYONE, SUPERVISOR, None) else _member(fields.get(kind.to, SUPERVISOR))
    artifact = fields["status"] if envelope["type"] == "agent.artifact" else None
    finished = _tip(project, sender) if artifact == "done" else None

    def write() -> int:
        with project.db.transaction():
            if envelope["type"] == "agent.question":
                return _ask(project, envelope, sender)
            seq = log.append(project.db, envelope, sender, recipient)
            _update_board(project, sender, fields)
            if (text := _spoken(sender, fields)) and recipient and project.agents.get(recipient):
                waking = wakes and envelope["type"] != "agent.blocked"
                deliveries.queue(project, recipient, text, caller, wakes=waking, tag=tag, seq=seq)
            if finished:
                project.agents.update(sender, done_tip=finished)
            if artifact == "committed" and project.config.supervisor.verify_on_commit_nudge:
                publish(project, {"type": "supervisor.verify-now", "branch_id": sender})
            return seq

    return write


def inbox(project: Project, owner: str, seq: int) -> list[Entry]:
    """The next page of an inbox. Reading consumes nothing."""
    if agent := project.agents.get(owner):
        joined = agent.first_seq
    else:
        joins = [entry.joined for entry in board.watched(project).all() if entry.agent_id == owner]
        joins += [row.joined] if (row := board.roster(project).get(owner)) else []
        joined = 0 if owner == SUPERVISOR else min(joins, default=log.head(project.db))
    return log.inbox(project.db, owner, seq, joined)


def events(project: Project, seq: int) -> list[Entry]:
    """The next page of the log, as the protocol knows it."""
    return log.since(project.db, seq, list(protocol.KINDS))


def events_page(project: Project, entries: list[Entry], seq: int) -> dict[str, Any]:
    """The epoch is the session's: the log outlives the broker, so a restart is no reason to read it again."""
    session = project.session
    return {
        "entries": [{"seq": one.seq, "timestamp_unix_secs": int(one.at), "message": one.envelope} for one in entries],
        "last_seq": log.cursor(entries, seq),
        "epoch": int(session.created_at * 1000) if session else 0,
    }


def await_events(project: Project, seq: int, seconds: float, abandoned: Callable[[], object]) -> dict[str, Any]:
    """The next page, once there is one, and how the wave stands. Without a session there is nothing to wait for."""
    if not project.session or project.session.status == "stopped":
        return events_page(project, events(project, seq), seq) | {"wave": None, "no_session": True}
    entries = project.db.until(lambda: events(project, seq), min(seconds, MAX_WAIT_SECONDS), abandoned)
    return events_page(project, entries, seq) | {"wave": board.wave(project)}


def _member(name: str) -> str:
    """`feat/x` and `feat-x` are one member, and no name can pose as a topic or as everyone."""
    return name if name.isascii() and name.replace("-", "").isalnum() else agent_id(name)


def _tip(project: Project, member: str) -> str | None:
    agent = project.agents.get(member)
    return project.git.tip(agent.branch) if agent else None


def _ask(project: Project, envelope: Envelope, sender: str) -> int:
    """A question that is already waiting is logged again, but not put again."""
    text = envelope["payload"]["question"]
    key = hashlib.blake2s(ascii((sender, text)).encode()).hexdigest()
    repeated = board.questions(project).get(key)
    seq = log.append(project.db, envelope, sender, None if repeated else SUPERVISOR)
    if not repeated:
        board.questions(project).put(key, board.Question(sender, text, seq, time.time()))
    return seq


def _spoken(sender: str, fields: dict[str, Any]) -> str | None:
    """What the recipient's CLI is told."""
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
    kind, now = fields["type"].removeprefix("agent."), time.time()
    if kind in ("artifact", "verified", "feedback", "advanced-main"):
        board.progressed(project)
    if kind == "intent":
        intent = board.Intent(fields["files"], fields["summary"], now, fields["valid_for_seconds"])
        board.intents(project).put(sender, intent)
    if kind == "answer":
        board.close_questions(project, _member(fields["agent_id"]))
    if kind == "verified":
        board.roster(project).update(_member(fields["agent_id"]), status="verified", status_at=now)
    if kind not in ("status", "artifact", "blocked", "intent"):
        return
    old = board.roster(project).get(sender) or board.Row("", now, joined=log.head(project.db))
    status = _next_status(project, old, fields.get("status", kind), now)
    row = old._replace(status=status, seen_at=now, cli=fields.get("cli", old.cli), phase=fields.get("phase"))
    if kind == "status":
        row = row._replace(message=fields["message"] or old.message, modified_files=fields["modified_files"])
    if status != old.status or kind == "artifact":
        row = row._replace(status_at=now)
    board.roster(project).put(sender, row)
    if status != old.status or (row.phase not in (old.phase, None) and not _is_stuck(row.phase)):
        board.progressed(project)


def _next_status(project: Project, row: board.Row, status: str, now: float) -> str:
    if row.status not in _SETTLED or status in _SETTLED:
        return status
    ttl = project.config.broker.watcher.republish_working_ttl_seconds
    resumed = (row.status, status) == ("committed", "working") and now - row.status_at < (ttl and max(ttl, 5))
    return status if resumed else row.status


def _is_stuck(phase: str | None) -> bool:
    return str(phase).startswith(("stuck-", "context-bloat", "blocked-on-supervisor", "no-progress"))
