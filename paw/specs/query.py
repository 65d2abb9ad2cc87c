"""Answers questions about specs for those who only read. Where there are no specs, the answers are empty."""

from pathlib import Path
from typing import NamedTuple

from paw.config.settings import Settings
from paw.specs import discover
from paw.specs.model import Spec, Step
from paw.specs.shelf import NoSpecs, Shelf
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
    """Open the shelf that the questions below are asked of, if the repository has one."""
    try:
        return Shelf(root, settings, ignored=ignored)
    except NoSpecs:
        return None


def get_specs(shelf: Shelf | None) -> Listing:
    if not shelf:
        return Listing([], [])
    specs, warnings = discover.choose(shelf.read_all(), shelf.problems, names=())
    summaries = [Summary(spec.id, spec.format, spec.title, spec.status, spec.path) for spec in specs]
    return Listing(summaries, warnings)


def get_spec(shelf: Shelf | None, id: str) -> Detail | None:
    source = _find(shelf, id) if shelf else None
    if not shelf or not source:
        return None
    documents = source.documents if source.is_folder else {source.name: source}
    artifacts = []
    for name, file in documents.items():
        shown = name if "/" in name else name.removesuffix(".md")
        artifacts.append(Artifact(shown, file.text))
    return Detail(id, shelf.name, source.path, artifacts)


def get_tasks(shelf: Shelf | None, spec: str) -> list[Step]:
    source = _find(shelf, spec) if shelf else None
    if not shelf or not source:
        return []
    return shelf.format.steps(source)


def get_task(shelf: Shelf | None, spec: str, id: str) -> Step | None:
    for step in get_tasks(shelf, spec):
        if step.id.lower() == id.lower():
            return step
    return None


def get_dependency_graph(shelf: Shelf | None) -> Graph:
    graph = Graph([], [])
    if not shelf:
        return graph
    for spec in shelf.read_all():
        if spec.status == "pending":
            graph.nodes.append(Node(spec.id, spec.format))
            graph.edges.extend({"from": spec.id, "to": other} for other in _dependencies(spec))
    return graph


def constitution(root: Path, settings: Settings, format_override: str | None = None) -> str | None:
    """Return the constitution's path from the root: the configured one, or else Spec Kit's if it exists."""
    specs = settings.specs
    is_speckit = (format_override or (specs and specs.type)) == "speckit"
    if settings.governance.constitution or not is_speckit:
        return settings.governance.constitution
    homes = [Path(".specify")]
    if specs and specs.dir:
        homes.insert(0, Path(specs.dir).parent)
    for home in homes:
        path = home / "memory/constitution.md"
        if (root / path).is_file():
            return str(path)
    return None


def _dependencies(spec: Spec) -> list[str]:
    names = dict.fromkeys(name.strip() for name in (*spec.links, *spec.after))
    return [name for name in names if name != spec.id]


def _find(shelf: Shelf, id: str) -> Source | None:
    """Find the file or folder of this name, which costs no reading, or else the one that holds this id."""
    for source in shelf.sources:
        if source.name == id:
            return source
    paths = [spec.path for spec in shelf.read_all() if spec.id == id]
    for source in shelf.sources:
        if source.path in paths:
            return source
    return None
