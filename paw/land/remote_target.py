"""A remote branch as the target of a landing."""

from collections.abc import Collection, Sequence

from paw.branches import history, remotes
from paw.branches.remotes import Branches
from paw.errors import PawError, UsageError
from paw.land import candidates
from paw.land.candidates import Skipped
from paw.land.target import Moved
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees


class RemoteTarget:
    """The remote branch as it was last fetched. No checkout moves with it."""

    checkout = None

    def __init__(self, project: Project, name: str) -> None:
        self._branches = Branches(project)
        branch = self._branches.remote_of(name)
        if not branch:
            raise UsageError(f"{name} is on no remote, so there is nowhere to push; leave out --push")
        self._project = project
        self._branch = branch
        self.name = branch.short
        self.head = project.git("rev-parse", branch.ref)
        self.notes: list[str] = []

    def admit(self, tips: Sequence[tuple[Agent, str]]) -> tuple[list[tuple[Agent, str]], list[Skipped]]:
        """Hold back each branch that would publish commits which the person has only on their local base."""
        admitted = []
        held = []
        agents = [agent for agent, _ in tips]
        for agent, tip in tips:
            local = self._branches.local_of(history.trunk(agent, agents))
            unpushed = None
            if local and self._branches.remote_of(local) == self._branch:
                unpushed = candidates.unpushed_base_commits(self._project, tip, f"refs/heads/{local}", self._branch)
            if unpushed and not self._has_dropped(agent, tip, f"refs/heads/{local}"):
                held.append(
                    Skipped(agent.branch, f"it holds {unpushed}; push {local} first", held=True, reason="local")
                )
            else:
                admitted.append((agent, tip))
        return admitted, held

    def _has_dropped(self, agent: Agent, tip: str, local: str) -> bool:
        """Say whether what a branch shares with the local base was dropped on the remote, and so will not land."""
        shared = self._project.git.ask("merge-base", tip, local)
        return shared in history.read(self._project, agent, tip, self.head).dropped

    def in_the_way(self, changes: Sequence[trees.Change], exempt: Collection[str] = ()) -> list[str]:
        return []

    def move(self, commit: str, reason: str) -> None:
        """Push `commit`, which descends from `head`, provided that the remote branch still stands at `head`."""
        project = self._project
        ref = f"refs/heads/{self._branch.name}"
        # The lease forces nothing here. Without it, a push onto a branch that was reset would undo that reset.
        lease = f"--force-with-lease={ref}:{self.head}"
        arguments = ["push", "--no-follow-tags", lease, "--", self._branch.remote, f"{commit}:{ref}"]
        result = remotes.contact(project, arguments, attended=True)
        if not result.code:
            return
        remotes.fetch_only(project, [self._branch])
        if project.git.is_ancestor(commit, self._branch.ref):  # it arrived, and only the reply was lost
            return
        if project.git.commit_of(self._branch.ref) != self.head:
            raise Moved(f"{self.name} has moved")
        said = (result.out + result.err).strip()
        raise PawError(
            f"nothing landed, since the push to {self.name} failed:\n{said}\n"
            "If that branch is protected, open pull requests instead: git paw pr"
        )
