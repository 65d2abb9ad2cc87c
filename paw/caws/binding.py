"""Binds a worktree to a spec as its agent is launched, and unbinds it afterwards.

A binding has two sides, which are written together: the registry names the spec, and the spec names the worktree.
"""

import re
from contextlib import suppress
from pathlib import Path

from paw.caws import authority, identity
from paw.caws.formats import caws_time
from paw.caws.schema import Data, Malformed, Missing
from paw.caws.store import Draft, Store
from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project


def bound_to(entries: dict[str, Data], spec_id: str) -> list[str]:
    """List the names of the registered worktrees that are bound to a spec."""
    return [name for name, entry in entries.items() if entry.get("specId") == spec_id]


def holders(store: Store, entries: dict[str, Data], spec_id: str) -> dict[str, str]:
    """Map the names of the worktrees that still exist and are bound to a spec to their folders."""
    found = {}
    for name in bound_to(entries, spec_id):
        place = authority.place_of(store.project, authority.folder_of(store, name, entries[name]))
        if place:
            found[name] = place
    return found


def bind(project: Project, agent: Agent) -> None:
    """Bind and claim an agent's worktree for its spec. A repeat undoes no takeover, rebinding or landing."""
    spec_id = authority.assigned(project, agent)
    if not spec_id:
        return
    store = Store(project)
    with store.changing() as draft:
        entries = store.registry()
        name, entry = authority.entry_at(store, entries, agent.worktree)
        spec_id = entry.get("specId", spec_id)
        if name and store.spec(spec_id, archived=True).lifecycle_state != "active":
            return
        if not name:
            owner = identity.session_of(agent.id)
            name = register(draft, entries, agent.worktree, agent.branch, agent.base, owner)
        attach(store, draft, entries, name, spec_id)
        draft.register(entries)


def release(project: Project, agent: Agent) -> None:
    """Undo `bind` when an agent is removed. A spec that did not land stays active, free for another."""
    task = project.tasks.get(agent.id)
    if not agent.created_worktree and task and not task.spec_id:  # it was adopted, with any claim of the person's
        return
    release_at(project, agent.worktree)


def release_at(project: Project, checkout: Path) -> str | None:
    """Unbind a checkout, and return the name under which it was registered."""
    store = Store(project)
    if not authority.entry_at(store, store.registry(), checkout).name:
        return None  # without taking the lock
    with store.changing() as draft:
        entries = store.registry()
        name = authority.entry_at(store, entries, checkout).name
        if name:
            forget(store, draft, entries, name)
    return name


def forget(store: Store, draft: Draft, entries: dict[str, Data], name: str) -> None:
    """Take a worktree out of the registry and out of its spec."""
    entry = entries.pop(name)
    _unbind(store, draft, entry, name)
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
    """Add a worktree to `entries`, and return the name that it got."""
    name = _free_name(entries, branch)
    entries[name] = {
        "owner": owner,
        "last_heartbeat": caws_time(),
        "branch": branch,
        "baseBranch": base,
        "path": str(path),
    }
    draft.record(
        "worktree_created",
        None,
        name=name,
        branch=branch,
        base_branch=base,
        path=str(path),
        owner_session_id=owner["session_id"],
    )
    return name


def _free_name(entries: dict[str, Data], branch: str) -> str:
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", branch).strip("-") or "worktree"
    name = stem
    number = 1
    while name in entries:
        number += 1
        name = f"{stem}-{number}"
    return name


def attach(store: Store, draft: Draft, entries: dict[str, Data], name: str, spec_id: str) -> None:
    """Bind a registered worktree to a spec, in place of any spec that it had."""
    spec = store.spec(spec_id)
    if spec.lifecycle_state != "active":
        raise PawError(f"{spec_id} is {spec.lifecycle_state}; only an active spec can be given a worktree")
    for other, folder in holders(store, entries, spec_id).items():
        if other != name:
            raise PawError(f"{spec_id} is being worked on in {folder}; land, remove or release that first")
    for other in bound_to(entries, spec_id):
        if other != name:  # its folder is gone
            forget(store, draft, entries, other)

    entry = entries[name]
    former_spec_id = entry.get("specId")
    if former_spec_id != spec_id:
        _unbind(store, draft, entry, name)
    elif spec.worktree == name:
        return
    else:
        former_spec_id = None  # only the spec's side was missing
    entry["specId"] = spec_id
    draft.edit(spec, worktree=name)  # without `updated_at`, so that a release restores the file
    draft.record("worktree_bound", spec_id, worktree_name=name, previously_bound_to=former_spec_id)


def _unbind(store: Store, draft: Draft, entry: Data, name: str) -> None:
    """Take the worktree's name out of the spec that its entry names."""
    if "specId" not in entry:
        return
    with suppress(Missing, Malformed):  # a broken spec must not keep a worktree from being removed
        spec = store.spec(entry["specId"])
        if spec.worktree == name:
            draft.edit(spec, worktree=None)
