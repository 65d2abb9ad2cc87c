"""The files and folders that specs are read from, kept inside the repository whatever links they hold."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from paw.errors import PawError
from paw.system import files

Ignored = Callable[[str], bool]  # is asked about a file's real, absolute path
MAX_BYTES = 4 << 20
MAX_DEPTH = 12
_MARKDOWN = (".md", ".markdown")
_CONTRACTS = (".yaml", ".yml", ".json", ".graphql", ".proto", ".txt")


class Source:
    def __init__(
        self, root: Path, path: str, is_folder: bool, linked: bool = True, ignored: Ignored | None = None
    ) -> None:
        self.root, self.path, self.is_folder, self.ignored = root, path, is_folder, ignored
        self.linked = linked  # whether it may lead elsewhere than its path says
        self.filename = path.rpartition("/")[2]
        self.is_markdown = not is_folder and self.filename.lower().endswith(_MARKDOWN)

    @property
    def name(self) -> str:
        return self.filename if self.is_folder else os.path.splitext(self.filename)[0]

    @cached_property
    def children(self) -> list["Source"]:
        """What a folder holds, by name, less what is hidden."""
        try:
            with os.scandir(self._location()) as entries:
                shown = sorted((entry for entry in entries if entry.name[0] != "."), key=lambda e: e.name)
        except OSError as error:
            raise PawError(f"cannot read {self.path}: {error.strerror}") from error
        return [self._child(entry) for entry in shown]

    @property
    def folders(self) -> list["Source"]:
        """The folders in here, and the broken links that may stand for some."""
        return [child for child in self.children if child.is_folder]

    @cached_property
    def documents(self) -> dict[str, "Source"]:
        """A folder's Markdown files and contracts at any depth, by their path within it."""
        found, waiting, seen = {}, [self], set()
        for folder in waiting:
            if folder.path.count("/") - self.path.count("/") > MAX_DEPTH:
                raise PawError(f"its folders are nested more than {MAX_DEPTH} deep")
            if (location := folder._location()) in seen:
                continue
            seen.add(location)
            waiting += folder.folders
            for child in folder.children:
                name = child.path[len(self.path) + 1 :]
                contract = name.startswith("contracts/") and name.endswith(_CONTRACTS) and not child.is_folder
                if child.is_markdown or contract:
                    found[name if "/" in name else name.lower()] = child
        return dict(sorted(found.items()))

    def document(self, name: str) -> "Source":
        if name not in self.documents:
            raise PawError(f"it has no {name}")
        return self.documents[name]

    @cached_property
    def text(self) -> str:
        if not os.path.isfile(location := self._location()):
            raise PawError(f"{self.filename} is not a file, or is a broken link")
        if self.ignored and self.ignored(location):
            raise PawError(f"git ignores {self.filename}")
        if os.path.getsize(location) > MAX_BYTES:
            raise PawError(f"{self.filename} is larger than {MAX_BYTES >> 20} MiB")
        if "\0" in (text := files.read_text(Path(location))):
            raise PawError(f"{self.filename} is not UTF-8 text; save it as UTF-8")
        return text

    def _child(self, entry: os.DirEntry[str]) -> "Source":
        path, linked = f"{self.path}/{entry.name}", entry.is_symlink()
        if linked and not os.path.exists(entry.path):
            return Source(self.root, path, "." not in entry.name)
        return Source(self.root, path, entry.is_dir(), linked, self.ignored)

    def _location(self) -> str:
        location = f"{self.root}/{self.path}"
        if not self.linked:
            return location
        real, root = Path(os.path.realpath(location)), self.root.resolve()
        if not real.is_relative_to(root) or ".git" in str(real.relative_to(root)).lower().split("/"):
            raise PawError(f"{self.path} leads outside the repository's files")
        if not self.is_folder and real.suffix.lower() != Path(location).suffix.lower():
            raise PawError(f"{self.path} is a link to another kind of file")
        return str(real)
