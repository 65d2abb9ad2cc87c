"""A worktree in which gates run. It is kept so that builds stay warm, and `set_up` makes it clean for each run."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from paw.errors import PawError
from paw.gates import leftovers, stamps, submodules
from paw.progress import Progress
from paw.state.project import Project
from paw.system import environment, files, trees
from paw.system.git import INERT, Git, git_dir
from paw.worktree import gate_place, redirect_links, worktrees
from paw.worktree.gate_place import MARK, State
from paw.worktree.redirect import Redirect, other_checkouts
from paw.worktree.setup import Provisioner

WAIT_SECONDS = 6 * 3600
_MARKED_FILE = re.compile(r"(?:^|\0)[a-zS] ")  # in what `git ls-files -z -v` prints


class SetUpFailed(PawError):
    """The commit could not be set up, which may be its own fault."""

    def __init__(self, command: str, output: str) -> None:
        super().__init__(output)
        self.command = command


class _Provisioner(Provisioner):
    """Runs the hooks as it would for an agent's code: in the sandbox, if that is on."""

    def _trusted(self, path: Path) -> bool:
        return False


@contextmanager
def turn(project: Project, lock: str, progress: Progress) -> Iterator[None]:
    """Hold a lock that another command may keep for as long as its gates run."""
    holder = project.holder(lock)
    if holder:
        progress(f"Waiting for process {holder}, which is verifying or landing…")
    with project.lock(lock, WAIT_SECONDS):
        yield


@contextmanager
def opened(
    project: Project, name: str, commit: str, progress: Progress, sent: Mapping[str, str]
) -> Iterator["Scratch"]:
    """Use a worktree for one run. The caller holds its lock, and has `set_up.prepare` make it ready."""
    scratch = Scratch(project, name, commit, progress, sent)
    lock = git_dir(scratch.path) / "locked"
    files.write(lock, "git-paw is running gates here\n")  # `git worktree remove` and `prune` respect this
    try:
        yield scratch
    finally:
        lock.unlink(missing_ok=True)
        scratch.end_set_up_processes()
    scratch.save(busy=False)


class Scratch:
    """The worktree during one run, on one commit. `sent` are the variables that a host has from the hub."""

    def __init__(self, project: Project, name: str, commit: str, progress: Progress, sent: Mapping[str, str]) -> None:
        self.sent = sent
        self.project = project
        self.name = name
        self.commit = project.git("rev-parse", f"{commit}^{{commit}}")
        self.progress = progress
        self.path = gate_place.settle(project) / name
        if not worktrees.checked_out(project, self.path):
            self._create()
        self.git = trees.as_stored(Git(self.path))
        self.provisioner = _Provisioner(project)
        self.state = gate_place.states(project).get(name) or State()
        self.entries = submodules.tree_entries(project.root, commit)
        self.submodules: dict[Path, str] = {}
        self.ran_hooks = False
        self.hook_left_processes = False
        self.sweeper = leftovers.Sweeper(self.path, gate_place.originals(self.path), project.config.land.keep)
        self._git_folder = git_dir(self.path)
        self._inode = self.path.stat().st_ino
        stand_ins = gate_place.stand_ins(self.path)
        if project.config.sandbox.enabled:  # which hides all that is beside the worktree, and shows its git folder
            stand_ins = self._git_folder / "python"
        self.redirect = Redirect(self.path, other_checkouts(project, self.path), stand_ins)

    def restore(self) -> None:
        """Take back what the last command did to tracked files, so that the next judges the commit itself."""
        self._check_out()
        self._check_out_submodules()

    def switch(self) -> None:
        """Go from the last run's commit to this one."""
        watched = ("*.py", "*.gitattributes", ".gitmodules")
        changed = self.git.names("diff-tree", "-r", "-z", "--name-only", "HEAD", self.commit, "--", *watched)
        for name in changed:
            if name.endswith(".py"):  # Python trusts its cache if a source has the same size and second
                folder = os.path.dirname(name)
                self.delete(os.path.join(folder, "__pycache__"))
            elif name == ".gitmodules":  # the clones may be of other repositories
                leftovers.delete(self._git_folder / "modules")
            else:  # without an index, git writes every file again, by the new attributes
                (self._git_folder / "index").unlink(missing_ok=True)
        self.restore()

    def move_to(self, commit: str) -> None:
        """Check out another commit, and keep the set-up as it is."""
        self.commit = commit
        self.entries = submodules.tree_entries(self.project.root, commit)
        self.switch()
        self.refuse_tracked_links()

    def store_files(self, names: Sequence[str]) -> dict[str, str]:
        """Store those of these paths that are plain files, as `git add` would. Return their blobs by path."""
        blobs = {}
        for name in names:
            path = self.path / name
            if path.is_file() and path.resolve() == path:
                blobs[name] = self.git(*INERT, "hash-object", "-w", "--", name)
        return blobs

    def move_head(self, commit: str) -> None:
        """Move HEAD, and leave the index and the files as they are."""
        self.git(*INERT, "update-ref", "--no-deref", "HEAD", commit)

    def environment(self) -> dict[str, str]:
        """Return the variables for a gate's command."""
        variables = {**environment.inherited(), **self.sent, **self.state.variables}
        env = self.redirect.environment(variables)
        env[MARK] = gate_place.mark(self.project, self.name)
        return env

    def redirected_variables(self) -> list[str]:
        """Name the caller's variables that lead into the worktree only because they were redirected."""
        redirected = self.redirect.environment(environment.inherited())
        del redirected["PWD"]
        worktree = str(self.path)
        return [name for name in redirected if worktree in redirected[name]]

    def require_in_place(self) -> None:
        """Raise if the worktree was removed under the last command, whose result then means nothing."""
        if not self._is_in_place():
            raise PawError(f"{self.path} was removed while a gate ran in it, so the result is void; try again")

    def is_emptied(self) -> bool:
        """Say whether all the tracked files that `rm -rf *` would take are gone."""
        names = [entry.path for entry in self.entries if not entry.path.startswith(".")]
        for name in names:
            if os.path.lexists(self.path / name):
                return False
        return bool(names)

    def repair_links(self) -> list[Path]:
        """Redirect the links out of the worktree, and return those that were replaced by copies."""
        strays = redirect_links.strays(self.redirect)
        copies = redirect_links.repair(self.redirect, strays)
        borrowed = dict(self.state.borrowed)
        for source in copies.values():
            borrowed[str(source)] = stamps.of_path(source)
        self.save(borrowed=borrowed)
        return list(copies)

    def remove_stray_links(self) -> list[str]:
        """Remove the links out of the worktree that a gate made. Describe those that led to another's code."""
        removed = []
        for link in redirect_links.strays(self.redirect):
            target = Path(os.path.realpath(link))
            if self.redirect.counterpart(target):
                removed.append(f"{self.relative(link)} to {target}")
            link.unlink()
        return removed

    def refuse_tracked_links(self) -> None:
        for entry in self.entries:
            if entry.mode != trees.LINK:
                continue
            link = self.path / entry.path
            if link.is_symlink() and redirect_links.is_stray(self.redirect, link):
                raise PawError(
                    f"the tracked link {entry.path} leads to {os.path.realpath(link)}, so the gates would not test "
                    "the commit alone; make it a relative link inside the repository, or stop tracking it"
                )

    def end_set_up_processes(self) -> None:
        """End a server that the hook started, which would answer for this commit in the next run."""
        if self.hook_left_processes:
            self.undo_set_up()
            gate_place.end_processes(self.project, self.name)

    def undo_set_up(self) -> None:
        """Run the `on_remove` hook and delete what the set-up made, since hooks expect a new worktree."""
        if self.state.recipe:
            self.provisioner.dismantle(self.path, self.name, self.state.slot)
        for name in self.state.made:
            self.delete(name)
        leftovers.delete(self.sweeper.originals)
        self.save(recipe="", variables={}, tree="", made=[], borrowed={})

    def distrust_hooks_of_this_run(self) -> None:
        """Have the next run set up again, if this one did."""
        if self.ran_hooks:
            self.save(manifests="")

    def clear_after_crash(self) -> None:
        gate_place.end_processes(self.project, self.name)
        (self._git_folder / "index.lock").unlink(missing_ok=True)
        leftovers.delete(self._git_folder / "modules")

    def save(self, **changes: object) -> None:
        """Change fields of the state that is kept between runs."""
        self.state = self.state._replace(**changes)  # type: ignore[arg-type]
        gate_place.states(self.project).put(self.name, self.state)

    def untracked(self) -> list[Path]:
        return leftovers.untracked([self.path, *self.submodules])

    def relative(self, path: Path) -> str:
        return str(path.relative_to(self.path))

    def delete(self, name: str) -> None:
        """Delete a path in the worktree, unless a commit has put a link on the way to it."""
        path = self.path / name
        if path.parent.is_dir() and path.parent.resolve().is_relative_to(self.path):
            leftovers.delete(path)

    def _is_in_place(self) -> bool:
        if not worktrees.checked_out(self.project, self.path):
            return False
        return self.path.stat().st_ino == self._inode

    def _create(self) -> None:
        gate_place.remove_one(self.project, self.name)
        worktrees.empty_trash(self.project)
        worktrees.create(self.project, self.path, self.commit, whole=True)
        if self.project.git.refs("refs/replace"):  # git has written the replacements, which no clone receives
            (git_dir(self.path) / "index").unlink()

    def _check_out(self) -> None:
        # git would leave a file as it is if a command has marked it assume-unchanged or skip-worktree.
        listing = self.git(*INERT, "ls-files", "-z", "-v")
        if _MARKED_FILE.search(listing):
            (self._git_folder / "index").unlink()
        self.git(*INERT, "checkout", "--quiet", "--force", "--detach", self.commit, "--", timeout=3600)

    def _check_out_submodules(self) -> None:
        try:
            self.submodules = submodules.check_out(self.path, self.entries, self.project.root)
        except submodules.Unavailable as error:
            raise SetUpFailed("git submodule update", str(error)) from error
