"""Snapshots of remote worktrees: how a host is told to take one, and the store in which the hub keeps them.

The store borrows the repository's objects and holds only what they lack, so the person's repository gets no litter.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from paw.errors import Unreachable
from paw.link import records
from paw.link.calls import Remote
from paw.state import tables
from paw.state.database import Table
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import files
from paw.system.git import Git
from paw.system.run import parallel_map


class Wanted(NamedTuple):
    token: str  # a new one asks for a new snapshot


def wanted(project: Project) -> Table[Wanted]:
    return project.table(tables.SHOTS_WANTED, Wanted)


def request(project: Project, agents: list[Agent]) -> None:
    """On a host: have the next report to the hub hold new snapshots of these agents."""
    with project.db.transaction():
        for agent in agents:
            wanted(project).put(agent.id, Wanted(os.urandom(8).hex()))


def catch_up(project: Project, agents: Iterable[Agent]) -> None:
    """Fetch the present tips and snapshots of the remote ones among these agents, from the hosts that are connected."""
    groups = records.by_host(agents)
    out_of_reach = records.troubles(project, groups) if groups else {}

    def ask(host: str) -> None:
        with suppress(Unreachable):
            Remote(project, host).run(request, groups[host])

    parallel_map(ask, [host for host in groups if host not in out_of_reach])


def folder(project: Project, host: str) -> Path:
    return project.folder / "hosts" / host / "objects"


def store(project: Project, host: str) -> Git:
    """Return a git that writes to a host's store."""
    objects = folder(project, host)
    files.write(objects / "info/alternates", os.fsencode(project.common / "objects") + b"\n")
    (objects / "pack").mkdir(exist_ok=True)
    return project.git.with_env({"GIT_OBJECT_DIRECTORY": str(objects)})


def lend(project: Project, host: str, borrower: Git) -> None:
    """Let a git with a throwaway object store read a host's snapshots."""
    alternates = Path(borrower.env["GIT_OBJECT_DIRECTORY"], "info/alternates")
    line = os.fsencode(folder(project, host)) + b"\n"
    if line not in alternates.read_bytes():
        with alternates.open("ab") as file:
            file.write(line)


def bring_in(project: Project, agent: Agent, commits: Sequence[str]) -> None:
    """Give the repository the commits under a snapshot. Those that are not on the agent's branch came only with it."""
    from paw.link import parcels

    if set(commits) - set(parcels.existing(project.git, commits)):
        parcels.copy(store(project, str(agent.host)), project.git, commits, [agent.start])


def compact(project: Project, host: str, kept: Sequence[str]) -> None:
    """Leave in a host's store only what these snapshots need."""
    objects = folder(project, host)
    old = [path for path in objects.glob("*/*") if path.parent.name != "info"]
    revisions = "".join(f"{line}\n" for line in kept)
    name = store(project, host)("pack-objects", "--revs", "--local", "-q", objects / "pack/pack", input=revisions)
    for path in old:
        if not name or name not in path.name:
            path.unlink()
