"""Records which session owns a worktree, so that two never work in one: claiming, taking over and giving up."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from paw.caws import authority, binding, identity
from paw.caws.formats import caws_time, moment
from paw.caws.schema import Data
from paw.caws.store import AGENTS, Draft, Store
from paw.errors import Forbidden, PawError, UsageError
from paw.state.model import Agent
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
    store = Store(project)
    here = _linked_worktree(project)
    session = identity.session()
    agent = authority.agent_at(project, here)
    with store.changing() as draft:
        entries = store.registry()
        name = authority.entry_at(store, entries, here).name
        present_spec_id = authority.spec_id_at(store, here)
        if spec_id and present_spec_id not in (None, spec_id):
            _require_person()
        if not name:
            spec_id = spec_id or present_spec_id
            if not spec_id:
                raise UsageError("this worktree has no spec; bind one with `git paw claim --spec ID`")
            name = _register(project, draft, entries, here, agent)

        entry = entries[name]
        owner = owner_of(entry)
        is_anothers = owner not in (None, session["session_id"])
        binds_for_agent = spec_id and _is_persons_agent(owner, agent)
        if is_anothers and not takeover and not binds_for_agent:
            raise _already_claimed(name, entry)
        if spec_id:
            binding.attach(store, draft, entries, name, spec_id)
        if is_anothers and takeover:
            _record_takeover(draft, name, entry, entry.get("specId") or present_spec_id, session, reason)
        if takeover or not is_anothers:
            _set_owner(store, draft, name, entry, session)
        draft.register(entries)
    return described(store, name, entry)


def _register(project: Project, draft: Draft, entries: dict[str, Data], here: Path, agent: Agent | None) -> str:
    """Register the caller's worktree. If an agent works in it, that is its first owner."""
    if agent:
        base = agent.base
        owner = identity.session_of(agent.id)
    else:
        base = project.git.current_branch() or "HEAD"
        owner = identity.session()
    branch = Git(here).current_branch() or here.name
    return binding.register(draft, entries, here, branch, base, owner)


def _is_persons_agent(owner: str | None, agent: Agent | None) -> bool:
    """Say whether the person calls in their agent's worktree. They may bind a spec there, and it stays the agent's."""
    if not agent or "GIT_PAW_AGENT_ID" in os.environ:
        return False
    return bool(owner == identity.session_of(agent.id)["session_id"])


def _already_claimed(name: str, entry: Data) -> PawError:
    message = f"worktree {name} is claimed by {owner_of(entry)}"
    last_seen = moment(entry.get("last_heartbeat"))
    if last_seen:
        message += f", last seen {age(time.time() - last_seen)} ago"
    return PawError(f"{message}; `git paw claim --takeover` takes it")


def _set_owner(store: Store, draft: Draft, name: str, entry: Data, session: Data) -> None:
    """Give the worktree to a session, and note that in CAWS's registry of agents too."""
    now = caws_time()
    entry["owner"] = session
    entry["last_heartbeat"] = now
    activity = {**session, "last_active": now, "bound_worktree": name}
    if "specId" in entry:
        activity["bound_spec_id"] = entry["specId"]
    agents = store.registry(AGENTS)
    agents[session["session_id"]] = activity
    draft.register(agents, AGENTS)


def owner_of(entry: Data) -> str | None:
    """Return the id of the session that owns a registered worktree."""
    session_id: str | None = entry.get("owner", {}).get("session_id")
    return session_id


def give_up(project: Project) -> str:
    """Unbind the caller's worktree, and return its name."""
    here = _linked_worktree(project)
    name = binding.release_at(project, here)
    if not name:
        raise PawError("this worktree is not claimed")
    return name


def _linked_worktree(project: Project) -> Path:
    if project.here is None or project.here == project.root:
        raise UsageError("a claim is on a linked worktree, not the main checkout; run this inside one")
    return project.here


def described(store: Store, name: str, entry: Data) -> Claim:
    """Turn an entry of the registry into a Claim."""
    return Claim(
        worktree=name,
        path=authority.folder_of(store, name, entry),
        spec_id=entry.get("specId"),
        owner=owner_of(entry),
        last_heartbeat=entry.get("last_heartbeat"),
        prior_owners=entry.get("prior_owners", []),
    )


def _require_person() -> None:
    """Refuse an agent. A person may rebind even in an agent's worktree, the only place from which to say it."""
    if identity.actor()["kind"] != "human":
        raise Forbidden("an agent may not move its worktree to another spec; ask the owner to")


def _record_takeover(draft: Draft, name: str, entry: Data, spec_id: str | None, session: Data, reason: str) -> None:
    if not spec_id:
        raise PawError("a takeover is logged under a spec, and this worktree has none; add --spec ID")
    former = dict(entry["owner"])
    if "last_heartbeat" in entry:
        former["last_seen"] = entry["last_heartbeat"]
    former["takenOver_at"] = caws_time()
    entry.setdefault("prior_owners", []).append(former)
    draft.record(
        "worktree_ownership_seized",
        spec_id,
        worktree_name=name,
        prior_owner_session_id=former["session_id"],
        prior_owner_platform=former.get("platform"),
        new_owner_session_id=session["session_id"],
        reason=reason.strip() or "claim --takeover",
    )
