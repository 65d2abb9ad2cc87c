"""What landing, the radar and automation may ask of the machine on which an agent runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from paw.hosts import observed
from paw.hosts.file_watch import FileWatch
from paw.hosts.machines import Machines
from paw.hosts.observed import ObservedAgent
from paw.hosts.snapshots import Contents, Snapshots
from paw.progress import Progress
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import Git

if TYPE_CHECKING:
    from paw.ai_clis.screen import Screen
    from paw.branches.remotes import RemoteBranch


class Host(Protocol):
    def refresh(self, read_screens: bool = False) -> bool:
        """Store each agent's `Observed`, and say whether the session is there.

        With `read_screens`, first correct the states that no broker is keeping true.
        """

    def refresh_worktrees(self, agents: Sequence[Agent]) -> None:
        """Store these agents' `Uncommitted`."""

    def screens(self, agents: Sequence[Agent]) -> dict[str, "Screen"]:
        """Return, by agent id, what the panes of those that are running show."""

    def ticked_boxes(self, agent: Agent) -> int:
        """Count the Markdown boxes that an agent has ticked since its last commit."""

    def contents(self, agent: Agent, store: Git) -> Contents | None:
        """Write what an agent's worktree holds into `store`. Return None if it has no worktree."""

    def snapshots(self, store: Git, folder: Path) -> Snapshots:
        """Start a series of snapshots, whose objects go into `store` and whose indexes are kept in `folder`."""

    def watch(self, agent: Agent) -> FileWatch:
        """Start watching an agent's files."""

    def deliver(self) -> None:
        """See to it that queued mail gets delivered."""

    def rebase(self, agent: Agent, progress: Progress) -> str | None:
        """Rebase an agent's branch onto its base. Return why it was left alone, or None."""

    def merge(self, agent: Agent, other: "RemoteBranch | None", commit: str | None = None) -> str:
        """Merge a remote branch, or with None its base, into an agent's branch, and say what was done.

        `commit` is merged in place of the remote branch's tip.
        """

    def catch_up(self, agents: Sequence[Agent]) -> None:
        """Bring in the present tips and snapshots of those that are on other machines, as far as these answer."""

    def end(self, agents: Sequence[Agent]) -> None:
        """End these agents' CLIs. The caller holds the session lock."""


def of(project: Project) -> Host:
    """Return the way to a repository's agents, on whichever machine each is."""
    return Machines(project)


def observe(project: Project, read_screens: bool = False) -> dict[str, ObservedAgent]:
    """Have the host look at the agents now, and return them by id."""
    of(project).refresh(read_screens)
    return observed.agents(project)
