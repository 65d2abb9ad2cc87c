"""The repository's SQLite database. Every committed change rings the bell."""

import json
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from paw.errors import PawError
from paw.state import tables
from paw.state.migrations import MIGRATIONS
from paw.state.tables import Space
from paw.system import bell, files

T = TypeVar("T", bound=tuple[Any, ...])
V = TypeVar("V")


class Database:
    """One connection, shared by a process's threads. Reading creates nothing; the first write does."""

    def __init__(self, folder: Path, read_only: bool = False) -> None:
        self._read_only = read_only
        self.folder = folder
        self.path = folder / "state.db"
        self._bells = folder / "bells"
        self._lock = threading.RLock()
        self._ring: Callable[[], None] = partial(bell.ring, self._bells)
        self._connection: sqlite3.Connection | None = None
        self._after_commit: list[Callable[[], None]] = []

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._lock:
            if not self._connection and not self.path.exists():
                return []
            return self._connect().execute(sql, values).fetchall()

    def revision(self) -> tuple[int, int] | None:
        """Return a value that changes with every write by any process, or None if there is no committed state.

        Inside a transaction there is none, since a rollback would not change the value.
        """
        with self._lock:
            if not self._connection or self._connection.in_transaction:
                return None
            by_others = self._connection.execute("PRAGMA data_version").fetchone()[0]
            return by_others, self._connection.total_changes

    def execute(self, sql: str, *values: object) -> sqlite3.Cursor:
        with self.transaction():
            return self._connect().execute(sql, values)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make changes all or nothing. This may be nested. Other threads wait, so run no program inside it."""
        with self._lock:
            connection = self._connect()
            if connection.in_transaction:
                yield
                return
            before = connection.total_changes
            after_commit: list[Callable[[], None]] = []
            self._after_commit = after_commit
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield
            changed = connection.total_changes != before
        if changed:
            self._ring()
        for action in after_commit:
            action()

    def after_commit(self, action: Callable[[], None]) -> None:
        """Do something once others can see the transaction that is under way; with none, now."""
        with self.transaction():
            self._after_commit.append(action)

    def tune_for_load(self) -> None:
        """Suit the broker: a burst of changes rings once, and the write-ahead log is folded in less often."""
        self._ring = bell.coalescing(self._bells)
        self.query("PRAGMA wal_autocheckpoint = 8000")
        self.query("PRAGMA journal_size_limit = 67108864")  # or it would keep the size of its largest transaction

    def listen(self) -> bell.Listener:
        """Return a listener that hears of each change, by any process."""
        return bell.Listener(self._bells)

    def until(self, condition: Callable[[], V], timeout: float, abandoned: Callable[[], object] = bool) -> V:
        """Wait for changes until the condition has a true value; see `Listener.until`."""
        value = condition()
        if value or timeout <= 0:
            return value
        with self.listen() as listener:
            return listener.until(condition, timeout, abandoned)

    def holds(self, space: Space) -> bool:
        """Say whether a table has records, for callers that would rather not import its owner to find out."""
        return bool(self.query("SELECT 1 FROM records WHERE space = ? LIMIT 1", space.name))

    def forget_agent(self, agent_id: str) -> None:
        """Delete an agent's record from every table that lasts as long as an agent."""
        with self.transaction():
            for name in tables.lasting("agent"):
                self.execute("DELETE FROM records WHERE space = ? AND key = ?", name, agent_id)

    def forget_session(self) -> None:
        """Delete all but the tables that last as long as the repository."""
        kept = tables.lasting("repository")
        with self.transaction():
            self.execute(f"DELETE FROM records WHERE space NOT IN ({', '.join('?' * len(kept))})", *kept)
            self.execute("DELETE FROM messages")
            self.execute("DELETE FROM calls")

    def _connect(self) -> sqlite3.Connection:
        if not self._connection:
            self._connection = self._open_read_only() if self._read_only else self._open()
        return self._connection

    def _open_read_only(self) -> sqlite3.Connection:
        """Connect without writing. An ordinary connection would fold the write-ahead log in as it closed."""
        is_in_use = Path(f"{self.path}-shm").exists()
        mode = "mode=ro&readonly_shm=1" if is_in_use else "immutable=1"
        address = f"{self.path.as_uri()}?{mode}"
        connection = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
        self._version(connection)
        return connection

    def _open(self) -> sqlite3.Connection:
        """Connect, first making the database or bringing it up to date."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not self.path.exists():  # closing a descriptor of an open database would drop its locks
            self.path.touch(mode=0o600)
        connection = sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)
        connection.create_function("writer_format", 0, MIGRATIONS.__len__, deterministic=True)
        if self._version(connection) != len(MIGRATIONS):
            self._migrate(connection)
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    def _migrate(self, connection: sqlite3.Connection) -> None:
        with files.locked(self.folder / "migrate.lock", 60):
            version = self._version(connection)
            connection.execute("PRAGMA journal_mode = WAL")
            for number, step in enumerate(MIGRATIONS[version:], version + 1):
                connection.executescript(f"BEGIN IMMEDIATE; {step} PRAGMA user_version = {number}; COMMIT")

    def _version(self, connection: sqlite3.Connection) -> int:
        """Return the database's format, and refuse one that is newer than this program."""
        row = connection.execute("PRAGMA user_version").fetchone()
        version = int(row[0])
        if version > len(MIGRATIONS):
            raise PawError(f"{self.path} was written by a newer git-paw; upgrade this one")
        return version


class _Reading(NamedTuple):
    """All records of a table, as they stood at this revision of the database or a later one."""

    revision: tuple[int, int] | None
    by_text: dict[str, Any]
    by_key: dict[str, Any]


class Table(Generic[T]):
    """Flat NamedTuples stored by key, in the order in which they were first put.

    Fields are kept by name, so one that has a default can be added without a migration.
    """

    def __init__(self, db: Database, space: Space, shape: type[T]) -> None:
        self._db = db
        self._space = space.name
        self._shape: Any = shape
        self._last_read = _Reading(None, {}, {})

    def get(self, key: str) -> T | None:
        rows = self._db.query("SELECT value FROM records WHERE space = ? AND key = ?", self._space, key)
        return self._decode(rows[0][0]) if rows else None

    def items(self) -> dict[str, T]:
        """Return the records by key. They are read again only if the database has changed since the last call."""
        revision = self._db.revision()
        last = self._last_read
        if revision and revision == last.revision:
            return dict(last.by_key)
        rows = self._db.query("SELECT key, value FROM records WHERE space = ? ORDER BY rowid", self._space)
        # A long queue has more agents than the shared cache holds.
        by_text = {text: last.by_text.get(text) or self._decode(text) for _, text in rows}
        by_key = {key: by_text[text] for key, text in rows}
        self._last_read = _Reading(revision, by_text, by_key)
        return dict(by_key)

    def all(self) -> list[T]:
        return list(self.items().values())

    def put(self, key: str, value: T) -> None:
        self._db.execute(
            "INSERT INTO records VALUES (?, ?, ?) "
            "ON CONFLICT (space, key) DO UPDATE SET value = excluded.value WHERE value != excluded.value",
            self._space,
            key,
            json.dumps(self._to_fields(value)),
        )

    def update(self, key: str, /, **changes: object) -> T | None:
        """Change some fields, leaving the others to whoever else is changing them. None if it is gone."""
        with self._db.transaction():
            value = self.get(key)
            if value is not None:
                value = self._shape._replace(value, **changes)
                self.put(key, value)
            return value

    def delete(self, key: str) -> None:
        self._db.execute("DELETE FROM records WHERE space = ? AND key = ?", self._space, key)

    def clear(self) -> None:
        self._db.execute("DELETE FROM records WHERE space = ?", self._space)

    def _decode(self, text: str) -> T:
        decode = _remembered if len(text) < 4096 else _decoded
        value: T = decode(self._from_fields, self._shape, text)
        return value

    @staticmethod
    def _to_fields(value: Any) -> dict[str, Any]:
        return dict(zip(value._fields, value, strict=True))

    @staticmethod
    def _from_fields(shape: Any, stored: dict[str, Any]) -> Any:
        return shape(**{name: stored[name] for name in shape._fields if name in stored})


def _decoded(from_fields: Callable[[Any, dict[str, Any]], Any], shape: Any, text: str) -> Any:
    return from_fields(shape, json.loads(text))


# The broker's loops read the same unchanged agents again and again. So never change a list in a record in place.
_remembered = lru_cache(maxsize=512)(_decoded)
