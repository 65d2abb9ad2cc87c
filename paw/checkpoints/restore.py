"""Makes a worktree hold the bytes and the git state that a checkpoint saw, and checks each file that it can."""

import filecmp
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from paw.checkpoints import checkpoints, git_state, proof, rewrite, saved
from paw.checkpoints.checkpoints import Checkpoint
from paw.state.project import Project
from paw.system import disk
from paw.system.git import INERT, Git, git_dir
from paw.system.text import listed
from paw.worktree import worktrees


class Outcome(NamedTuple):
    warnings: list[str]
    is_exact: bool  # every file has come back as it was


class Restoration:
    """One checkpoint going back into one worktree. Whatever stands at `touched` must be gone before `apply`."""

    def __init__(self, project: Project, checkpoint: Checkpoint, source: Path, root: Path, present_tree: str) -> None:
        """`source` holds what lay beside the checkpoint, and `present_tree` what the worktree holds now."""
        self._project = project
        self._checkpoint = checkpoint
        self._source = source
        self._root = root
        self._git = Git(root)
        self._admin = git_dir(root)
        self._manifest = checkpoints.manifest_of(project, checkpoint)
        self._entries = proof.tree_entries(project.git, checkpoint.tree)
        self._ids = self._expected_ids()
        self._arrivals = self._find_arrivals()
        present = proof.tree_entries(project.git, present_tree)
        self._submodules = [name for name, entry in present.items() if entry.mode == proof.GITLINK]
        self.touched = self._find_touched(present_tree)

    def apply(self, displaced: Path) -> Outcome:
        """Write it all. A submodule's repository that is in the way moves to `displaced`."""
        self._prune_empty_folders()
        self._move_saved_files(displaced / "files")
        checked_out = self._check_out()
        different = self._mend()
        unwritten = [name for name in checked_out if not os.path.lexists(self._root / name)]
        self._set_modes()
        self._link_again()

        for modules in (self._source / "git/modules", self._source / "modules"):  # the second is format 1's
            if modules.exists():
                _merge(modules, self._admin / "modules", displaced / "git/modules")
        self._restore_git_state()
        git_state.relink_submodules(self._admin, self._root)
        return Outcome(self._warnings(unwritten, different), is_exact=not (different or unwritten))

    def _expected_ids(self) -> dict[str, str]:
        """Return, for each file that was deleted as held elsewhere, the id of the bytes that it had."""
        ids = {}
        for name, (_, own_id) in self._manifest.files.items():
            ids[name] = own_id or self._entries[name].id
        return ids

    def _find_arrivals(self) -> dict[str, list[Path]]:
        """Return the saved files and folders by the path that they go to."""
        arrivals: dict[str, list[Path]] = {}
        for part in saved.FILE_FOLDERS:
            folder = self._source / part
            for name in _arrivals(folder, self._root):
                arrivals.setdefault(name, []).append(folder / name)
        return arrivals

    def _find_touched(self, present_tree: str) -> set[str]:
        """Find every path at which the worktree differs from what the checkpoint saw."""
        root = self._root
        touched = set(rewrite.changed_paths(self._project.git, present_tree, self._checkpoint.tree))
        touched.update(self._arrivals)
        touched.update(name for name in self._ids if not self._is_right(name) or self._has_other_mode(name))
        touched.update(name for name in self._manifest.absent if disk.occupant(root, name) == name)
        touched.update(name for name in self._manifest.folders if not _is_real_folder(root, name))
        return touched

    def _move_saved_files(self, displaced: Path) -> None:
        for name in self._manifest.folders:
            (self._root / name).mkdir(parents=True, exist_ok=True)
        for name, sources in self._arrivals.items():
            for source in sources:
                _merge(source, self._root / name, displaced / name)

    def _warnings(self, unwritten: list[str], different: list[str]) -> list[str]:
        """Say what has not come back."""
        warnings = []
        if unwritten:
            warnings.append(f"git could not check out {listed(unwritten)}; a filter failed, or the disk is full")
        changed = sorted(set(different) - set(unwritten))
        if changed:
            warnings.append(f"the main checkout or a filter no longer gives the same bytes for {listed(changed)}")
        caches = [name for name in self._manifest.caches if os.path.basename(name) != "__pycache__"]
        if caches:
            warnings.append(f"dependencies and build caches were not kept: {listed(caches, 4)}")
        return warnings

    def _is_right(self, name: str) -> bool:
        """Say whether a file is of the kind, and has the bytes, that the manifest records."""
        if disk.occupant(self._root, name) != name:
            return False
        path = self._root / name
        same_kind = stat.S_IFMT(path.lstat().st_mode) == stat.S_IFMT(self._manifest.files[name][0])
        return same_kind and proof.content_id(path, len(self._checkpoint.head)) == self._ids[name]

    def _has_other_mode(self, name: str) -> bool:
        return (self._root / name).lstat().st_mode != self._manifest.files[name][0]

    def _prune_empty_folders(self) -> None:
        """Delete the folders that moving things aside has emptied, and those of submodules not checked out."""
        emptied = {parent for name in (*self.touched, *self._submodules) for parent in disk.parents(name)}
        emptied.update(self._submodules)
        for name in sorted(emptied, reverse=True):
            if _is_real_folder(self._root, name):
                with suppress(OSError):
                    (self._root / name).rmdir()

    def _check_out(self) -> list[str]:
        """Write the tree's files wherever something was taken away, and return their names."""
        absent = set(self._manifest.absent)
        missing = []
        for name, entry in self._entries.items():
            is_touched = name in self.touched or not self.touched.isdisjoint(disk.parents(name))
            if not is_touched and entry.mode != proof.GITLINK:
                continue
            if name not in absent and not disk.occupant(self._root, name):
                missing.append(name)
        if missing:
            proof.check_out(self._git, self._checkpoint.tree, missing, self._root)
        return missing

    def _mend(self) -> list[str]:
        """Rewrite the files that a checkout does not give back as they were. Return those that nothing does."""
        suspects = self.touched & self._ids.keys()
        wrong = [name for name in suspects if not self._is_right(name)]
        tracked = {name: self._entries[name].id for name in wrong if name in self._entries}
        for name, content in proof.blobs(self._project.git, tracked):
            if proof.blob_id(content, len(tracked[name])) != self._ids[name]:
                content = re.sub(rb"\r?\n", b"\r\n", content)  # the line-end settings may have changed since
            if proof.blob_id(content, len(tracked[name])) == self._ids[name]:
                self._replace(name, content)
        for name in wrong:
            twin = self._project.root / name
            if name not in self._entries and (twin.is_symlink() or twin.is_file()):
                disk.copy(twin, self._root / name)
        return sorted(name for name in wrong if not self._is_right(name))

    def _replace(self, name: str, content: bytes) -> None:
        path = self._root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # git has just written it
        if stat.S_ISLNK(self._manifest.files[name][0]):
            path.symlink_to(os.fsdecode(content))
        else:
            path.write_bytes(content)

    def _set_modes(self) -> None:
        modes = {name: mode for name, (mode, _) in self._manifest.files.items() if not stat.S_ISLNK(mode)}
        for name, mode in [*modes.items(), *self._manifest.folders.items()]:
            path = f"{self._root}/{name}"
            with suppress(FileNotFoundError, PermissionError):
                if stat.S_IMODE(os.lstat(path).st_mode) != stat.S_IMODE(mode):
                    os.chmod(path, stat.S_IMODE(mode))

    def _link_again(self) -> None:
        """Make the names that were hard links one file again, if they have come back alike."""
        for name, first in self._manifest.hard_links.items():
            path = self._root / name
            with suppress(OSError):  # the bytes are there all the same
                if self._are_alike(name, first) and not path.samefile(self._root / first):
                    draft = path.with_name(f".paw-link-{os.urandom(4).hex()}")
                    draft.hardlink_to(self._root / first)
                    draft.replace(path)

    def _are_alike(self, one: str, other: str) -> bool:
        """Say whether two paths are plain files with the same mode and bytes."""
        if any(disk.occupant(self._root, name) != name for name in (one, other)):
            return False
        mode = (self._root / one).lstat().st_mode
        if not stat.S_ISREG(mode) or mode != (self._root / other).lstat().st_mode:
            return False
        return filecmp.cmp(self._root / one, self._root / other, shallow=False)

    def _restore_git_state(self) -> None:
        """Put git's folder for the worktree back, or if it was not saved, rebuild HEAD and the index."""
        if (self._source / "git/HEAD").exists():
            git_state.put_back(self._source / "git", self._admin)
            self._point_head(is_saved=True)
            rewrite.refresh(self._git, ())
            return
        git_state.forget_operation(self._admin)
        self._point_head(is_saved=False)
        # Without -i, git refuses if a file that it was told to assume unchanged has been rewritten.
        self._git(*INERT, "read-tree", "--reset", "-i", self._checkpoint.staged or self._checkpoint.head)
        rewrite.refresh(self._git, self.touched)
        # A file of the tree that was not on disk lay outside a sparse checkout.
        skipped = "".join(f"{name}\0" for name in self._manifest.absent if name in self._entries)
        if skipped:
            self._git(*INERT, "update-index", "--skip-worktree", "-z", "--stdin", input=skipped)

    def _point_head(self, is_saved: bool) -> None:
        """Put HEAD on the branch that it was on, if that is still where it was and free; or else on its commit."""
        checkpoint = self._checkpoint
        current = self._git.current_branch()
        wanted = checkpoint.on
        if wanted is None:  # the worktree was not seen, or format 1 does not say
            wanted = checkpoint.branch if checkpoint.head == checkpoint.tip else ""
        others = [tree for tree in self._project.git.worktrees() if tree.path != self._root]
        taken = {tree.branch for tree in others if tree.branch}
        if is_saved and current not in taken:
            started_orphan = current and checkpoint.unborn and not self._git.tip(current)
            if checkpoint.on is None or started_orphan:
                return
        if wanted and wanted not in taken and self._git.tip(wanted) == checkpoint.head:
            if current != wanted:
                self._git(*INERT, "symbolic-ref", "HEAD", f"refs/heads/{wanted}")
        elif current or self._git.commit_of("HEAD") != checkpoint.head:
            self._git(*INERT, "update-ref", "--no-deref", "HEAD", checkpoint.head)


@contextmanager
def source_of(project: Project, checkpoint: Checkpoint) -> Iterator[Path]:
    """Yield what lies beside a checkpoint, to be used up: a copy if it is small, so that it can be restored again."""
    with saved.lock(project, checkpoint):
        saved.thin(project, checkpoint)
        place = saved.folder(project, checkpoint)
        if not place.exists() or not saved.is_small([place]) or not _is_readable(place):
            yield place
            return
        copy = place.with_name(f".{place.name}-copy")
        disk.delete(copy)
        disk.copy(place, copy)
        try:
            yield copy
        finally:
            worktrees.throw_away(project, copy)


def _is_readable(place: Path) -> bool:
    """Say whether all of a folder can be read, and so copied."""
    try:
        for folder, _, names in os.walk(place, onerror=_fail):
            paths = (os.path.join(folder, name) for name in names)
            if not all(os.path.islink(path) or os.access(path, os.R_OK) for path in paths):
                return False
    except OSError:
        return False
    return True


def _fail(error: OSError) -> None:
    raise error


def _is_real_folder(root: Path, name: str) -> bool:
    return disk.occupant(root, name) == name and disk.is_folder(root / name)


def _arrivals(source: Path, target: Path) -> Iterator[str]:
    """Yield the paths that move from one folder into another. Folders are merged, and repositories are not."""
    if not source.is_dir():
        return
    for name in os.listdir(source):
        if _can_merge(source / name, target / name):
            yield from (f"{name}/{inner}" for inner in _arrivals(source / name, target / name))
        else:
            yield name


def _can_merge(source: Path, target: Path) -> bool:
    """Say whether a folder's entries can move into the other one by one."""

    def is_plain(folder: Path) -> bool:
        if not disk.is_folder(folder) or not os.access(folder, os.R_OK | os.X_OK):
            return False
        is_bare = (folder / "HEAD").exists() and (folder / "refs").exists()
        return not is_bare and not os.path.lexists(folder / ".git")

    return is_plain(source) and is_plain(target) and bool(os.listdir(source))


def _merge(source: Path, target: Path, displaced: Path) -> None:
    """Move `source` to `target`. What is in the way moves to `displaced`."""
    if _can_merge(source, target):
        for name in os.listdir(source):
            _merge(source / name, target / name, displaced / name)
        return
    if disk.is_folder(target) and not os.listdir(target):
        target.rmdir()
    elif os.path.lexists(target):
        disk.move(target, displaced)
    disk.move(source, target)
