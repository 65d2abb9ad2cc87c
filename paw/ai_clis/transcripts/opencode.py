"""opencode's conversations, which are all in one SQLite database. A sandboxed agent has one of its own."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from paw.ai_clis.home import STORES, Tenant
from paw.ai_clis.profile import Env
from paw.ai_clis.profiles.opencode import own_database, own_folder
from paw.ai_clis.transcripts.history import Turn, tool_turn
from paw.ai_clis.transcripts.records import get, parse
from paw.errors import PawError

# Of another database, a sandboxed agent's gets these tables whole: the schema's version and the person's login.
_WHOLE = ("migration", "data_migration", "__drizzle_migrations", "account", "account_state", "control_account")
_FAMILY = "(SELECT id FROM main.session WHERE id = :id OR parent_id = :id)"


def find(conversation_id: str, env: Env) -> Path | None:
    for database in _databases(env):
        if _query(database, "SELECT 1 FROM session WHERE id = ?", conversation_id):
            return database
    return None


def latest(worktree: str, since: float, env: Env) -> str | None:
    asked = "SELECT time_created, id FROM session WHERE parent_id IS NULL AND directory IN (?, ?) AND time_created >= ?"
    rows = []
    for database in _databases(env):
        rows += _query(database, asked, worktree, os.path.realpath(worktree), since * 1000)
    started = [(time, str(name)) for time, name in rows if isinstance(time, int)]
    return max(started)[1] if started else None


def adopt(tenant: Tenant, conversation_id: str | None) -> None:
    """Start the agent's own database with the login, and with the conversation that it had outside the sandbox."""
    import tempfile

    own = own_database(tenant.folder, tenant.env)
    usual = _usual(tenant.env)
    if os.path.lexists(own) or not usual.exists():
        return
    with tempfile.TemporaryDirectory(dir=own.parent.parent) as folder:
        draft = Path(folder, own.name)
        try:
            _extract(usual, draft, conversation_id)
        except sqlite3.Error as error:
            raise PawError(f"cannot read opencode's database {usual}: {error}") from error
        draft.replace(own)


def _extract(usual: Path, draft: Path, conversation_id: str | None) -> None:
    with closing(sqlite3.connect(f"{usual.as_uri()}?mode=ro", uri=True)) as source:
        listing = "SELECT type, name, sql FROM sqlite_master WHERE sql IS NOT NULL AND name NOT LIKE 'sqlite_%'"
        schema = source.execute(listing).fetchall()
        with closing(sqlite3.connect(draft)) as target, target:
            for kind, name, statement in schema:
                target.execute(statement)
                if kind != "table":
                    continue
                columns = [row[0] for row in source.execute("SELECT name FROM pragma_table_info(?)", [name])]
                wanted = _wanted_rows(name, columns)
                rows = source.execute(f'SELECT * FROM "{name}" WHERE {wanted}', {"id": conversation_id})
                target.executemany(f'INSERT INTO "{name}" VALUES ({", ".join("?" * len(columns))})', rows)


def _wanted_rows(table: str, columns: list[str]) -> str:
    """Return the SQL condition for them. A table that is not known to belong to the agent stays empty."""
    if table in _WHOLE:
        return "1"
    if table == "session":
        return f"id IN {_FAMILY}"
    if table == "project":
        return "id IN (SELECT project_id FROM main.session WHERE id = :id)"
    for column in ("session_id", "aggregate_id"):
        if column in columns:
            return f"{column} IN {_FAMILY}"
    return "0"


def turns(conversation_id: str, env: Env) -> list[Turn]:
    database = find(conversation_id, env)
    if not database:
        return []
    rows = _query(
        database,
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


def _usual(env: Env) -> Path:
    return own_folder(env).absolute() / "opencode.db"


def _databases(env: Env) -> list[Path]:
    """List those of sandboxed agents first: a conversation that is in both went on there."""
    usual = _usual(env)
    return [*sorted(usual.parent.glob(f"{STORES}/*/opencode.db")), usual]


def _query(database: Path, sql: str, *values: object) -> list[Any]:
    """Return no rows if there is no such database."""
    if database.is_symlink() and database.parent.parent.name == STORES:
        return []
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            return connection.execute(sql, values).fetchall()
    except sqlite3.Error:
        return []
