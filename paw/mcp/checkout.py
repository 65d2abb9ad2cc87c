"""The files that MCP may show: those that git lists, so none that is ignored, in `.git` or outside."""

import os
from pathlib import Path

from paw.errors import PawError
from paw.system import checkouts
from paw.system.git import Git

MAX_BYTES = 1 << 20


class Withheld(PawError):
    """A path that is missing, or that is not shown."""


class Checkout:
    def __init__(self, root: Path) -> None:
        self.root, self.git = root, Git(root, {"GIT_LITERAL_PATHSPECS": "1"})
        self._listed: dict[str, set[str]] = {}

    def relative(self, path: str | None) -> str:
        """Where a path really leads, from the root."""
        real = Path(os.path.realpath(self.root / (path or "")))
        if not real.is_relative_to(self.root):
            raise Withheld(f"{path} leads outside the repository")
        return str(real.relative_to(self.root))

    def files(self, path: str | None = None) -> list[str]:
        """Those at or under a path, tracked or not."""
        listing = ("ls-files", "-z", "-t", "--cached", "--deleted", "--others", "--exclude-standard")
        entries = self.git.names(*listing, "--", self.relative(path))
        return sorted({entry[2:] for entry in entries} - {entry[2:] for entry in entries if entry[0] == "R"})

    def text(self, path: str) -> str:
        if (self.root / (name := self.relative(path))).is_file() and name not in self.files(name):
            raise Withheld(f"{path} is ignored by git, or is not one of this repository's own files")
        return self._read(name)

    def texts(self, listed: list[str]) -> dict[str, str]:
        """Of paths that `files` gave. Only a link among them needs another look."""
        return {name: self._read(name) if self.relative(name) == name else self.text(name) for name in listed}

    def ignored(self, location: str) -> bool:
        """For asking about many files, by their real paths. git lists each top folder once."""
        name = os.path.relpath(location, self.root)
        if (top := name.partition("/")[0]) not in self._listed:
            self._listed[top] = set(self.files(top))
        return name not in self._listed[top]

    def _read(self, name: str) -> str:
        if not (path := self.root / name).is_file():
            raise Withheld(f"{name} is not a file of the repository")
        if path.stat().st_size > MAX_BYTES:
            raise Withheld(f"{name} is larger than {MAX_BYTES >> 20} MiB")
        text = checkouts.read_text(self.root, name, MAX_BYTES) or ""
        if "\0" in text:
            raise Withheld(f"{name} is not text")
        return text
