"""Moves the target branch, along with the checkout that has it, without costing the person a local file."""

import os
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from paw.errors import PawError
from paw.session import worktree
from paw.state.project import Project
from paw.system.git import NO_HOOKS, Git, git_dir


class Moved(PawError):
    """Someone else moved the target first."""


class Target:
    """The branch as it stands now."""

    def __init__(self, project: Project, name: str) -> None:
        if not (head := project.git.tip(name)):
            raise PawError(f"the branch {name} is gone")
        self.project, self.name, self.head = project, name, head
        self.checkout = self._find_checkout()

    def in_the_way(self, before: str, after: str, exempt: Collection[str] = ()) -> list[str]:
        """The local files that this change would overwrite: edited, untracked or ignored."""
        if not (checkout := self.checkout):
            return []
        words = self.project.git.names("diff-tree", "-r", "-z", "--name-status", "--no-renames", before, after)
        changes = dict(zip(words[1::2], words[::2], strict=True))
        gone = {name.casefold() for name, how in changes.items() if how == "D"}  # case may be all that changes
        added = (name for name, how in changes.items() if how == "A" and name.casefold() not in gone)
        taken = {name for name in added if os.path.lexists(checkout / name) and not (checkout / name).is_dir()}
        return sorted((taken | (changes.keys() & self._edited)) - set(exempt))

    def move(self, commit: str, reason: str, forward: bool = True) -> None:
        git, checkout = self.project.git, self._find_checkout()
        if git.tip(self.name) != self.head:
            raise Moved(f"{self.name} has moved")
        if not checkout:
            result = git.run("update-ref", "-m", reason, f"refs/heads/{self.name}", commit, self.head)
        else:
            # Both keep staged and unstaged changes, and refuse rather than overwrite anything.
            onward = ["merge", "--ff-only", "--no-squash", "--no-autostash", commit]
            verb, *rest = onward if forward else ["checkout", "-B", self.name, commit, "--"]
            # In a session of its own, git finishes the checkout even if this command is killed.
            hooks = NO_HOOKS if self.project.config.sandbox.enabled else ()  # they would run agents' code
            argv = ["git", *hooks, verb, "--quiet", "--no-overwrite-ignore", *rest]
            result = worktree.run_hook(argv, checkout, {"GIT_REFLOG_ACTION": reason})
        if not result.code or (now := git.tip(self.name)) == commit:  # a hook may fail afterwards
            return
        if now != self.head:
            raise Moved(f"{self.name} has moved")
        place = f" in {checkout}" if checkout else ""
        raise PawError(f"{self.name} was left as it is, since git would not move it{place}:\n{result.err.strip()}")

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
                return path
            for name in [] if tree.branch else git_dir(path).glob("rebase-*/head-name"):
                if os.fsdecode(name.read_bytes()).strip() == f"refs/heads/{self.name}":
                    raise PawError(f"{self.name} is being rebased in {path}; finish or abort that first")
        return None
