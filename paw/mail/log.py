"""The one append-only, sequenced message log. An inbox or a topic is a view of it."""

import json
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from paw.state.database import Database

Envelope = dict[str, Any]
EVERYONE = "*"  # as a recipient: every inbox but the sender's
WORK_SAVED = "paw.saved"  # the type of the message that tells the person of a worktree that a host has lost
PAGE = 1000
_COLUMNS = "seq, at, type, sender, recipient, envelope"


class Entry(NamedTuple):
    seq: int
    at: float
    type: str
    sender: str
    recipient: str | None  # None: only logged
    envelope: Envelope


def append(db: Database, envelope: Envelope, sender: str, recipient: str | None) -> int:
    """Log a message, and return its sequence number."""
    cursor = db.execute(
        "INSERT INTO messages (at, type, sender, recipient, envelope) VALUES (?, ?, ?, ?, ?)",
        time.time(),
        envelope["type"],
        sender,
        recipient,
        json.dumps(envelope),
    )
    return cursor.lastrowid or 0


def head(db: Database) -> int:
    """Return the highest sequence number ever given out."""
    rows = db.query("SELECT seq FROM sqlite_sequence WHERE name = 'messages'")
    if not rows:
        return 0
    return int(rows[0][0])


def since(db: Database, seq: int, types: Sequence[str] = (), limit: int = PAGE) -> list[Entry]:
    """Return the next page after `seq`, oldest first."""
    if not types:
        return _select(db, "seq > ? ORDER BY seq LIMIT ?", seq, limit)
    # A page of each type, read from its index, and then the first page of all those.
    # ?1 is the limit, ?2 the sequence number, and the types follow.
    pages = [
        f"SELECT seq FROM (SELECT seq FROM messages WHERE type = ?{number} AND seq > ?2 ORDER BY seq LIMIT ?1)"
        for number in range(3, len(types) + 3)
    ]
    union = " UNION ALL ".join(pages)
    return _select(db, f"seq IN ({union} ORDER BY seq LIMIT ?1) ORDER BY seq", limit, seq, *types)


def latest(db: Database, limit: int, types: Sequence[str] = ()) -> list[Entry]:
    """Return the last entries, oldest first."""
    if not types:
        return _select(db, "1 ORDER BY seq DESC LIMIT ?", limit)[::-1]
    found = []
    for kind in types:
        found += _select(db, "type = ? ORDER BY seq DESC LIMIT ?", kind, limit)
    return sorted(found)[-limit:]


def addressed(db: Database, recipient: str, seq: int, limit: int = PAGE) -> list[Entry]:
    """Return the next page of what is addressed to one recipient."""
    return _select(db, "recipient = ? AND seq > ? ORDER BY seq LIMIT ?", recipient, seq, limit)


def addressed_to_any(db: Database, recipients: Sequence[str], seq: int, limit: int) -> list[Entry]:
    """Return the next page of what is addressed to any of these, as it stood at one moment."""
    newest = head(db)
    found = []
    for recipient in recipients:
        found += addressed(db, recipient, seq, limit)
    return [entry for entry in sorted(found) if entry.seq <= newest][:limit]


def broadcasts(db: Database, seq: int, reader: str, limit: int) -> list[Entry]:
    """Return the next page of what the others have sent to everyone."""
    return _select(db, "recipient = ? AND seq > ? AND sender != ? ORDER BY seq LIMIT ?", EVERYONE, seq, reader, limit)


def expire(db: Database, kind: str, before: float) -> None:
    """Drop a type's old entries, a page at a time so that no publisher waits long."""
    oldest = "SELECT seq FROM messages WHERE type = ? ORDER BY seq LIMIT ?"
    while True:
        deleted = db.execute(f"DELETE FROM messages WHERE seq IN ({oldest}) AND at < ?", kind, PAGE, before)
        if deleted.rowcount < PAGE:
            return
        time.sleep(0.01)


def cursor(entries: Sequence[Entry], seq: int) -> int:
    """Return where to read on from. It never goes backwards."""
    return entries[-1].seq if entries else seq


def _select(db: Database, condition: str, *values: object) -> list[Entry]:
    rows = db.query(f"SELECT {_COLUMNS} FROM messages WHERE {condition}", *values)
    entries = []
    for seq, at, kind, sender, recipient, envelope in rows:
        entries.append(Entry(seq, at, kind, sender, recipient, json.loads(envelope)))
    return entries
