"""Operations on the documents that agents share: a repository's, or with `shared` those of all repositories.

The shared store needs no repository, so `project` may be None for it.
"""

from collections.abc import Callable
from typing import NamedTuple

from paw.errors import UsageError
from paw.mail.store import Document, Store
from paw.ops.operation import once, operation
from paw.state.caller import Caller
from paw.state.project import Project


class Found(NamedTuple):
    place: str  # the repository's folder, or "shared"
    document: Document


@operation("member", "writes")
def put(project: Project | None, caller: Caller, key: str, text: str, shared: bool = False) -> None:
    """Store a document."""
    _write(project, caller, shared, lambda store: store.put(key, text, caller.speaker))


@operation("member", "writes")
def append(project: Project | None, caller: Caller, key: str, line: str, shared: bool = False) -> None:
    """Add a line to a document, making it if need be."""
    _write(project, caller, shared, lambda store: store.append(key, line, caller.speaker))


@operation("member", "destroys")
def remove(project: Project | None, caller: Caller, key: str, shared: bool = False) -> None:
    """Remove a document."""
    _write(project, caller, shared, lambda store: store.remove(key))


@operation("anyone", "reads")
def get(project: Project | None, caller: Caller, key: str, shared: bool = False) -> str:
    """Return a document's text."""
    return _open(project, shared).get(key)


@operation("anyone", "reads")
def listed(
    project: Project | None, caller: Caller, prefix: str = "", shared: bool = False, everywhere: bool = False
) -> list[Found]:
    """List the documents whose keys start with `prefix`, in one store or in all."""
    if everywhere:
        stores = Store.every()
    elif project and not shared:
        stores = {str(project.root): Store(project.db)}
    else:
        stores = {"shared": _open(project, shared)}
    found = []
    for place, store in stores.items():
        found += [Found(place, document) for document in store.documents(prefix)]
    return found


def _open(project: Project | None, shared: bool) -> Store:
    if shared:
        return Store()
    if not project:
        raise UsageError("outside a repository there is only the shared store; pass --shared")
    return Store(project.db)


def _write(project: Project | None, caller: Caller, shared: bool, change: Callable[[Store], None]) -> None:
    store = _open(project, shared)
    if not project:
        change(store)
        return
    if not shared:
        project.register()  # so that `store list --all` finds it
    once(project, caller, lambda: change(store))
