"""Finds the spec that governs a checkout or a path.

Three records can say so: CAWS's registry of worktrees, the spec's own `worktree` line, and git-paw's agents.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from paw.caws import scope
from paw.caws.formats import Spec
from paw.caws.schema import Data, Missing
from paw.caws.store import Store
from paw.state.model import Agent
from paw.state.project import Project


class Registered(NamedTuple):
    """A checkout's place in the registry. One that is not there has no name and an empty entry."""

    name: str | None
    entry: Data


def folder_of(store: Store, name: str, entry: Data) -> str:
    """Return a registered worktree's folder. If that is gone, look for an agent that took its branch elsewhere."""
    folder = os.path.join(store.root, entry.get("path", f".caws/worktrees/{name}"))
    if os.path.isdir(folder):
        return folder
    for agent in store.project.agents.all():
        if agent.branch == entry.get("branch"):
            return str(agent.worktree)
    return folder


def place_of(project: Project, folder: str) -> str | None:
    """Say where a registered worktree is, or None if it is gone. A remote agent's is on its host."""
    if os.path.isdir(folder):
        return folder
    agent = agent_at(project, Path(folder))
    if agent and agent.host:
        return agent.place
    return None


def folders(store: Store, entries: dict[str, Data]) -> dict[str, str]:
    """Map the names of registered worktrees to their folders."""
    return {name: folder_of(store, name, entry) for name, entry in entries.items()}


def entry_at(store: Store, entries: dict[str, Data], checkout: Path) -> Registered:
    """Look a checkout up in the registry."""
    names = {folder: name for name, folder in folders(store, entries).items()}
    wanted = str(checkout)
    name = names.get(wanted)
    if name:
        return Registered(name, entries[name])
    for folder, name in names.items():
        if name and os.path.realpath(folder) == wanted:
            return Registered(name, entries[name])
    return Registered(None, {})


def agent_at(project: Project, checkout: Path) -> Agent | None:
    """Return the agent that works in a checkout."""
    for agent in project.agents.all():
        if agent.worktree == checkout:
            return agent
    return None


def assigned(project: Project, agent: Agent) -> str | None:
    """Return the id of the spec that an agent was launched for, unless that is of another format."""
    task = project.tasks.get(agent.id)
    if task and task.spec_format not in (None, "caws"):
        return None
    return agent.spec_id


def spec_id_at(store: Store, checkout: Path) -> str | None:
    """Return the id of a checkout's spec.

    git-paw's own record counts too, so an agent does not get free by losing its registry entry.
    """
    spec_id = entry_at(store, store.registry(), checkout).entry.get("specId")
    if spec_id:
        return str(spec_id)
    agent = agent_at(store.project, checkout)
    if not agent:
        return None
    return assigned(store.project, agent)


def governing(store: Store, checkout: Path) -> Spec | scope.Decision | None:
    """Return the checkout's spec, a refusal if it has half a binding, or None if it has none."""
    name, entry = entry_at(store, store.registry(), checkout)
    spec_id = entry.get("specId")
    if spec_id:
        with suppress(Missing):
            spec = store.spec(spec_id)
            if spec.worktree == name:
                return spec

    agent = agent_at(store.project, checkout)
    if agent:
        spec_id = spec_id or assigned(store.project, agent)
        if spec_id:
            return store.spec(spec_id, archived=True)
    elif name and not spec_id:
        spec_id = _spec_that_names(store, name)
    if not spec_id:
        return None
    message = f"worktree {name} and spec {spec_id} do not name each other; run `git paw claim --spec ID` in it"
    return scope.Decision("scope.no_authority.binding_one_sided", message)


def _spec_that_names(store: Store, worktree: str) -> str | None:
    for spec in store.specs().valid:
        if spec.worktree == worktree:
            return spec.id
    return None


def claimants(store: Store, path: str) -> list[Spec]:
    """List the active specs, bound to a worktree, whose `scope.in` covers a path."""
    bindings = {(entry.get("specId"), name) for name, entry in store.registry().items()}
    if not bindings:
        return []
    found = []
    for spec in store.specs().valid:
        if spec.lifecycle_state != "active" or (spec.id, spec.worktree) not in bindings:
            continue
        if not scope.covered(spec.scope_in, path):
            continue
        if not any(scope.excludes(entry, path) for entry in spec.scope_out):
            found.append(spec)
    return found
