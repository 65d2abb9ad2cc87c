"""opencode's conversations, which are all in one SQLite database."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from paw.clis.profile import Env
from paw.clis.profiles.opencode import own_folder
from paw.clis.transcripts.history import Turn, tool_turn
from paw.clis.transcripts.records import get, parse


def find(conversation_id: str, env: Env) -> Path | None:
    return _database(env) if _query(env, "SELECT 1 FROM session WHERE id = ?", conversation_id) else None


def latest(worktree: str, since: float, env: Env) -> str | None:
    rows = _query(
        env,
        "SELECT id FROM session WHERE parent_id IS NULL AND directory IN (?, ?) AND time_created >= ?"
        " ORDER BY time_created DESC LIMIT 1",
        worktree,
        os.path.realpath(worktree),
        since * 1000,
    )
    return str(rows[0][0]) if rows else None


def turns(conversation_id: str, env: Env) -> list[Turn]:
    rows = _query(
        env,
        "SELECT message.data, part.data FROM message JOIN part ON part.message_id = message.id"
        " WHERE message.session_id = ? ORDER BY message.time_created, message.id, part.id",
        conversation_id,
    )
    found = []
    for message, part in (map(parse, row) for row in rows):
        if part.get("type") == "text" and (text := get(str, part, "text")):
            found.append(Turn("user" if message.get("role") == "user" else "assistant", text))
        elif part.get("type") == "tool":
            output = get(str, part, "state", "output") or get(str, part, "state", "error")
            found.append(tool_turn(get(str, part, "tool"), get(dict, part, "state", "input"), output))
    return found


def _database(env: Env) -> Path:
    return own_folder(env).absolute() / "opencode.db"


def _query(env: Env, sql: str, *values: object) -> list[Any]:
    """No rows if there is no such database."""
    try:
        with closing(sqlite3.connect(f"{_database(env).as_uri()}?mode=ro", uri=True)) as database:
            return database.execute(sql, values).fetchall()
    except sqlite3.Error:
        return []
