"""The one answer to "is it merged?": for a merge, a squash and a rebase."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from paw.branches import squashes
from paw.branches.remotes import Branches
from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import INERT, Git
from paw.system.text import counted

MAX_CANDIDATES = 50
MAX_PATHS = 200  # by which the candidates are found
_WITH_TREES = ("--no-commit-header", "--format=%H %T")


class Verdict(NamedTuple):
    """Whether an agent's branch may be deleted along with its worktree."""

    branch: str
    path: str
    tip: str
    delete: bool
    detail: str  # why it is kept
    in_head: bool = False  # `git branch -d` would accept it


class Judge:
    """Judges several agents' branches, and asks git the shared questions once."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._git = project.git
        self._branches = Branches(project)
        self._default = project.git.default_branch()

    def verdict(self, agent: Agent) -> Verdict | None:
        """Return None if there is no such branch."""
        tip = self._branches.local_tip(agent.branch)
        if not tip:
            return None
        if agent.created_branch and self.is_merged(agent):
            return Verdict(agent.branch, agent.path, tip, True, "")
        detail = "its base is gone"
        for name, target in list(self._targets(agent).items())[:1]:
            ahead = self._git.count(tip, target)
            detail = f"{counted(ahead, 'commit')} not in {name}" if ahead else "it existed before the session"
        return Verdict(agent.branch, agent.path, tip, False, detail, self._git.is_ancestor(tip, "HEAD"))

    def is_merged(self, agent: Agent) -> bool:
        """Say whether the agent's base or the default branch, here or on the remote, holds all of its branch."""
        tip = self._branches.local_tip(agent.branch)
        targets = set(self._targets(agent).values())
        if not tip:
            return False
        return tip in targets or any(merged(self._project, tip, target) for target in targets)

    def _targets(self, agent: Agent) -> dict[str, str]:
        """Return the commits that may hold the work, by name. No tag answers for a deleted base of its name."""
        found = {}
        for base in filter(None, (agent.base, self._default)):
            if base == agent.branch:
                continue
            for name in self._branches.both_sides(base):
                is_commit = len(name) >= 40 and name.isalnum()
                found[name] = self._git.commit_of(name) if is_commit else self._branches.tip(name)
        return {name: commit for name, commit in found.items() if commit and name != agent.branch}


def merged(project: Project, tip: str, target: str) -> bool:
    """Say whether the target holds the tip's work, even if the same lines have changed there since."""
    # git alone cannot tell of a squash whose lock file was regenerated, or that was changed inside another squash.
    return holder(project, tip, target) is not None or tip in squashes.held(project, tip, target).whole


def holder(project: Project, tip: str, target: str) -> str | None:
    """Return a commit of the target that holds the tip's work. That is the tip itself, if it was merged as it is."""
    git = project.git
    forks = (git.ask("merge-base", "--all", tip, target) or "").split()
    if forks == [tip]:
        return tip
    if not forks or forks == [target]:
        return None
    paths = _changed(git, forks[0], tip)
    if len(forks) == 1 and not _touches_all(git, forks[0], target, paths):
        return None

    # What follows an earlier squash may change that again, or take part of it back.
    squashed = squashes.held(project, tip, target).tips
    earlier = [] if tip in squashed else squashed
    if len(forks) == 1:
        for commit in earlier:
            paths += _changed(git, commit, tip)
        span = ["--full-history", f"{forks[0]}..{target}", "--", *paths[: 2 * MAX_PATHS]]
    else:  # each has merged the other, as when a branch syncs while its last push is being merged
        span = ["--first-parent", f"{tip}..{target}", "--"]
    candidates = git("--literal-pathspecs", "rev-list", "--reverse", *_WITH_TREES, *span).splitlines()

    return _first_holder(project, tip, earlier, [*candidates[-1:], *candidates[:MAX_CANDIDATES]])


def _first_holder(project: Project, tip: str, earlier: Sequence[str], candidates: Sequence[str]) -> str | None:
    """Return the first commit to which merging the tip would add nothing. A candidate is a commit and its tree.

    The merges are a fresh clone's, since a merge driver of the person's may throw the tip's side away.
    """
    from paw.branches import fresh_clone  # most removals need no merge

    with fresh_clone.opened(project) as clone:
        for line in dict.fromkeys(candidates):
            commit, tree = line.split()
            with suppress(PawError):  # as when a partial clone cannot fetch a file
                if clone.merge(squashes.grafted(project, commit, earlier), tip) == tree:
                    return commit
    return None


def conflicts(git: Git, tip: str, other: str) -> list[str]:
    """List the files in which a merge would conflict."""
    trial = git.run(*INERT, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", tip, other)
    return trial.out.split("\0")[1:-1]


def _changed(git: Git, before: str, after: str) -> list[str]:
    return git.names("diff", "--name-only", "-z", "--no-renames", before, after)[:MAX_PATHS]


def _touches_all(git: Git, fork: str, target: str, paths: Sequence[str]) -> bool:
    """Say whether there are paths, and the target has changed each of them since the fork."""
    if not paths:
        return False
    names_only = ("--no-show-signature", "--format=", "--name-only", "--no-renames", "--diff-merges=first-parent")
    touched = git.names("--literal-pathspecs", "log", "-z", *names_only, f"{fork}..{target}", "--", *paths)
    return set(paths) <= set(touched)
