"""The database's formats: one script for each, applied in order. A released one is never edited."""

_FORMAT_1 = """
CREATE TABLE records (space TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, UNIQUE (space, key));
CREATE TABLE messages (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    type TEXT NOT NULL,
    sender TEXT NOT NULL,
    recipient TEXT,
    envelope TEXT NOT NULL
);
CREATE INDEX messages_by_recipient ON messages (recipient, seq) WHERE recipient IS NOT NULL;
CREATE INDEX messages_by_type ON messages (type, seq);
CREATE TABLE calls (id TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;
"""

# Format 2 gives each agent a uid. Until then the time of its creation stood in for one, under these names.
_UID_WAS = {
    "agents": "created_at",
    "migrations": "created_at",
    "pr_watch": "born",
    "scenarios.members": "enrolled",
    "triggers.spawned": "born",
}
_ADD_UID = """
UPDATE records SET value = json_set(value, '$.uid', coalesce(nullif(json_extract(value, '$.{was}'), 0), '') || '')
WHERE space = '{space}';
"""
_ADD_VERSION = "UPDATE records SET value = json_set(value, '$.version', '1.1.0') WHERE space = 'session';"
# A running program has checked the format only as it opened the database. One of format 1 does not have this
# function, so each of its writes fails.
_REFUSE_OLDER_WRITERS = """
CREATE TRIGGER {table}_{change} BEFORE {change} ON {table} WHEN writer_format() < 2
BEGIN SELECT RAISE(ABORT, 'this database belongs to a newer git-paw'); END;
"""


def _format_2() -> str:
    steps = [_ADD_UID.format(space=space, was=was) for space, was in _UID_WAS.items()]
    steps.append(_ADD_VERSION)
    for table in ("records", "messages", "calls"):
        steps += [_REFUSE_OLDER_WRITERS.format(table=table, change=change) for change in ("insert", "update", "delete")]
    return "".join(steps)


MIGRATIONS = (_FORMAT_1, _format_2())
