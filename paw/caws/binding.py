"""Binding a worktree to a spec, as its agent is launched, and unbinding it."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from paw.caws import authority, identity
from paw.caws.formats import stamp
from paw.caws.schema import Data, Malformed, Missing
from paw.caws.store import Draft, Store
from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project


def holders(store: Store, entries: dict[str, Data], spec_id: str) -> dict[str, str]:
    """The folders, by name, of the worktrees that still exist and are bound to a spec."""
    folders = {
        name: authority.folder_of(store, name, entry)
        for name, entry in entries.items()
        if entry.get("specId") == spec_id
    }
    return {name: folder for name, folder in folders.items() if os.path.isdir(folder)}


def bind(project: Project, agent: Agent) -> None:
    """Bind and claim an agent's worktree for its spec. A repeat undoes no takeover, rebinding or landing."""
    if not (spec_id := authority.assigned(project, agent)):
        return
    store = Store(project)
    with store.changing() as draft:
        entries = store.registry()
        name, entry = authority.entry_at(store, entries, agent.worktree)
        spec_id = entry.get("specId", spec_id)
        if name and store.spec(spec_id, archived=True).lifecycle_state != "active":
            return
        owner = identity.session_of(agent.id)
        name = name or register(draft, entries, agent.worktree, agent.branch, agent.base, owner)
        attach(store, draft, entries, name, spec_id)
        draft.register(entries)


def release(project: Project, agent: Agent) -> None:
    """Undo `bind` when an agent is removed. A spec that did not land stays active, free for another."""
    release_at(project, agent.worktree)


def release_at(project: Project, checkout: Path) -> str | None:
    store = Store(project)
    if not authority.entry_at(store, store.registry(), checkout)[0]:
        return None
    with store.changing() as draft:
        entries = store.registry()
        if name := authority.entry_at(store, entries, checkout)[0]:
            forget(store, draft, entries, name)
    return name


def forget(store: Store, draft: Draft, entries: dict[str, Data], name: str) -> None:
    _unbind(store, draft, entry := entries.pop(name), name)
    draft.register(entries)
    draft.record(
        "worktree_destroyed",
        None,
        worktree_name=name,
        branch=entry.get("branch") or name,
        path=authority.folder_of(store, name, entry),
        spec_id=entry.get("specId"),
    )


def register(draft: Draft, entries: dict[str, Data], path: Path, branch: str, base: str, owner: Data) -> str:
    name = stem = re.sub(r"[^A-Za-z0-9_-]+", "-", branch).strip("-") or "worktree"
    for number in range(2, len(entries) + 2):
        name = f"{stem}-{number}" if name in entries else name
    place = {"branch": branch, "baseBranch": base, "path": str(path)}
    entries[name] = {"owner": owner, "last_heartbeat": stamp(time.time()), **place}
    facts = {"name": name, "branch": branch, "base_branch": base, "path": str(path)}
    draft.record("worktree_created", None, **facts, owner_session_id=owner["session_id"])
    return name


def attach(store: Store, draft: Draft, entries: dict[str, Data], name: str, spec_id: str) -> None:
    spec, entry = store.spec(spec_id), entries[name]
    if spec.lifecycle_state != "active":
        raise PawError(f"{spec_id} is {spec.lifecycle_state}; only an active spec can be given a worktree")
    if taken := [folder for other, folder in holders(store, entries, spec_id).items() if other != name]:
        raise PawError(f"{spec_id} is being worked on in {taken[0]}; land, remove or release that first")
    for gone in [other for other in entries if other != name and entries[other].get("specId") == spec_id]:
        forget(store, draft, entries, gone)
    if (former := entry.get("specId")) != spec_id:
        _unbind(store, draft, entry, name)
    if (former, spec.worktree) != (spec_id, name):
        entry["specId"] = spec_id
        draft.edit(spec, worktree=name)  # without `updated_at`, so that a release restores the file
        moved = former if former != spec_id else None
        draft.record("worktree_bound", spec_id, worktree_name=name, previously_bound_to=moved)


def _unbind(store: Store, draft: Draft, entry: Data, name: str) -> None:
    with suppress(Missing, Malformed):  # a broken spec must not keep a worktree from being removed
        if "specId" in entry and (spec := store.spec(entry["specId"])).worktree == name:
            draft.edit(spec, worktree=None)
