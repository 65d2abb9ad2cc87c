"""Text documents that agents share. They outlive the session."""

import re
import time
from typing import NamedTuple

from paw.errors import PawError, UsageError
from paw.state import tables
from paw.state.database import Database, Table
from paw.state.model import SUPERVISOR
from paw.state.project import Project
from paw.system import files
from paw.system.text import one_line

MAX_BYTES = 8 << 20
MAX_KEY_LENGTH = 512
# Keys read as relative paths, and are safe to use as such.
_BAD_KEY = r"(?i)^-|[\\*?\[:]|(^|/)(\.{0,2}|\.git|store\.lock)(/|$)"


class Document(NamedTuple):
    key: str
    size: int  # in bytes
    updated_at: float
    author: str


class _Body(NamedTuple):
    text: str


class Store:
    """A repository's documents, given its project's database; or else those that all repositories share."""

    def __init__(self, db: Database | None = None) -> None:
        self._db = db or Database(files.data_folder() / "shared")
        self._index = Table(self._db, tables.STORE, Document)  # apart, so that listing reads no body
        self._bodies = Table(self._db, tables.STORE_BODIES, _Body)

    @classmethod
    def every(cls) -> dict[str, "Store"]:
        """Return the shared store, and by its folder that of each repository that has had a session."""
        stores = {"shared": cls()}
        for project in Project.known():
            stores[str(project.root)] = cls(project.db)
        return stores

    def put(self, key: str, text: str, author: str = SUPERVISOR) -> None:
        """Write a document. The same text again changes neither its time nor its author."""
        check_key(key)
        size = len(text.encode(errors="replace"))
        if size > MAX_BYTES:
            raise PawError(f"'{key}' would be larger than {MAX_BYTES >> 20} MiB; split it over several keys")
        with self._db.transaction():
            if self._bodies.get(key) != _Body(text):
                self._bodies.put(key, _Body(text))
                self._index.put(key, Document(key, size, time.time(), author))

    def append(self, key: str, line: str, author: str = SUPERVISOR) -> None:
        """Add a line to a document, which need not exist yet."""
        with self._db.transaction():
            body = self._bodies.get(check_key(key))
            text = body.text if body else ""
            if text and not text.endswith("\n"):
                text += "\n"
            self.put(key, text + line.removesuffix("\n") + "\n", author)

    def get(self, key: str) -> str:
        """Return a document's text, or raise if there is none."""
        body = self._bodies.get(check_key(key))
        if not body:
            raise PawError(f"the store has no document '{key}'; `store list` shows what it has")
        return body.text

    def remove(self, key: str) -> None:
        with self._db.transaction():
            self.get(key)  # which raises if there is none
            self._bodies.delete(key)
            self._index.delete(key)

    def documents(self, prefix: str = "") -> list[Document]:
        return sorted(document for document in self._index.all() if document.key.startswith(prefix))


def check_key(key: str) -> str:
    """Return the key, or raise if it would not be a safe relative path."""
    if len(key) > MAX_KEY_LENGTH or not key.isprintable() or re.search(_BAD_KEY, key):
        raise UsageError(
            f"'{one_line(key, 60)}' is not a key; use a relative path such as notes/api.md, of at most "
            f"{MAX_KEY_LENGTH} characters, without . .. .git \\ * ? [ or :"
        )
    return key
