"""The branch of an agent on another machine as the target of a landing. It moves there, and follows here."""

from collections.abc import Collection, Sequence

from paw.errors import PawError
from paw.hosts import host
from paw.land.target import Moved, Target
from paw.link import records
from paw.link.calls import Remote
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees


class HostedTarget(Target):
    """A branch whose checkout is an agent's worktree on a host."""

    def __init__(self, project: Project, owner: Agent) -> None:
        super().__init__(project, owner.branch)
        self.checkout = owner.worktree
        self._owner = owner

    def in_the_way(self, changes: Sequence[trees.Change], exempt: Collection[str] = ()) -> list[str]:
        remote = Remote(self.project, str(self._owner.host))
        return remote.run(_in_the_way, self.name, changes, list(exempt))

    def move(self, commit: str, reason: str, forward: bool = True) -> None:
        remote = Remote(self.project, str(self._owner.host), [commit])
        notes = remote.run(_move, self.name, self.head, commit, reason, forward)
        if notes is None:
            raise Moved(f"{self.name} has moved")
        self.notes += [f"on {remote.host}: {note}" for note in notes]
        tip = str(self.project.git.tip(self.name))
        if not self.project.git.is_ancestor(commit, tip):
            raise PawError(f"{self.name} has moved on {remote.host}, but not yet here; see `git paw list`")


def target_named(project: Project, name: str) -> Target:
    """Return a local branch as a target, which is moved on the machine that has its checkout.

    While the person has a remote agent's branch checked out, or has commits of their own on it, that is this one.
    """
    owner = next((agent for agent in project.agents.all() if agent.host and agent.branch == name), None)
    if not owner:
        return Target(project, name)
    host.of(project).catch_up([owner])
    here = Target(project, name)
    hosted = records.hosted(project).get(owner.id)
    if here.checkout or not hosted or hosted.state == records.GONE or here.head != (hosted.tip or owner.start):
        return here
    return HostedTarget(project, owner)


def _in_the_way(project: Project, name: str, changes: Sequence[trees.Change], exempt: Sequence[str]) -> list[str]:
    return Target(project, name).in_the_way(changes, exempt)


def _move(project: Project, name: str, head: str, commit: str, reason: str, forward: bool) -> list[str] | None:
    """On a host: move the branch from `head`, and return the notes on that. Return None if it has moved already."""
    target = Target(project, name)
    if target.head != head:
        return None
    try:
        target.move(commit, reason, forward)
    except Moved:
        return None
    return target.notes
