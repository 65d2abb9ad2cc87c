"""What the hub knows of its hosts and of their agents. Only a host's link process writes these."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from paw.state import tables
from paw.state.database import Table
from paw.state.model import Agent
from paw.state.project import Project

GONE = "missing"  # the state of an agent that its host no longer has


class Link(NamedTuple):
    socket: str  # at which its process takes calls
    secret: str
    connected: bool = False
    trouble: str = ""  # why it is not
    pid: int = 0
    made_at: float = 0.0  # of the build that it runs


class Hosted(NamedTuple):
    """An agent as its host last reported it."""

    state: str = GONE  # of its pane and worktree
    running: bool = False
    exit_code: int | None = None
    dirty: bool | None = None
    tip: str = ""  # of its branch there
    mirrored: str = ""  # the commit to which the branch was last set here
    trouble: str = ""  # why the branch here does not follow
    # These are on the host's clock, and serve only to tell a change.
    launched_at: float = 0.0
    active_since: float = 0.0
    replied_at: float = 0.0


class Shot(NamedTuple):
    """The last snapshot of a worktree that reached the hub."""

    commit: str = ""  # empty if there has been none
    head: str = ""
    branch: str | None = None
    changed: Sequence[str] = ()
    merging: Sequence[str] = ()
    unreadable: str = ""  # why the host could take no newer one
    worktree_id: str = ""
    number: int = 0  # counts the snapshots that the host has sent of this agent

    def follows(self, earlier: "Shot") -> bool:
        """Say whether the worktree went on from an earlier snapshot. One made anew or from a backup did not."""
        return self.worktree_id == earlier.worktree_id and self.number > earlier.number


class Fuller(NamedTuple):
    """An agent's snapshots from before files began to go. The last one may be taken halfway through an `rm -r`."""

    stored: Sequence[Sequence[Any]] = ()  # the fields of each Shot

    @property
    def shots(self) -> list[Shot]:
        return [Shot(*fields) for fields in self.stored]


class _Clone(NamedTuple):
    name: str


class WithGates(NamedTuple):
    """A host that may have scratch worktrees, which `purge` takes out."""

    overdue: bool = False  # a purge could not reach it


def links(project: Project) -> Table[Link]:
    """Return the links, by host."""
    return project.table(tables.LINKS, Link)


def hosted(project: Project) -> Table[Hosted]:
    return project.table(tables.HOSTED, Hosted)


def shots(project: Project) -> Table[Shot]:
    return project.table(tables.HOSTED_SHOTS, Shot)


def fuller_shots(project: Project) -> Table[Fuller]:
    return project.table(tables.HOSTED_FULLER_SHOTS, Fuller)


def lock_name(host: str) -> str:
    """Name the lock that a host's link process holds for as long as it lives."""
    return f"hosts/{host}/link"


def side_ref(agent: Agent) -> str:
    """Name the ref that holds the host's tip while the branch cannot follow it."""
    return f"refs/paw/hosts/{agent.host}/{agent.id}"


def clone_name(project: Project, host: str) -> str:
    """Name this repository's clone on a host. Another person's, or another machine's, may be there too."""
    clones = project.table(tables.CLONES, _Clone)
    with project.db.transaction():
        clone = clones.get(host) or _Clone(f"{os.urandom(4).hex()}/{project.name}")
        clones.put(host, clone)
    project.register()
    return clone.name


def has_clone(project: Project, host: str) -> bool:
    return project.table(tables.CLONES, _Clone).get(host) is not None


def with_gates(project: Project) -> Table[WithGates]:
    """Return, by host, the records of those that have been given gate runs."""
    return project.table(tables.HOSTS_WITH_GATES, WithGates)


def troubles(project: Project, hosts: Iterable[str]) -> dict[str, str]:
    """Say, for each of these hosts that is out of reach now, why."""
    known = links(project).items()
    found = {}
    for host in hosts:
        link = known.get(host)
        if not link or not link.connected or not project.holder(lock_name(host)):
            found[host] = (link and link.trouble) or "it is not connected"
    return found


def is_connected(project: Project, host: str) -> bool:
    return not troubles(project, [host])


def by_host(agents: Iterable[Agent]) -> dict[str, list[Agent]]:
    """Group the agents that are on other machines. A queued one is nowhere yet."""
    groups: dict[str, list[Agent]] = {}
    for agent in agents:
        if agent.host and agent.phase != "queued":
            groups.setdefault(agent.host, []).append(agent)
    return groups
