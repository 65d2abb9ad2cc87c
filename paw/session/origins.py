"""Decides where a new agent's branch comes from: its base, and the commit at which it starts."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from paw.branches.remotes import Branches
from paw.errors import PawError
from paw.state import groups, tables
from paw.state.model import Agent, Task
from paw.state.project import Project
from paw.system.git import ListedWorktree


class Base(NamedTuple):
    """What a branch was made from, remembered beyond its session."""

    name: str
    host: str | None = None  # where `undo` has made its worktree again


def bases(project: Project) -> dict[str, Base]:
    """Return the remembered bases, by branch."""
    return project.table(tables.BASES, Base).items()


class _Landing(NamedTuple):
    target: str


class Origin(NamedTuple):
    """Where a branch comes from."""

    base: str  # a branch, or else a commit
    start: str


class Origins:
    """`branches` are the local ones, to which the planner adds each that it plans."""

    def __init__(
        self, project: Project, refs: Mapping[str, str], branches: Collection[str], worktrees: Sequence[ListedWorktree]
    ) -> None:
        self.remembered = bases(project)
        self._project = project
        self._git = project.git
        self._refs = refs
        self._branches = branches
        self._worktrees = worktrees

    def of(self, task: Task, branch: str, tip: str | None, source: Agent | None) -> Origin:
        """Decide the base and the commit to start at. `tip` is that of the branch, if it exists.

        `source` is the agent that a fork starts from.
        """
        if source:
            if tip:
                raise PawError(f"the branch '{branch}' exists already; fork to a new name")
            return Origin(source.base, self._git.tip(source.branch) or source.start)
        attempt = None if tip or task.base else self._attempt_served(task)
        if attempt:
            return self._named_base(attempt.branch)
        asked = task.base or self._project.config.base
        if not tip and asked and not task.base:
            return self._fetched(self._with_landed_work(self._named_base(asked)))
        if not tip:
            return self._fetched(self._named_base(asked) if asked else self._head)
        remembered = self.remembered.get(branch)
        if not task.base and remembered and self._is_branch(remembered.name):
            return Origin(remembered.name, tip)
        if asked:
            return Origin(self._named_base(asked).base, tip)
        return Origin(self._default_branch, tip)

    def _attempt_served(self, task: Task) -> Agent | None:
        """Return the attempt that hands out this task, itself or through a child. The work must land only with it."""
        parent = self._project.agents.get(task.parent) if task.parent else None
        if not parent:
            return None
        for agent in self._project.agents.all():
            if agent.group and agent.branch in (parent.branch, parent.base):
                return None if agent.work.landed else agent
        return None

    def _named_base(self, given: str) -> Origin:
        """Resolve the base that a task names. Only a branch is kept by its name."""
        name = given.removeprefix("refs/heads/")
        if name == "HEAD":
            return self._head
        known = self._refs.get(f"refs/heads/{name}") or self._refs.get(f"refs/remotes/{name}")
        if known and not name.endswith("/HEAD"):
            return Origin(name, known)
        commit = self._git.commit_of(name)
        if not commit:
            attempts = [agent.branch for agent in groups.attempts(self._project, name)]
            if attempts:
                raise PawError(
                    f"the base '{given}' is a group of attempts; name one of {', '.join(attempts)}, "
                    f"or start from the one that lands with --after {shlex.quote(name)}"
                )
            hint = "; if it is new on a remote, run `git fetch` first" if "/" in name else ""
            raise PawError(f"the base '{given}' is not a branch or commit of this repository{hint}")
        if name in self._branches:
            return Origin(name, commit)
        ref = self._git.ask("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name) or ""
        if ref.startswith("refs/remotes/"):  # as `origin/HEAD` and `@{upstream}` are
            return Origin(ref.removeprefix("refs/remotes/"), commit)
        return Origin(commit, commit)

    def _with_landed_work(self, origin: Origin) -> Origin:
        """Take the local branch in place of a remote base, if work has landed there that is not pushed yet."""
        local = self._sides.local_of(origin.base)
        tip = self._sides.local_tip(local) if local else None
        if not local or not tip or tip == origin.start or not self._git.is_ancestor(origin.start, tip):
            return origin
        unpushed = self._git("rev-list", tip, f"^{origin.start}", "--").split()
        landings = self._project.table(tables.LANDINGS, _Landing).items()  # by the commit that each made
        return Origin(local, tip) if landings.keys() & unpushed else origin

    def _fetched(self, origin: Origin) -> Origin:
        """With `fetch_on_create`, take the remote branch in place of a local base that has fallen behind it."""
        if not self._project.config.fetch_on_create:
            return origin
        base = self._sides.freshest(origin.base)
        return Origin(base, self._sides.tip(base) or origin.start)

    @cached_property
    def _sides(self) -> Branches:
        return Branches(self._project)

    def _is_branch(self, name: str) -> bool:
        return name in self._branches or f"refs/remotes/{name}" in self._refs

    @cached_property
    def _head(self) -> Origin:
        """Return what the main checkout is on."""
        for tree in self._worktrees:
            if tree.path == self._project.root and not tree.bare:
                return _checked_out(tree.branch, tree.head)
        return _checked_out(self._git.current_branch(), self._git.commit_of("HEAD"))

    @cached_property
    def _default_branch(self) -> str:
        return self._git.default_branch() or self._head.base


def _checked_out(branch: str | None, commit: str | None) -> Origin:
    """Take a checkout's branch as a base, or its commit if it is detached."""
    if not commit or not commit.strip("0"):
        raise PawError("this repository has no commit yet; make a first commit, then run this again")
    return Origin(branch or commit, commit)
