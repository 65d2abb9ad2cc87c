import sqlite3
import stat
from typing import NamedTuple

import pytest

from paw.errors import PawError
from paw.state import database, location
from paw.state.database import Database, Table
from paw.state.model import Session
from paw.state.tables import Space
from paw.system import bell

THINGS = Space("things", "session")


class Old(NamedTuple):
    name: str


class New(NamedTuple):
    name: str
    size: int = 3


def test_reading_creates_nothing_and_writing_is_private_atomic_and_heard(tmp_path):
    db = Database(tmp_path / "state")
    table = Table(db, THINGS, Old)
    assert table.all() == [] and not db.folder.exists()
    with db.listen() as bell:
        table.put("a", Old("x"))
        assert bell.wait(0)
        table.put("a", Old("x"))
        with pytest.raises(ZeroDivisionError), db.transaction():
            table.put("b", Old("y"))
            raise ZeroDivisionError
        assert not bell.wait(0)
    assert Table(db, THINGS, New).items() == {"a": New("x", 3)}
    assert stat.S_IMODE(db.path.stat().st_mode) == 0o600


def test_an_older_database_is_migrated_and_a_newer_one_refused(tmp_path, monkeypatch):
    Table(Database(tmp_path), THINGS, Old).put("a", Old("x"))
    with monkeypatch.context() as later:
        later.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, "CREATE TABLE more (x);"))
        assert Table(Database(tmp_path), THINGS, Old).all() == [Old("x")]
    assert sqlite3.connect(tmp_path / "state.db").execute("SELECT * FROM more").fetchall() == []
    with pytest.raises(PawError, match="newer git-paw"):
        Database(tmp_path).query("SELECT 1")


def test_a_kept_reading_gives_way_to_any_write_and_never_holds_what_was_rolled_back(tmp_path):
    db = Database(tmp_path)
    table = Table(db, THINGS, Old)
    table.put("a", Old("first"))
    table.items().clear()  # the caller's own copy
    assert table.all() == [Old("first")]

    Table(db, THINGS, Old).put("a", Old("same connection"))
    assert table.all() == [Old("same connection")]
    Table(Database(tmp_path), THINGS, Old).put("a", Old("another"))
    assert table.all() == [Old("another")]

    with pytest.raises(PawError), db.transaction():
        table.put("a", Old("undone"))
        assert table.all() == [Old("undone")]
        raise PawError("no")
    assert table.all() == [Old("another")]


def test_a_new_session_is_announced_only_once_it_can_be_seen(project):
    with bell.Listener(location.session_bells()) as listener:
        with project.db.transaction():
            project.open_session(Session("paw-shop", "stopped", 0, "secret"))
            assert not listener.wait(0)
        assert listener.wait(0)
