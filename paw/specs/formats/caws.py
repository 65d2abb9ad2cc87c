"""CAWS: each active spec in .caws/specs is one agent's work, and its acceptance criteria are its steps."""

from functools import lru_cache

from paw.governance import formats, yamltext
from paw.specs.model import Spec, Step, Warn
from paw.specs.source import Source

FOLDERS = [[".caws/specs"]]


def sources(folder: Source) -> list[Source]:
    return [child for child in folder.children if child.filename.endswith((".yaml", ".yml"))]


def read(source: Source, prefix: str, warn: Warn) -> list[Spec]:
    found = _parsed(source.text, source.filename)
    spec = Spec(found.id, prefix + found.id, found.title, source.text)
    if found.lifecycle_state == "active":
        return [spec]
    return [spec._replace(status="draft" if found.lifecycle_state == "draft" else "done")]


def steps(source: Source) -> list[Step]:
    found = _parsed(source.text, source.filename)
    closed = found.lifecycle_state == "closed"
    return [
        Step(one["id"], 1, False, f"Given {one['given']}, when {one['when']}, then {one['then']}", closed)
        for one in found.data["acceptance"]
    ]


@lru_cache(4096)
def _parsed(text: str, file: str) -> formats.Spec:
    return formats.spec_from(yamltext.parse(text, file), file)
