"""The worktree in which gates run. It is kept so that builds stay warm, yet each run finds it as a fresh clone."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from paw.errors import PawError
from paw.gates import dependencies, leftovers, stamps, submodules
from paw.gates.passes import Conditions
from paw.progress import Progress
from paw.state.model import MAX_AGENTS
from paw.state.project import Project
from paw.system import environment, files, trees
from paw.system.git import INERT, Git, git_dir
from paw.worktree import gate_place, installed_copies, redirect_links, reusable, worktrees
from paw.worktree.gate_place import MARK, NAME, State
from paw.worktree.own_files import ENV_FILE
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
def holding(project: Project, commit: str, progress: Progress) -> Iterator["Scratch"]:
    """Have the worktree to oneself for one run. It is ready once `prepare` has been called."""
    with turn(project, "scratch", progress):
        scratch = Scratch(project, commit, progress)
        lock = git_dir(scratch.path) / "locked"
        files.write(lock, "git-paw is running gates here\n")  # `git worktree remove` and `prune` respect this
        try:
            yield scratch
        finally:
            lock.unlink(missing_ok=True)
            scratch.end_set_up_processes()
        scratch.save(busy=False)


class Scratch:
    """The worktree during one run, on one commit."""

    def __init__(self, project: Project, commit: str, progress: Progress) -> None:
        self.project = project
        self.commit = project.git("rev-parse", f"{commit}^{{commit}}")
        self.progress = progress
        self.path = gate_place.settle(project)
        if not worktrees.checked_out(project, self.path):
            self._create()
        self.git = trees.as_stored(Git(self.path))
        self.provisioner = _Provisioner(project)
        self._hook = self.provisioner.settings.hooks.on_create
        self._git_folder = git_dir(self.path)
        self.state = gate_place.states(project).get(NAME) or State()
        self._inode = self.path.stat().st_ino
        self._entries = submodules.tree_entries(project.root, commit)
        self._submodules: dict[Path, str] = {}
        self._hook_left_processes = False
        self._sweeper = leftovers.Sweeper(self.path, self.path.with_name("originals"), project.config.land.keep)
        # The sandbox hides all that is beside the worktree, and shows its git folder.
        holder = self._git_folder if project.config.sandbox.enabled else self.path.parent
        self.redirect = Redirect(self.path, other_checkouts(project, self.path), holder / "python")

    def prepare(self, conditions: Conditions) -> None:
        """Check out the commit, clear away what earlier runs left, and set up again if that is needed."""
        interrupted = self.state.busy
        self.save(busy=True)
        if interrupted:
            self._clear_after_crash()
        for name in self.state.disposable:
            self._delete(name)

        manifests = self._manifests()
        same_dependencies = manifests == self.state.manifests and not interrupted
        slot = self._free_slot()
        recipe = self._recipe(conditions, slot)
        is_set_up = same_dependencies and self._is_set_up(recipe)
        if not is_set_up:
            self._undo_set_up()
        if not same_dependencies:
            self.redirect.forget_installs()

        self._switch()
        self._sweep(same_dependencies)
        self.save(manifests=manifests, disposable=[])
        self._refuse_tracked_links()

        if is_set_up:
            self._forget_swept_dependencies()
        else:
            self._set_up(recipe, slot)
            self.accept_dependencies()

    def accept_dependencies(self) -> None:
        """Take the dependencies as the set-up has left them, once they hold no code of another checkout."""
        installed = {}
        for folder in self._dependency_folders():
            self._replace_foreign_code(folder)
            installed[self._name(folder)] = dependencies.stamp(folder)
        self.save(installed=installed, in_stand_ins=self._stand_in_stamp())

    def drop_edited_dependencies(self, *, passed: bool) -> None:
        """Have the next run install anew what this one changed. What a gate installed stays only if it passed."""
        installed = {}
        spoilt = []
        for folder in self._dependency_folders():
            name = self._name(folder)
            if self._sweeper.is_listed(folder):
                continue
            stamp = dependencies.stamp(folder)
            before = self.state.installed.get(name)
            if stamp == before or (before is None and passed):
                installed[name] = stamp
                continue
            spoilt.append(name)
            if before is not None:
                self.progress(f"  (a gate changed {name}, so the next run installs it anew)")
        self.save(installed=installed, disposable=[*self.state.disposable, *spoilt])
        if self._stand_in_stamp() != self.state.in_stand_ins:
            self.save(manifests="")

    def restore(self) -> None:
        """Take back what the last command did to tracked files, so that the next judges the commit itself."""
        self._check_out()
        self._check_out_submodules()

    def move_to(self, commit: str) -> None:
        """Check out another commit, and keep the set-up as it is."""
        self.commit = commit
        self._entries = submodules.tree_entries(self.project.root, commit)
        self._switch()
        self._refuse_tracked_links()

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
        variables = {**environment.inherited(), **self.state.variables}
        env = self.redirect.environment(variables)
        env[MARK] = self.project.key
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
        names = [entry.path for entry in self._entries if not entry.path.startswith(".")]
        for name in names:
            if os.path.lexists(self.path / name):
                return False
        return bool(names)

    def repair_links(self) -> None:
        """Redirect the links that the set-up command made."""
        disposable = list(self.state.disposable)
        for copy in self._repair_links():
            disposable.append(self._name(copy))
        self.save(disposable=disposable)

    def remove_stray_links(self) -> list[str]:
        """Remove the links out of the worktree that a gate made. Describe those that led to another's code."""
        removed = []
        for link in redirect_links.strays(self.redirect):
            target = Path(os.path.realpath(link))
            if self.redirect.counterpart(target):
                removed.append(f"{self._name(link)} to {target}")
            link.unlink()
        return removed

    def end_set_up_processes(self) -> None:
        """End a server that the hook started, which would answer for this commit in the next run."""
        if self._hook_left_processes:
            self._undo_set_up()
            gate_place.end_processes(self.project)

    def save(self, **changes: object) -> None:
        """Change fields of the state that is kept between runs."""
        self.state = self.state._replace(**changes)  # type: ignore[arg-type]
        gate_place.states(self.project).put(NAME, self.state)

    def _is_in_place(self) -> bool:
        if not worktrees.checked_out(self.project, self.path):
            return False
        return self.path.stat().st_ino == self._inode

    def _clear_after_crash(self) -> None:
        gate_place.end_processes(self.project)
        (self._git_folder / "index.lock").unlink(missing_ok=True)
        leftovers.delete(self._git_folder / "modules")

    def _create(self) -> None:
        gate_place.remove(self.project)
        worktrees.empty_trash(self.project)
        self.path = gate_place.settle(self.project)
        worktrees.create(self.project, self.path, self.commit, whole=True)
        if self.project.git.refs("refs/replace"):  # git has written the replacements, which no clone receives
            (git_dir(self.path) / "index").unlink()

    def _manifests(self) -> str:
        """Digest the tracked files that say what to install, with those that the set-up's commands name."""
        setup_command = self.project.config.supervisor.setup_command
        named: set[str] = set()
        for command in (self._hook, setup_command):
            for word in stamps.words(command or ""):
                named.add(os.path.normpath(word))
        if "make" in named:
            named.add("Makefile")

        manifests = []
        for entry in self._entries:
            if entry.path in named or reusable.feeds_install(entry.path):
                manifests.append(entry)
        return stamps.digest(manifests)

    def _free_slot(self) -> int:
        """Return a slot whose ports no agent has."""
        taken = {agent.slot for agent in self.project.agents.all()}
        slot = MAX_AGENTS
        while slot in taken:
            slot += 1
        return slot

    def _recipe(self, conditions: Conditions, slot: int) -> str:
        """Digest all that the set-up depends on, apart from the tree."""
        seen_by_hook = conditions.variables if self._hook else None
        return stamps.digest(conditions.set_up, conditions.copied, seen_by_hook, slot)

    def _is_set_up(self, recipe: str) -> bool:
        """Say whether the last set-up is still whole, and serves this commit."""
        state = self.state
        if state.recipe != recipe:
            return False
        if state.tree and state.tree != stamps.digest(self._entries):
            return False
        for name in state.made:
            if not os.path.exists(self.path / name):
                return False
        return all(stamps.of_path(Path(source)) == stamp for source, stamp in state.borrowed.items())

    def _undo_set_up(self) -> None:
        """Run the `on_remove` hook and delete what the set-up made, since hooks expect a new worktree."""
        if self.state.recipe:
            self.provisioner.dismantle(self.path, NAME, self.state.slot)
        for name in self.state.made:
            self._delete(name)
        leftovers.delete(self._sweeper.originals)
        self.save(recipe="", variables={}, tree="", made=[], borrowed={})

    def _switch(self) -> None:
        """Go from the last run's commit to this one."""
        watched = ("*.py", "*.gitattributes", ".gitmodules")
        changed = self.git.names("diff-tree", "-r", "-z", "--name-only", "HEAD", self.commit, "--", *watched)
        for name in changed:
            if name.endswith(".py"):  # Python trusts its cache if a source has the same size and second
                folder = os.path.dirname(name)
                self._delete(os.path.join(folder, "__pycache__"))
            elif name == ".gitmodules":  # the clones may be of other repositories
                leftovers.delete(self._git_folder / "modules")
            else:  # without an index, git writes every file again, by the new attributes
                (self._git_folder / "index").unlink(missing_ok=True)
        self.restore()

    def _check_out(self) -> None:
        # git would leave a file as it is if a command has marked it assume-unchanged or skip-worktree.
        listing = self.git(*INERT, "ls-files", "-z", "-v")
        if _MARKED_FILE.search(listing):
            (self._git_folder / "index").unlink()
        self.git(*INERT, "checkout", "--quiet", "--force", "--detach", self.commit, "--", timeout=3600)

    def _check_out_submodules(self) -> None:
        try:
            self._submodules = submodules.check_out(self.path, self._entries, self.project.root)
        except submodules.Unavailable as error:
            raise SetUpFailed("git submodule update", str(error)) from error

    def _untracked(self) -> list[Path]:
        return leftovers.untracked([self.path, *self._submodules])

    def _dependency_folders(self) -> list[Path]:
        """List the dependency folders that are the worktree's own, and no links."""
        paths = set(self._untracked())
        paths.update(self.path / name for name in self.state.made)
        folders = []
        for path in sorted(paths):
            if path.exists() and path.resolve() == path and reusable.holds_dependencies(path):
                folders.append(path)
        return folders

    def _forget_swept_dependencies(self) -> None:
        installed = dict(self.state.installed)
        for name in self.state.installed:
            if not (self.path / name).exists():
                del installed[name]
        self.save(installed=installed)

    def _replace_foreign_code(self, folder: Path) -> None:
        """Take out the copies of the main checkout's code that came with a dependency folder."""
        name = self._name(folder)
        if folder.name == "node_modules":
            was_linked = str(self.project.root / name) in self.state.borrowed
            was_copied = was_linked or name in self.provisioner.sources
            installed_copies.update_package_copies(folder, self.path, self.project.root, was_copied=was_copied)
        for package in installed_copies.uninstall_foreign_copies(folder, self.redirect.checkouts, self.path):
            self.progress(
                f"  ({package} is left out of {name}, since it was a copy of another checkout's code; "
                "install it as editable, or in `setup_command`)"
            )

    def _stand_in_stamp(self) -> str:
        return stamps.digest([(path.name, dependencies.stamp(path)) for path in self.redirect.installs()])

    def _sweep(self, same_dependencies: bool) -> None:
        """Delete what earlier runs left, and put back the set-up's files."""
        is_reusable = partial(self._is_reusable, same_dependencies=same_dependencies)
        self._sweeper.sweep(self._untracked(), is_reusable)
        self._sweeper.restore_originals()

    def _is_reusable(self, path: Path, same_dependencies: bool) -> bool:
        """Say whether an untracked path may serve this commit."""
        if path.name == "__pycache__":  # `_switch` does not see which of a submodule's files change
            return self._submodules.keys().isdisjoint(path.parents)
        if not reusable.holds_dependencies(path):
            return reusable.is_safe_cache(path)
        if self._name(path) in self.state.made:  # `_undo_set_up` has taken those that are out of date
            return True
        if not same_dependencies or path.is_symlink():
            return False
        return not reusable.holds_project_copy(path)

    def _refuse_tracked_links(self) -> None:
        for entry in self._entries:
            if entry.mode != trees.LINK:
                continue
            link = self.path / entry.path
            if link.is_symlink() and redirect_links.is_stray(self.redirect, link):
                raise PawError(
                    f"the tracked link {entry.path} leads to {os.path.realpath(link)}, so the gates would not test "
                    "the commit alone; make it a relative link inside the repository, or stop tracking it"
                )

    def _set_up(self, recipe: str, slot: int) -> None:
        """Set the worktree up as an agent's would be, and record what that made."""
        before = set(self._untracked())
        self.save(manifests="")  # until it has succeeded, what it installed is not to be reused
        variables = self._run_hooks(slot)
        self.save(recipe="unfinished", slot=slot)  # from here on, `on_remove` has something to undo
        self.restore()

        copied = self._repair_links()
        for name in (*self.provisioner.sources, ENV_FILE):
            copied.append(self.path / name)
        new = [path for path in self._untracked() if path not in before]
        for path in new:
            self._redirect_contents(path)
        self._outdate_copied_output()

        made = []
        tree = ""
        for path in self._sweeper.save_originals(new):
            if _is_kept_whole(path) and path.name != "__pycache__":
                made.append(self._name(path))
            if not tree and self._serves_one_tree(path, copied):
                tree = stamps.digest(self._entries)
        self.save(recipe=recipe, variables=variables, manifests=self._manifests(), tree=tree, made=made)

    def _repair_links(self) -> list[Path]:
        """Redirect the links out of the worktree, and return those that were replaced by copies."""
        strays = redirect_links.strays(self.redirect)
        copies = redirect_links.repair(self.redirect, strays)
        borrowed = dict(self.state.borrowed)
        for source in copies.values():
            borrowed[str(source)] = stamps.of_path(source)
        self.save(borrowed=borrowed)
        return list(copies)

    def _redirect_contents(self, path: Path) -> None:
        """Redirect the paths that are written in something that the set-up made or copied."""
        if path.name.startswith(".env"):
            self.redirect.rewrite(path)
        elif reusable.holds_dependencies(path):
            redirect_links.rewrite_launchers(self.redirect, path)

    def _serves_one_tree(self, path: Path, copied: Sequence[Path]) -> bool:
        """Say whether the set-up made this from the commit's sources, so that another commit needs its own."""
        if _is_kept_whole(path):
            return reusable.holds_project_copy(path)
        if path.is_symlink() or self._sweeper.is_listed(path):
            return False
        return not any(path.is_relative_to(place) for place in copied)

    def _run_hooks(self, slot: int) -> dict[str, str]:
        """Copy the person's files and run their hooks. Return the worktree's variables."""
        from paw.system import processes

        if self._hook:
            self.progress("  setting up the scratch worktree…")
        mark = gate_place.set_up_mark(self.project)
        variables = self.redirect.tool_variables(environment.inherited())
        variables[MARK] = mark
        try:
            return self.provisioner.prepare(self.path, NAME, slot, variables)
        except PawError as error:
            raise SetUpFailed(self._hook or "post-checkout", str(error)) from error
        finally:
            self._hook_left_processes = bool(processes.family((), MARK, [mark]))
            for note in self.provisioner.notes:
                self.progress(note)

    def _outdate_copied_output(self) -> None:
        """Make the sources newer than any copied folder, or Make and Cargo would take its output as theirs."""
        if not self._may_have_copied_output():
            return
        for entry in self._entries:
            with suppress(FileNotFoundError):
                os.utime(self.path / entry.path, follow_symlinks=False)

    def _may_have_copied_output(self) -> bool:
        for name in self.provisioner.sources:
            source = self.project.root / name
            if not source.is_dir() or source == self.provisioner.hooks:
                continue
            if not reusable.holds_dependencies(source):
                return True
        return False

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self.path))

    def _delete(self, name: str) -> None:
        """Delete a path in the worktree, unless a commit has put a link on the way to it."""
        path = self.path / name
        if path.parent.is_dir() and path.parent.resolve().is_relative_to(self.path):
            leftovers.delete(path)


def _is_kept_whole(path: Path) -> bool:
    return reusable.holds_dependencies(path) or reusable.is_safe_cache(path)
