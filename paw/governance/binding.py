"""Binding a worktree to a spec and to one session, for the launcher and for `claim`."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from paw.errors import Forbidden, PawError, UsageError
from paw.governance import authority, identity
from paw.governance.formats import moment, stamp
from paw.governance.schema import Data, Malformed, Missing
from paw.governance.store import AGENTS, Draft, Store
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import Git
from paw.system.text import age


class Launchable(NamedTuple):
    id: str
    title: str
    text: str
    branch: str
    file: str  # from the root of the main checkout
    worktree: str | None  # where it is being worked on already


class Claim(NamedTuple):
    worktree: str
    path: str
    spec_id: str | None
    owner: str | None
    last_heartbeat: str | None
    prior_owners: list[Data]


def launchable(project: Project) -> tuple[list[Launchable], list[str]]:
    """The active specs, and what is wrong with each file that is not a valid spec."""
    store, prefix = Store(project), project.config.branch_prefix
    prefix += "/" if prefix and not prefix.endswith("/") else ""
    entries, (specs, problems) = store.registry(), store.specs()
    return [
        Launchable(
            *(spec.id, spec.title, store.text(spec.file).removeprefix("\ufeff"), prefix + spec.id, spec.file),
            next(iter(holders(store, entries, spec.id).values()), None),
        )
        for spec in specs
        if spec.lifecycle_state == "active"
    ], problems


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
        name = name or _register(draft, entries, agent.worktree, agent.branch, agent.base, owner)
        _bind(store, draft, entries, name, spec_id)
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


def claim(project: Project, spec_id: str | None = None, takeover: bool = False, reason: str = "") -> Claim:
    """Take or confirm the caller's worktree, and with `spec_id` bind it. Another's claim never lapses."""
    store, here, own = Store(project), linked_worktree(project), identity.session()
    agent, git = authority.agent_at(project, here), Git(here)
    with store.changing() as draft:
        entries = store.registry()
        name, entry = authority.entry_at(store, entries, here)
        present = authority.spec_id_at(store, here)
        if spec_id and present not in (None, spec_id):
            _require_person()
        if not name:
            if not (spec_id := spec_id or present):
                raise UsageError("this worktree has no spec; bind one with `git paw claim --spec ID`")
            base = agent.base if agent else project.git.current_branch() or "HEAD"
            first = identity.session_of(agent.id) if agent else own
            name = _register(draft, entries, here, git.current_branch() or here.name, base, first)
            entry = entries[name]
        owner = entry.get("owner", {}).get("session_id")
        # The person may bind a spec for their agent, which goes on owning its worktree.
        for_agent = spec_id and agent and owner == identity.session_of(agent.id)["session_id"]
        foreign = owner not in (None, own["session_id"])
        if foreign and not takeover and not (for_agent and "GIT_PAW_AGENT_ID" not in os.environ):
            seen = moment(entry.get("last_heartbeat"))
            since = f", last seen {age(time.time() - seen)} ago" if seen else ""
            raise PawError(f"worktree {name} is claimed by {owner}{since}; `git paw claim --takeover` takes it")
        if spec_id:
            _bind(store, draft, entries, name, spec_id)
        if foreign and takeover:
            _seize(draft, name, entry, entry.get("specId") or present, own, reason)
        if takeover or not foreign:
            entry |= {"owner": own, "last_heartbeat": stamp(time.time())}
            seen_now = own | {"last_active": entry["last_heartbeat"], "bound_worktree": name}
            seen_now |= {"bound_spec_id": entry["specId"]} if "specId" in entry else {}
            draft.register(store.registry(AGENTS) | {own["session_id"]: seen_now}, AGENTS)
        draft.register(entries)
    return described(store, name, entry)


def give_up(project: Project) -> str:
    """Unbind the caller's worktree. Returns its name."""
    here = linked_worktree(project)
    identity.require_owner(project, "release its own binding")
    if name := release_at(project, here):
        return name
    raise PawError("this worktree is not claimed")


def linked_worktree(project: Project) -> Path:
    if project.here is None or project.here == project.root:
        raise UsageError("a claim is on a linked worktree, not the main checkout; run this inside one")
    return project.here


def described(store: Store, name: str, entry: Data) -> Claim:
    return Claim(
        *(name, authority.folder_of(store, name, entry), entry.get("specId")),
        *(entry.get("owner", {}).get("session_id"), entry.get("last_heartbeat"), entry.get("prior_owners", [])),
    )


def _require_person() -> None:
    """A person may, even in an agent's worktree: it is the only place from which to say it."""
    if identity.actor()["kind"] != "human":
        raise Forbidden("an agent may not move its worktree to another spec; ask the owner to")


def _register(draft: Draft, entries: dict[str, Data], path: Path, branch: str, base: str, owner: Data) -> str:
    name = stem = re.sub(r"[^A-Za-z0-9_-]+", "-", branch).strip("-") or "worktree"
    for number in range(2, len(entries) + 2):
        name = f"{stem}-{number}" if name in entries else name
    place = {"branch": branch, "baseBranch": base, "path": str(path)}
    entries[name] = {"owner": owner, "last_heartbeat": stamp(time.time()), **place}
    facts = {"name": name, "branch": branch, "base_branch": base, "path": str(path)}
    draft.record("worktree_created", None, **facts, owner_session_id=owner["session_id"])
    return name


def _bind(store: Store, draft: Draft, entries: dict[str, Data], name: str, spec_id: str) -> None:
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


def _seize(draft: Draft, name: str, entry: Data, spec_id: str | None, own: Data, reason: str) -> None:
    if not spec_id:
        raise PawError("a takeover is logged under a spec, and this worktree has none; add --spec ID")
    former = entry["owner"] | ({"last_seen": entry["last_heartbeat"]} if "last_heartbeat" in entry else {})
    entry.setdefault("prior_owners", []).append(former | {"takenOver_at": stamp(time.time())})
    draft.record(
        "worktree_ownership_seized",
        spec_id,
        worktree_name=name,
        prior_owner_session_id=former["session_id"],
        prior_owner_platform=former.get("platform"),
        new_owner_session_id=own["session_id"],
        reason=reason.strip() or "claim --takeover",
    )
