"""The one append-only, sequenced message log. An inbox or a topic is a view of it."""

import json
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from paw.state.database import Database

Envelope = dict[str, Any]
EVERYONE = "*"  # as a recipient: every inbox but the sender's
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
    """The highest sequence number ever given out."""
    rows = db.query("SELECT seq FROM sqlite_sequence WHERE name = 'messages'")
    return rows[0][0] if rows else 0


def since(db: Database, seq: int, types: Sequence[str] = (), limit: int = PAGE) -> list[Entry]:
    """The next page after `seq`, oldest first."""
    if not types:
        return _select(db, "seq > ? ORDER BY seq LIMIT ?", seq, limit)
    page = "SELECT seq FROM (SELECT seq FROM messages WHERE type = ? AND seq > ?2 ORDER BY seq LIMIT ?1)"
    pages = " UNION ALL ".join(page.replace("type = ?", f"type = ?{at}") for at in range(3, len(types) + 3))
    return _select(db, f"seq IN ({pages} ORDER BY seq LIMIT ?1) ORDER BY seq", limit, seq, *types)


def latest(db: Database, limit: int, types: Sequence[str] = ()) -> list[Entry]:
    """The last entries, oldest first."""
    if not types:
        return _select(db, "1 ORDER BY seq DESC LIMIT ?", limit)[::-1]
    pages = (_select(db, "type = ? ORDER BY seq DESC LIMIT ?", kind, limit) for kind in types)
    return sorted(entry for page in pages for entry in page)[-limit:]


def addressed(db: Database, recipient: str, seq: int, limit: int = PAGE) -> list[Entry]:
    return _select(db, "recipient = ? AND seq > ? ORDER BY seq LIMIT ?", recipient, seq, limit)


def addressed_to_any(db: Database, recipients: Sequence[str], seq: int, limit: int) -> list[Entry]:
    """Return the next page of what is addressed to any of these, as it stood at one moment."""
    newest = head(db)
    found = [entry for recipient in recipients for entry in addressed(db, recipient, seq, limit)]
    return [entry for entry in sorted(found) if entry.seq <= newest][:limit]


def broadcasts(db: Database, seq: int, reader: str, limit: int) -> list[Entry]:
    """Return the next page of what the others have sent to everyone."""
    return _select(db, "recipient = ? AND seq > ? AND sender != ? ORDER BY seq LIMIT ?", EVERYONE, seq, reader, limit)


def expire(db: Database, kind: str, before: float) -> None:
    """Drop a type's old entries, a page at a time so that no publisher waits long."""
    oldest = "SELECT seq FROM messages WHERE type = ? ORDER BY seq LIMIT ?"
    while db.execute(f"DELETE FROM messages WHERE seq IN ({oldest}) AND at < ?", kind, PAGE, before).rowcount == PAGE:
        time.sleep(0.01)


def cursor(entries: Sequence[Entry], seq: int) -> int:
    """Where to read on from. It never goes backwards."""
    return entries[-1].seq if entries else seq


def _select(db: Database, condition: str, *values: object) -> list[Entry]:
    rows = db.query(f"SELECT {_COLUMNS} FROM messages WHERE {condition}", *values)
    return [Entry._make((*row[:5], json.loads(row[5]))) for row in rows]
