"""Which spec governs a checkout or a path."""

import os
from pathlib import Path
from typing import NamedTuple

from paw.governance import scope
from paw.governance.formats import Spec
from paw.governance.schema import Data, Missing
from paw.governance.store import Store
from paw.state.model import Agent
from paw.state.project import Project


class ScopeAnswer(NamedTuple):
    """The field names are those of CAWS's JSON."""

    decision: str
    rule: str
    path: str
    normalizedPath: str
    bindingState: str  # bound, one_sided or unbound
    mode: str
    source: str | None  # how the spec was chosen
    boundSpecId: str | None
    matchedPattern: str | None
    message: str


def folder_of(store: Store, name: str, entry: Data) -> str:
    return os.path.join(store.root, entry.get("path", f".caws/worktrees/{name}"))


def entry_at(store: Store, entries: dict[str, Data], checkout: Path) -> tuple[str | None, Data]:
    """The registry's name for a checkout, and its entry."""
    folders, wanted = {folder_of(store, name, entry): name for name, entry in entries.items()}, str(checkout)
    name = folders.get(wanted) or next((folders[at] for at in folders if os.path.realpath(at) == wanted), None)
    return name, entries[name] if name else {}


def agent_at(project: Project, checkout: Path) -> Agent | None:
    return next((agent for agent in project.agents.all() if agent.path == str(checkout)), None)


def assigned(project: Project, agent: Agent) -> str | None:
    """The spec that an agent was launched for, unless that is of another format."""
    task = project.tasks.get(agent.id)
    return None if task and task.spec_format not in (None, "caws") else agent.spec_id


def spec_id_at(store: Store, checkout: Path) -> str | None:
    """git-paw's own record counts too, so an agent does not get free by losing its registry entry."""
    if spec_id := entry_at(store, store.registry(), checkout)[1].get("specId"):
        return str(spec_id)
    agent = agent_at(store.project, checkout)
    return assigned(store.project, agent) if agent else None


def governing(store: Store, checkout: Path) -> Spec | scope.Decision | None:
    """The checkout's spec; a refusal if it has half a binding; None if it has none."""
    name, entry = entry_at(store, entries := store.registry(), checkout)
    spec = None
    if spec_id := entry.get("specId"):
        try:
            if (spec := store.spec(spec_id)).worktree == name:
                return spec
        except Missing:
            pass
    if agent := agent_at(store.project, checkout):
        if spec_id := spec_id or assigned(store.project, agent):
            return store.spec(spec_id, archived=True)
    elif name in entries and not spec_id:
        spec_id = next((spec.id for spec in store.specs()[0] if spec.worktree == name), None)
    if not spec_id:
        return None
    message = f"worktree {name} and spec {spec_id} do not name each other; run `git paw claim --spec ID` in it"
    return scope.Decision("scope.no_authority.binding_one_sided", message)


def claimants(store: Store, path: str) -> list[Spec]:
    """The active specs, bound to a worktree, whose `scope.in` covers a path."""
    bound = {(entry.get("specId"), name) for name, entry in store.registry().items()}
    return [
        spec
        for spec in (store.specs()[0] if bound else [])
        if (spec.id, spec.worktree) in bound and spec.lifecycle_state == "active"
        if scope.covered(spec.scope_in, path) and not any(scope.under(out, path) for out in spec.scope_out)
    ]


def explain(project: Project, path: str, spec_id: str | None = None) -> ScopeAnswer:
    """The scope decision for a path, given from the root, by the named spec or else the caller's."""
    store, clean = Store(project), scope.normalized(path)
    source, inner, chosen = None, path, scope.invalid(path)
    found: Spec | scope.Decision | None = chosen
    if spec_id:
        source, found = "spec", store.spec(spec_id)
    elif not chosen:
        source, inner, found = _chosen(store, clean)
    unbound = scope.Decision(
        "scope.no_authority.unbound",
        "no spec is bound here; pass --spec ID, or run `git paw claim --spec ID` in a worktree",
    )
    spec = found if isinstance(found, Spec) else None
    decision = scope.decide(inner, found, store.policy()) if isinstance(found, Spec) else found or unbound
    state = "bound" if spec else "one_sided" if decision.rule.endswith("one_sided") else "unbound"
    return ScopeAnswer(
        *(decision.decision, decision.rule, path, scope.normalized(inner), state),
        *("authoritative" if spec else "union", source, spec.id if spec else None),
        *(decision.pattern, decision.message),
    )


def _chosen(store: Store, path: str) -> tuple[str | None, str, Spec | scope.Decision | None]:
    """How the spec was found, the path as its worktree sees it, and the spec."""
    if store.project.here and (found := governing(store, store.project.here)):
        return "cwd", path, found
    folders = [Path(folder_of(store, name, entry)) for name, entry in store.registry().items()]
    for folder in sorted(folders, reverse=True):
        if folder in (store.root / path).parents:
            return "path", str((store.root / path).relative_to(folder)), governing(store, folder)
    if len(specs := claimants(store, path)) > 1:
        message = f"{', '.join(spec.id for spec in specs)} all cover {path}; choose one with --spec"
        return None, path, scope.Decision("scope.no_authority.ambiguous_binding", message)
    return ("scope_in", path, specs[0]) if specs else (None, path, None)
