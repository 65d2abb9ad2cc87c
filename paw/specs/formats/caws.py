"""CAWS: each active spec in .caws/specs is one agent's work, and its acceptance criteria are its steps."""

from functools import lru_cache

from paw.caws import binding, formats
from paw.caws.store import Store
from paw.specs.model import Problem, Spec, Status, Step, Warn
from paw.specs.source import Source
from paw.state.project import Project

FOLDERS = [[".caws/specs"]]
_STATUSES: dict[str, Status] = {"draft": "draft", "active": "pending", "closed": "done", "archived": "done"}


def sources(folder: Source) -> list[Source]:
    return [child for child in folder.children if child.filename.endswith((".yaml", ".yml"))]


def read(source: Source, prefix: str, warn: Warn) -> list[Spec]:
    return [_spec(_parsed(source.text, source.filename), source.text, prefix)]


def unclaimed(project: Project, prefix: str) -> tuple[list[Spec], list[Problem]]:
    """Return the active specs that no worktree is bound to, and why each other file is not launched."""
    store = Store(project)
    registry = store.registry()
    found, unreadable = store.specs()
    problems = [Problem(None, text) for text in unreadable]
    free = []
    for one in found:
        if one.lifecycle_state != "active":
            continue
        folders = binding.holders(store, registry, one.id)
        if folders:
            problems.append(Problem(one.id, f"{one.id} is being worked on in {min(folders.values())}"))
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
    return Spec(found.id, prefix + found.id, found.title, text, _STATUSES[found.lifecycle_state])


@lru_cache(4096)
def _parsed(text: str, file: str) -> formats.Spec:
    from paw.caws import yamltext

    return formats.spec_from(yamltext.parse(text, file), file)
