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


def get_specs(root: Path, settings: Settings, ignored: Ignored | None = None) -> Listing:
    specs, warnings = _pending(root, settings, ignored)
    return Listing([Summary(spec.id, spec.format, spec.title, spec.status, spec.path) for spec in specs], warnings)


def get_spec(root: Path, settings: Settings, id: str, ignored: Ignored | None = None) -> Detail | None:
    if not (found := _find(root, settings, id, ignored)):
        return None
    shelf, source = found
    documents = source.documents if source.is_folder else {source.name: source}
    artifacts = [
        Artifact(name if "/" in name else name.removesuffix(".md"), file.text) for name, file in documents.items()
    ]
    return Detail(id, shelf.name, source.path, artifacts)


def get_tasks(root: Path, settings: Settings, spec: str, ignored: Ignored | None = None) -> list[Step]:
    found = _find(root, settings, spec, ignored)
    return found[0].format.steps(found[1]) if found else []


def get_task(root: Path, settings: Settings, spec: str, id: str, ignored: Ignored | None = None) -> Step | None:
    return next((step for step in get_tasks(root, settings, spec, ignored) if step.id.lower() == id.lower()), None)


def get_dependency_graph(root: Path, settings: Settings, ignored: Ignored | None = None) -> Graph:
    specs, _ = _pending(root, settings, ignored)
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


def _shelf(root: Path, settings: Settings, ignored: Ignored | None) -> Shelf | None:
    try:
        return Shelf(root, settings, ignored=ignored)
    except NoSpecs:
        return None


def _pending(root: Path, settings: Settings, ignored: Ignored | None) -> tuple[list[Spec], list[str]]:
    if not (shelf := _shelf(root, settings, ignored)):
        return [], []
    return [spec for spec in shelf.read_all() if spec.status == "pending"], shelf.warnings


def _find(root: Path, settings: Settings, id: str, ignored: Ignored | None) -> tuple[Shelf, Source] | None:
    """The file or folder of this name, which costs no reading, or else the one that holds this id."""
    if not (shelf := _shelf(root, settings, ignored)):
        return None
    if source := next((source for source in shelf.sources if source.name == id), None):
        return shelf, source
    paths = [spec.path for spec in shelf.read_all() if spec.id == id]
    return next(((shelf, source) for source in shelf.sources if source.path in paths), None)
