"""The files that operations may show: those that git lists, so none that is ignored, in `.git` or outside."""

import os
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.system import checkouts
from paw.system.git import Git

MAX_BYTES = 1 << 20
_LIST_FILES = ("ls-files", "-z", "-t", "--cached", "--deleted", "--others", "--exclude-standard")


class Withheld(PawError):
    """A path that is missing, or that is not shown."""


class Unavailable(NamedTuple):
    """What an operation returns in place of a document, where that is an answer and no failure."""

    reason: str


class Checkout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.git = Git(root, {"GIT_LITERAL_PATHSPECS": "1"})
        self._listed: dict[str, set[str]] = {}

    def relative(self, path: str | None) -> str:
        """Return where a path really leads, from the root."""
        real = Path(os.path.realpath(self.root / (path or "")))
        if not real.is_relative_to(self.root):
            raise Withheld(f"{path} leads outside the repository")
        return str(real.relative_to(self.root))

    def files(self, path: str | None = None) -> list[str]:
        """List the files at or under a path, tracked or not."""
        entries = self.git.names(*_LIST_FILES, "--", self.relative(path))
        known = {entry[2:] for entry in entries}
        deleted = {entry[2:] for entry in entries if entry.startswith("R")}
        return sorted(known - deleted)

    def text(self, path: str) -> str:
        """Read a text file that git lists."""
        name = self.relative(path)
        if (self.root / name).is_file() and name not in self.files(name):
            raise Withheld(f"{path} is ignored by git, or is not one of this repository's own files")
        return self._read(name)

    def texts(self, listed: list[str]) -> dict[str, str]:
        """Read paths that `files` gave. Only a link among them needs another look."""
        texts = {}
        for name in listed:
            is_link = self.relative(name) != name
            texts[name] = self.text(name) if is_link else self._read(name)
        return texts

    def ignored(self, location: str) -> bool:
        """Say whether git leaves out the file at a real path. It is asked once for each top folder."""
        name = os.path.relpath(location, self.root)
        top = name.partition("/")[0]
        if top not in self._listed:
            self._listed[top] = set(self.files(top))
        return name not in self._listed[top]

    def commit_of(self, name: str) -> str | None:
        """Find a branch's tip or any commit. Only the id goes on to git, so a name can never be an option."""
        return self.git.tip(name) or self.git.commit_of(name)

    def _read(self, name: str) -> str:
        path = self.root / name
        if not path.is_file():
            raise Withheld(f"{name} is not a file of the repository")
        if path.stat().st_size > MAX_BYTES:
            raise Withheld(f"{name} is larger than {MAX_BYTES >> 20} MiB")
        text = checkouts.read_text(self.root, name, MAX_BYTES) or ""
        if "\0" in text:
            raise Withheld(f"{name} is not text")
        return text
