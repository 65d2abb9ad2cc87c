"""Which spec governs a checkout or a path."""

import os
from pathlib import Path

from paw.caws import scope
from paw.caws.formats import Spec
from paw.caws.schema import Data, Missing
from paw.caws.store import Store
from paw.state.model import Agent
from paw.state.project import Project


def folder_of(store: Store, name: str, entry: Data) -> str:
    if os.path.isdir(folder := os.path.join(store.root, entry.get("path", f".caws/worktrees/{name}"))):
        return folder
    moved = (agent.path for agent in store.project.agents.all() if agent.branch == entry.get("branch"))
    return next(moved, folder)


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
        if scope.covered(spec.scope_in, path) and not any(scope.excludes(out, path) for out in spec.scope_out)
    ]
