"""The record of which values in a repository's config the person has consented to."""

import json
from typing import Any, NamedTuple

from paw.state import tables
from paw.state.database import Database, Table


class Consent(NamedTuple):
    value: str


def missing(db: Database, values: dict[str, Any]) -> dict[str, Any]:
    """Return those of the values, by dotted key, that have no consent."""
    given = _table(db).items()
    return {key: value for key, value in values.items() if given.get(key) != Consent(as_text(value))}


def record(db: Database, values: dict[str, Any]) -> None:
    """Store consent to exactly these values."""
    with db.transaction():
        for key, value in values.items():
            _table(db).put(key, Consent(as_text(value)))


def as_text(value: Any) -> str:
    """Write a value the way it is stored and shown."""
    return json.dumps(value, sort_keys=True, default=str)


def _table(db: Database) -> Table[Consent]:
    return Table(db, tables.CONSENT, Consent)
