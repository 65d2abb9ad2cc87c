"""Says whose worktrees the radar follows: the agents', and those registered through `POST /watch`."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from paw.errors import PawError
from paw.mail import board
from paw.session import queue
from paw.state.model import MAX_AGENTS, Agent
from paw.state.project import Project
from paw.system.git import Git, git_dir

Refs = Mapping[str, str]  # commits, by the full name of a ref


class Guest(NamedTuple):
    """A worktree that git-paw did not make. It has no pane, no task and no checkpoints, and never lands."""

    id: str
    branch: str
    path: str
    cli: str
    base: str  # the main checkout's branch
    other_repository: Path | None = None  # the git folder of one that is elsewhere, and so is merged with nothing


Member = Agent | Guest


def listed(project: Project) -> list[Member]:
    """List the agents that have a worktree, then the guests."""
    agents = project.agents.all()
    with_worktree = [agent for agent in agents if agent.phase in ("ready", "stopped")]
    # A long queue leaves any number of finished worktrees, and each member costs a merge with every other.
    finished = [agent.id for agent in with_worktree if has_finished(agent)]
    left_out = set(finished[:-MAX_AGENTS])
    kept = [agent for agent in with_worktree if agent.id not in left_out]
    return [*kept, *_guests(project, agents)]


def has_finished(member: Member) -> bool:
    """Say whether an agent has finished and has no CLI any more, so that its worktree is unlikely to change."""
    return isinstance(member, Agent) and member.phase == "stopped" and queue.finished(member)


def are_rivals(one: Member, other: Member) -> bool:
    return isinstance(one, Agent) and isinstance(other, Agent) and one.is_rival_of(other)


def other_repository(member: Member) -> Path | None:
    return member.other_repository if isinstance(member, Guest) else None


def branch_refs(project: Project) -> Refs:
    return project.git.refs("refs/heads", "refs/remotes")


def tip(member: Member, refs: Refs) -> str | None:
    return refs.get(f"refs/heads/{member.branch}")


def base_commit(project: Project, member: Member, refs: Refs) -> str:
    """Return the commit at a member's base, or where it started if the base is gone."""
    commit = refs.get(f"refs/heads/{member.base}") or refs.get(f"refs/remotes/{member.base}")
    commit = commit or _resolved(project, member.base, hash(frozenset(refs.items())))
    if commit:
        return commit
    return member.start if isinstance(member, Agent) else "HEAD"


def _guests(project: Project, agents: list[Agent]) -> list[Guest]:
    taken_ids = {agent.id for agent in agents}
    taken_paths = {agent.path for agent in agents if not agent.host}
    guests = []
    for path, entry in board.watched(project).items().items():
        if entry.agent_id in taken_ids or path in taken_paths or not os.path.exists(f"{path}/.git"):
            continue
        with suppress(PawError, OSError):
            guests.append(_guest(project, Path(path), entry))
            taken_ids.add(entry.agent_id)
    return guests


def _guest(project: Project, worktree: Path, entry: board.Watched) -> Guest:
    repository = _repository_of(worktree)
    if repository != project.common:
        return Guest(entry.agent_id, entry.agent_id, str(worktree), entry.cli, "", repository)
    branch = _current_branch(worktree) or entry.agent_id
    base = _current_branch(project.root) or "HEAD"
    return Guest(entry.agent_id, branch, str(worktree), entry.cli, base)


def _current_branch(checkout: Path) -> str | None:
    head = git_dir(checkout) / "HEAD"
    return _branch_at(checkout, head.stat().st_ctime_ns)


# In these two, the last argument only makes the cache ask git again once it has changed.
@lru_cache(64)
def _resolved(project: Project, base: str, _refs_hash: int) -> str | None:
    return project.git.commit_of(base)


@lru_cache(64)
def _branch_at(checkout: Path, _changed_at: int) -> str | None:
    return Git(checkout).current_branch()


@cache
def _repository_of(checkout: Path) -> Path:
    common = Git(checkout)("rev-parse", "--git-common-dir")
    return (checkout / common).resolve()
