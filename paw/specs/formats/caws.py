"""CAWS: each active spec in .caws/specs is one agent's work, and its acceptance criteria are its steps."""

from functools import lru_cache

from paw.governance import binding, formats
from paw.governance.store import Store
from paw.specs.model import Spec, Step, Warn
from paw.specs.source import Source
from paw.state.project import Project

FOLDERS = [[".caws/specs"]]


def sources(folder: Source) -> list[Source]:
    return [child for child in folder.children if child.filename.endswith((".yaml", ".yml"))]


def read(source: Source, prefix: str, warn: Warn) -> list[Spec]:
    return [_spec(_parsed(source.text, source.filename), source.text, prefix)]


def unclaimed(project: Project, prefix: str) -> tuple[list[Spec], list[str]]:
    """The active specs that no worktree is bound to, and why each other file is not launched."""
    store, free = Store(project), []
    entries, (found, problems) = store.registry(), store.specs()
    for one in (one for one in found if one.lifecycle_state == "active"):
        if folders := binding.holders(store, entries, one.id):
            problems.append(f"{one.id} is being worked on in {min(folders.values())}")
        else:
            text = store.text(one.file).removeprefix("\ufeff")
            free.append(_spec(one, text, prefix)._replace(format="caws", path=one.file))
    return free, problems


def steps(source: Source) -> list[Step]:
    found = _parsed(source.text, source.filename)
    closed = found.lifecycle_state == "closed"
    return [
        Step(one["id"], 1, False, f"Given {one['given']}, when {one['when']}, then {one['then']}", closed)
        for one in found.data["acceptance"]
    ]


def _spec(found: formats.Spec, text: str, prefix: str) -> Spec:
    spec = Spec(found.id, prefix + found.id, found.title, text)
    if found.lifecycle_state == "active":
        return spec
    return spec._replace(status="draft" if found.lifecycle_state == "draft" else "done")


@lru_cache(4096)
def _parsed(text: str, file: str) -> formats.Spec:
    from paw.governance import yamltext

    return formats.spec_from(yamltext.parse(text, file), file)
