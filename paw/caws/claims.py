"""Which session owns a worktree: claiming one, taking it over and giving it up."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from paw.caws import authority, binding, identity
from paw.caws.formats import moment, stamp
from paw.caws.schema import Data
from paw.caws.store import AGENTS, Draft, Store
from paw.errors import Forbidden, PawError, UsageError
from paw.state.project import Project
from paw.system.git import Git
from paw.system.text import age


class Claim(NamedTuple):
    worktree: str
    path: str
    spec_id: str | None
    owner: str | None
    last_heartbeat: str | None
    prior_owners: list[Data]


def claim(project: Project, spec_id: str | None = None, takeover: bool = False, reason: str = "") -> Claim:
    """Take or confirm the caller's worktree, and with `spec_id` bind it. Another's claim never lapses."""
    store, here, own = Store(project), _linked_worktree(project), identity.session()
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
            name = binding.register(draft, entries, here, git.current_branch() or here.name, base, first)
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
            binding.attach(store, draft, entries, name, spec_id)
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
    here = _linked_worktree(project)
    identity.require_owner(project, "release its own binding")
    if name := binding.release_at(project, here):
        return name
    raise PawError("this worktree is not claimed")


def _linked_worktree(project: Project) -> Path:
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
