"""Finds the pending specs, and picks among them by name."""

import importlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, cast

from paw.config.settings import Settings
from paw.errors import PawError
from paw.specs import markup
from paw.specs.model import Format, Spec
from paw.specs.source import Ignored, Source
from paw.system.git import Git
from paw.system.text import listed

MAX_LISTED = 30


class Discovery(NamedTuple):
    specs: list[Spec]  # the pending ones
    warnings: list[str]  # each names its file


class NoSpecs(PawError):
    """No spec format is configured, or its folder does not exist."""


class Shelf:
    """A repository's specs in one format. Files that `ignored` names are not read."""

    def __init__(
        self, root: Path, settings: Settings, format_override: str | None = None, ignored: Ignored | None = None
    ) -> None:
        if not (name := format_override or format_of(root, settings)):
            raise NoSpecs(
                "no spec format is configured; set `type` under [specs] in .git-paw/config.toml, "
                f"or pass --specs-format ({', '.join(formats())})"
            )
        if name not in formats():
            raise PawError(f"'{name}' is not a spec format; the formats are {', '.join(formats())}")
        self.name, self.warnings = name, list[str]()
        self.format = cast(Format, importlib.import_module(f"paw.specs.formats.{name}"))
        self.prefix = branch_prefix(settings)
        chosen = name != "caws" and settings.specs and settings.specs.dir
        groups = [[os.path.relpath(root / chosen, root)]] if chosen else self.format.FOLDERS
        self.folders = [Source(root, path, is_folder=True, ignored=ignored) for path in _folders(root, groups)]
        self.sources = [source for folder in self.folders for source in self.format.sources(folder)]

    def read(self, source: Source) -> list[Spec]:
        specs = self.format.read(source, self.prefix, lambda text: self.warnings.append(f"{source.path}: {text}"))
        return [spec._replace(format=self.name, source=source.name, path=source.path) for spec in specs]

    def read_all(self) -> list[Spec]:
        """Every spec that can be read, whatever its status. The others are named in `warnings`."""
        specs = []
        for source in self.sources:
            try:
                specs += self.read(source)
            except PawError as error:
                self.warnings.append(f"skipped {source.path}: {error}")
        if self.sources and not specs and not self.warnings:
            self.warnings.append(f"nothing in {self.folders[0].path} is a spec in the {self.name} format")
        return specs


def format_of(root: Path, settings: Settings) -> str | None:
    if settings.specs:
        return settings.specs.type
    return "caws" if (root / ".caws").is_dir() else None


def branch_prefix(settings: Settings) -> str:
    return settings.branch_prefix and settings.branch_prefix.rstrip("/") + "/"


def formats() -> list[str]:
    modules = Path(__file__).with_name("formats").iterdir()
    return sorted({module.stem for module in modules if module.name[0].isalpha()})


def discover(root: Path, settings: Settings, format_override: str | None = None) -> Discovery:
    shelf = Shelf(root, settings, format_override)
    specs = _on_own_branches(shelf.read_all())
    # What waiting for a name means: a finished spec adds no branch. A name that is no spec's is an agent's.
    awaited: dict[str, list[str]] = defaultdict(list)
    for spec in specs:
        for name in {spec.id, spec.source}:
            awaited[name] += [spec.branch] * (spec.status != "done")
    pending = [
        spec._replace(after=tuple({branch: 0 for name in spec.after for branch in awaited.get(name, [name])}))
        for spec in specs
        if spec.status == "pending"
    ]
    return Discovery(pending, shelf.warnings)


def select(specs: Sequence[Spec], names: Sequence[str]) -> list[Spec]:
    """The specs that these names stand for, each once, in the order named."""
    return list({(spec.path, spec.id): spec for name in names for spec in _named(specs, name.strip())}.values())


def uncommitted(git: Git, specs: Sequence[Spec]) -> list[str]:
    """The ids of the specs whose files differ from HEAD, so that a new worktree lacks them."""
    if not (folders := {os.path.dirname(spec.path) for spec in specs}):
        return []
    status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored")
    changed = set()
    for entry in git.names("--literal-pathspecs", *status, "--", *folders):
        if not entry.startswith("!!") or entry.lower().endswith(".md"):
            parts = entry[3:].split("/")
            changed |= {"/".join(parts[: depth + 1]) for depth in range(len(parts))}
    return [spec.id for spec in specs if os.path.normpath(spec.path) in changed]


def _folders(root: Path, groups: Sequence[Sequence[str]]) -> list[str]:
    for group in groups:
        if found := {(root / name).resolve(): name for name in group if (root / name).is_dir()}:
            return list(found.values())
    tried = " or ".join(name for group in groups for name in group)
    raise NoSpecs(f"the specs folder {tried} does not exist; create it, or set `dir` under [specs]")


def _on_own_branches(specs: list[Spec]) -> list[Spec]:
    """Where two would share a branch, as like tasks of two features do, each adds its source's name."""
    uses = Counter(spec.branch for spec in specs if spec.status != "done")
    return [
        spec._replace(branch=f"{spec.branch}-{markup.slug(spec.source)}") if uses[spec.branch] > 1 else spec
        for spec in specs
    ]


def _named(specs: Sequence[Spec], name: str) -> list[Spec]:
    found = [spec for spec in specs if spec.id == name] or [spec for spec in specs if spec.source == name]
    if not found and name.isdecimal():
        found = [spec for spec in specs if re.match(rf"0*{name.lstrip('0')}(?<=\d)(?!\d)", spec.id)]
    if len(paths := list(dict.fromkeys(spec.path for spec in found))) > 1:
        raise PawError(f"the spec name '{name}' is ambiguous; it could be {listed(paths, MAX_LISTED)}")
    if found := found or [spec for spec in specs if spec.id.startswith(f"{name}-")]:
        return found
    ids = sorted((spec.id for spec in specs), key=lambda id: name.lower() not in id.lower())
    raise PawError(f"no pending spec is named '{name}'; the pending specs are: {listed(ids, MAX_LISTED) or 'none'}")
