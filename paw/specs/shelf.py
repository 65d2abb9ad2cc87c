"""A repository's specs in one format: where they are, and what reading them gives."""

import importlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from paw.config.settings import Settings
from paw.errors import PawError
from paw.specs.model import Format, Problem, Spec
from paw.specs.source import Ignored, Source


class NoSpecs(PawError):
    """No spec format is configured, or its folder does not exist."""


class Shelf:
    """The files that may be specs. Those that `ignored` names are not read."""

    def __init__(
        self, root: Path, settings: Settings, format_override: str | None = None, ignored: Ignored | None = None
    ) -> None:
        name = format_override or format_of(root, settings)
        if not name:
            raise NoSpecs(
                "no spec format is configured; set `type` under [specs] in .git-paw/config.toml, "
                f"or pass --specs-format ({', '.join(formats())})"
            )
        if name not in formats():
            raise PawError(f"'{name}' is not a spec format; the formats are {', '.join(formats())}")
        self.name = name
        self.format = cast(Format, importlib.import_module(f"paw.specs.formats.{name}"))
        self.prefix = branch_prefix(settings)
        self.problems: list[Problem] = []

        candidates = self.format.FOLDERS
        if name != "caws" and settings.specs and settings.specs.dir:
            candidates = [[_configured_folder(root, settings.specs.dir)]]
        self.folders = [Source(root, path, is_folder=True, ignored=ignored) for path in _existing(root, candidates)]
        self.sources = [source for folder in self.folders for source in self.format.sources(folder)]

    def read_all(self) -> list[Spec]:
        """Read every spec, whatever its status. What cannot be read is added to `problems`."""
        specs = []
        for source in self.sources:
            try:
                specs += self._read(source)
            except PawError as error:
                self.problems.append(Problem(source.name, f"skipped {source.path}: {error}"))
        if self.sources and not specs and not self.problems:
            text = f"nothing in {self.folders[0].path} is a spec in the {self.name} format"
            self.problems.append(Problem(None, text))
        return specs

    def _read(self, source: Source) -> list[Spec]:
        def warn(text: str) -> None:
            self.problems.append(Problem(source.name, f"{source.path}: {text}"))

        specs = self.format.read(source, self.prefix, warn)
        return [spec._replace(format=self.name, source=source.name, path=source.path) for spec in specs]


def format_of(root: Path, settings: Settings) -> str | None:
    if settings.specs:
        return settings.specs.type
    return "caws" if (root / ".caws").is_dir() else None


def branch_prefix(settings: Settings) -> str:
    if not settings.branch_prefix:
        return ""
    return settings.branch_prefix.rstrip("/") + "/"


def formats() -> list[str]:
    modules = Path(__file__).with_name("formats").iterdir()
    return sorted({module.stem for module in modules if module.name[0].isalpha()})


def _configured_folder(root: Path, folder: str) -> str:
    path = os.path.relpath(root / folder, root)
    if not (root / path).resolve().is_relative_to(root.resolve()):
        raise PawError(f"the specs folder {folder} is outside the repository; set `dir` under [specs] to one inside")
    return path


def _existing(root: Path, groups: Sequence[Sequence[str]]) -> list[str]:
    """Return the folders of the first group that has any. One that is a link to another counts once."""
    for group in groups:
        found = {(root / name).resolve(): name for name in group if (root / name).is_dir()}
        if found:
            return list(found.values())
    tried = " or ".join(name for group in groups for name in group)
    raise NoSpecs(f"the specs folder {tried} does not exist; create it, or set `dir` under [specs]")
