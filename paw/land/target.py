"""Moves the target branch, along with the checkout that has it, without costing the person a local file."""

import os
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from paw.branches.remotes import Branches, is_cut_off
from paw.checkpoints import checkpoints, git_state, rewrite, saved
from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import trees
from paw.system.git import NO_HOOKS, Git, git_dir
from paw.system.run import Result
from paw.system.text import listed
from paw.worktree import worktrees
from paw.worktree.snapshot import Snapshot


class Moved(PawError):
    """Someone else moved the target first."""


class Target:
    """The branch as it stands now."""

    def __init__(self, project: Project, name: str) -> None:
        if not (head := project.git.tip(name)):
            raise PawError(f"the branch {name} is gone")
        self.project, self.name, self.head = project, name, head
        self.checkout = self._find_checkout()
        self.notes: list[str] = []

    def start_for(self, agents: Collection[Agent]) -> str:
        """Return the commit to merge onto. For agents whose base is this branch's remote one, that may be ahead."""
        git = self.project.git
        if all(agent.base == self.name for agent in agents):
            return self.head
        remote = Branches(self.project).remote_of(self.name)
        if not remote or all(agent.base != remote.short for agent in agents) or git.is_ancestor(remote.ref, self.head):
            return self.head
        if not git.is_ancestor(self.head, remote.ref):
            if is_cut_off(self.project, self.head, remote.ref):
                gap = f"this shallow clone lacks the history between {self.name} and {remote.short}"
                raise PawError(f"{gap}; `git paw sync` fetches it")
            raise PawError(f"{self.name} and {remote.short} have diverged; pull first, or use `git paw pr` or --push")
        return git("rev-parse", remote.ref)

    def in_the_way(self, changes: Sequence[trees.Change], exempt: Collection[str] = ()) -> list[str]:
        """List the local things that these changes would overwrite: edited, untracked or ignored."""
        if not (checkout := self.checkout):
            return []
        git = self.project.git
        changed: set[str] = set()
        for change in changes:  # git leaves a submodule's folder alone
            changed.update(side.path for side in change if side.mode not in (trees.ABSENT, trees.SUBMODULE))
        untracked = rewrite.untracked_in_the_way(git, checkout, self.head, changed)
        return sorted({*untracked, *self._edited.intersection(changed)} - set(exempt))

    def move(self, commit: str, reason: str, forward: bool = True) -> None:
        """Move the branch to `commit`. `notes` then says which of the person's files were saved first."""
        git = self.project.git
        checkout = self._find_checkout()
        if git.tip(self.name) != self.head:
            raise Moved(f"{self.name} has moved")
        if checkout:
            result = self._move_with_checkout(checkout, commit, reason, forward)
        else:
            result = git.run("update-ref", "-m", reason, f"refs/heads/{self.name}", commit, self.head)
        if not result.code or (now := git.tip(self.name)) == commit:  # a hook may fail afterwards
            return
        if now != self.head:
            raise Moved(f"{self.name} has moved")
        place = f" in {checkout}" if checkout else ""
        raise PawError(f"{self.name} was left as it is, since git would not move it{place}:\n{result.err.strip()}")

    def _move_with_checkout(self, checkout: Path, commit: str, reason: str, forward: bool) -> Result:
        project = self.project
        touched = rewrite.changed_paths(project.git, self.head, commit)
        touched = [name for name in touched if name not in self._edited]  # git refuses to overwrite these
        if strangers := rewrite.untracked_in_the_way(project.git, checkout, self.head, touched):
            staged = set(Git(checkout).names("ls-files", "-z"))  # such as a spec that this landing closes
            touched = [name for name in touched if name not in staged.intersection(strangers)]
            if names := [name for name in strangers if name not in staged]:
                return Result(1, "", f"that would overwrite your untracked or ignored {listed(names)}; move that first")
        owner = Agent(checkpoints.CHECKOUT, self.name, str(checkout), "", self.name, self.head, "stopped")
        seen = Snapshot(self.head, self.name, f"{self.head}^{{tree}}", None, (), (), (), ())
        # Both keep staged and unstaged changes.
        onward = ["merge", "--ff-only", "--no-squash", "--no-autostash", commit]
        verb, *rest = onward if forward else ["checkout", "-B", self.name, commit, "--"]
        hooks = NO_HOOKS if project.config.sandbox.enabled else ()  # they would run agents' code
        argv = ["git", *hooks, verb, "--quiet", "--no-overwrite-ignore", *rest]
        # `move` checks the outcome. It takes nothing back, since whoever else moved the branch may be the person.
        with rewrite.guard(project, owner, "land" if forward else "undo --land", seen, touched) as checkpoint:
            # In a session of its own, git finishes the checkout even if this command is killed.
            result = worktrees.run_hook(argv, checkout, {"GIT_REFLOG_ACTION": reason})
        if checkpoint and project.git.tip(self.name) == self.head:
            rewrite.put_copies_back(project, checkpoint)
        elif checkpoint:
            place = saved.folder(project, checkpoint) / "files"
            self.notes.append(f"your {listed(checkpoint.kept)} held more than git had seen, so it was saved in {place}")
        if not forward and project.git.tip(self.name) == commit:
            self._return_copies(checkout, commit)
        return result

    def _return_copies(self, checkout: Path, commit: str) -> None:
        """Put back the files that were saved when the checkout left this commit."""
        for checkpoint in checkpoints.listed(self.project, checkpoints.CHECKOUT):
            if (checkpoint.head, checkpoint.path, checkpoint.restored) == (commit, str(checkout), False):
                rewrite.put_copies_back(self.project, checkpoint)
                return

    @cached_property
    def _edited(self) -> set[str]:
        status = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules")
        return {entry[3:] for entry in Git(self.checkout or "").names(*status)}

    def _find_checkout(self) -> Path | None:
        project = self.project
        for tree in project.git.worktrees():
            path = project.root if tree.path == project.common else tree.path  # as git lists a submodule
            if tree.bare or not (path / ".git").exists():
                continue
            if tree.branch == self.name:
                if (unfinished := git_state.operation(git_dir(path))) not in (None, "bisect"):
                    raise PawError(f"a {unfinished} is in progress in {path}; finish or abort that first")
                return path
            for name in [] if tree.branch else git_dir(path).glob("rebase-*/head-name"):
                if os.fsdecode(name.read_bytes()).strip() == f"refs/heads/{self.name}":
                    raise PawError(f"{self.name} is being rebased in {path}; finish or abort that first")
        return None
