"""Answers questions about specs for those who only read. Where there are no specs, the answers are empty."""

from pathlib import Path
from typing import NamedTuple

from paw.config.settings import Settings
from paw.specs.discover import NoSpecs, Shelf
from paw.specs.model import Spec, Step
from paw.specs.source import Ignored, Source


class Summary(NamedTuple):
    id: str
    backend: str
    title: str
    status: str
    path: str


class Listing(NamedTuple):
    specs: list[Summary]
    warnings: list[str]


class Artifact(NamedTuple):
    name: str
    content: str


class Detail(NamedTuple):
    id: str
    backend: str
    path: str
    artifacts: list[Artifact]


class Node(NamedTuple):
    id: str
    backend: str


class Graph(NamedTuple):
    nodes: list[Node]
    edges: list[dict[str, str]]  # "from" depends on "to"


def opened(root: Path, settings: Settings, ignored: Ignored | None = None) -> Shelf | None:
    """What the questions below are asked of."""
    try:
        return Shelf(root, settings, ignored=ignored)
    except NoSpecs:
        return None


def get_specs(shelf: Shelf | None) -> Listing:
    specs, warnings = _pending(shelf)
    return Listing([Summary(spec.id, spec.format, spec.title, spec.status, spec.path) for spec in specs], warnings)


def get_spec(shelf: Shelf | None, id: str) -> Detail | None:
    if not shelf or not (source := _find(shelf, id)):
        return None
    documents = source.documents if source.is_folder else {source.name: source}
    artifacts = [
        Artifact(name if "/" in name else name.removesuffix(".md"), file.text) for name, file in documents.items()
    ]
    return Detail(id, shelf.name, source.path, artifacts)


def get_tasks(shelf: Shelf | None, spec: str) -> list[Step]:
    return shelf.format.steps(source) if shelf and (source := _find(shelf, spec)) else []


def get_task(shelf: Shelf | None, spec: str, id: str) -> Step | None:
    return next((step for step in get_tasks(shelf, spec) if step.id.lower() == id.lower()), None)


def get_dependency_graph(shelf: Shelf | None) -> Graph:
    specs, _ = _pending(shelf)
    edges = [
        {"from": spec.id, "to": other}
        for spec in specs
        for other in dict.fromkeys(map(str.strip, (*spec.links, *spec.after)))
        if other != spec.id
    ]
    return Graph([Node(spec.id, spec.format) for spec in specs], edges)


def constitution(root: Path, settings: Settings, format_override: str | None = None) -> str | None:
    """The constitution's path from the root: the configured one, or else Spec Kit's if it exists."""
    specs = settings.specs
    if settings.governance.constitution or (format_override or (specs and specs.type)) != "speckit":
        return settings.governance.constitution
    homes = [Path(specs.dir).parent] if specs and specs.dir else []
    paths = (home / "memory/constitution.md" for home in (*homes, Path(".specify")))
    return next((str(path) for path in paths if (root / path).is_file()), None)


def _pending(shelf: Shelf | None) -> tuple[list[Spec], list[str]]:
    if not shelf:
        return [], []
    return [spec for spec in shelf.read_all() if spec.status == "pending"], shelf.warnings


def _find(shelf: Shelf, id: str) -> Source | None:
    """The file or folder of this name, which costs no reading, or else the one that holds this id."""
    if source := next((source for source in shelf.sources if source.name == id), None):
        return source
    paths = [spec.path for spec in shelf.read_all() if spec.id == id]
    return next((source for source in shelf.sources if source.path in paths), None)
