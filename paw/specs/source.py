"""The files and folders that specs are read from. `checkouts` keeps every read inside the repository."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from paw.errors import PawError
from paw.system import checkouts, files

Ignored = Callable[[str], bool]  # is asked about a file's real, absolute path
MAX_BYTES = 4 << 20
MAX_DEPTH = 12
_MARKDOWN = (".md", ".markdown")
_CONTRACTS = (".yaml", ".yml", ".json", ".graphql", ".proto", ".txt")


class Source:
    def __init__(self, root: Path, path: str, is_folder: bool, ignored: Ignored | None = None) -> None:
        self.root = root
        self.path = path  # from the root
        self.is_folder = is_folder
        self.ignored = ignored
        self.filename = os.path.basename(path)
        self.is_markdown = not is_folder and self.filename.lower().endswith(_MARKDOWN)

    @property
    def name(self) -> str:
        return self.filename if self.is_folder else os.path.splitext(self.filename)[0]

    @cached_property
    def children(self) -> list["Source"]:
        """List what a folder holds, by name, less what is hidden."""
        try:
            names = checkouts.names(self.root, self.path)
        except OSError as error:
            raise PawError(f"cannot read {self.path}: {error.strerror}") from error
        if not names and not os.path.exists(self._location):
            raise PawError(f"cannot read {self.path}: it is a broken link")
        return [self._child(name) for name in names if not name.startswith(".")]

    @property
    def folders(self) -> list["Source"]:
        """List the folders in here, and the broken links that may stand for some."""
        return [child for child in self.children if child.is_folder]

    @cached_property
    def documents(self) -> dict[str, "Source"]:
        """Find a folder's Markdown files and contracts at any depth, by their path within it."""
        found = {}
        for file in self._files_below():
            name = file.path.removeprefix(f"{self.path}/")
            is_contract = name.startswith("contracts/") and name.endswith(_CONTRACTS)
            if file.is_markdown or is_contract:
                found[name if "/" in name else name.lower()] = file
        return dict(sorted(found.items()))

    def document(self, name: str) -> "Source":
        if name not in self.documents:
            raise PawError(f"it has no {name}")
        return self.documents[name]

    @cached_property
    def text(self) -> str:
        if self.ignored or os.path.islink(self._location):
            self._check_target()
        text = checkouts.read_text(self.root, self.path, MAX_BYTES)
        if text is None:
            raise PawError(f"{self.filename} is a broken link")
        if "\0" in text:
            raise PawError(f"{self.filename} is not UTF-8 text; save it as UTF-8")
        return text

    @property
    def _location(self) -> str:
        return f"{self.root}/{self.path}"

    def _check_target(self) -> None:
        """Refuse what is in the checkout but is no spec, such as a link named notes.md that leads to .env."""
        real = self.root.resolve().joinpath(*files.real_parts(self.root, self.path))
        if real.suffix.lower() != Path(self.path).suffix.lower():
            raise PawError(f"{self.path} is a link to another kind of file")
        if self.ignored and self.ignored(str(real)):
            raise PawError(f"git ignores {self.filename}")

    def _child(self, name: str) -> "Source":
        location = f"{self._location}/{name}"
        is_folder = os.path.isdir(location)
        if not is_folder and "." not in name:
            is_folder = not os.path.exists(location)  # a broken link, which is reported as a folder would be
        return Source(self.root, f"{self.path}/{name}", is_folder, self.ignored)

    def _files_below(self) -> list["Source"]:
        """List the files at any depth. A folder that links lead to twice is visited once."""
        found = []
        waiting = [self]
        visited = set()
        for folder in waiting:
            if folder.path.count("/") - self.path.count("/") > MAX_DEPTH:
                raise PawError(f"its folders are nested more than {MAX_DEPTH} deep")
            children = folder.children
            status = os.stat(folder._location)
            if (status.st_dev, status.st_ino) in visited:
                continue
            visited.add((status.st_dev, status.st_ino))
            waiting += folder.folders
            found += [child for child in children if not child.is_folder]
        return found
