"""Decides which files may be deleted, by showing that their bytes are held elsewhere.

`git status` is not proof: a clean filter or a line-end setting hides differences from it. So each file is read.
Whatever cannot be shown to be held, or cannot be read, counts as the only copy.
"""

import hashlib
import os
import stat
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from paw.agent import helper_files
from paw.errors import PawError
from paw.system import disk, environment, files
from paw.system.git import INERT, Git
from paw.system.run import started
from paw.worktree import caches
from paw.worktree.own_files import ENV_FILE

GITLINK = "160000"
_MAX_PATHSPECS = 200  # for more names than this, listing the whole tree is quicker


class TreeEntry(NamedTuple):
    mode: str
    id: str


class Manifest(NamedTuple):
    """What it takes, beside a checkpoint's tree, to give some paths back exactly."""

    # Files that are held elsewhere: the mode, and the id of the bytes unless that is the tree's.
    files: Mapping[str, tuple[int, str | None]] = {}
    folders: Mapping[str, int] = {}  # with their modes
    absent: Sequence[str] = ()
    unique: Sequence[str] = ()  # the only copies; a folder stands for all in it
    caches: Sequence[str] = ()
    hard_links: Mapping[str, str] = {}  # each further name of a file, with its first one


def tree_entries(git: Git, tree: str, names: Collection[str] | None = None) -> dict[str, TreeEntry]:
    """List a tree by path. With `names`, paths outside those may be left out."""
    wanted = list(names) if names is not None and len(names) <= _MAX_PATHSPECS else []
    entries = {}
    for line in git.names("--literal-pathspecs", "ls-tree", "-r", "-z", "--full-tree", tree, "--", *wanted):
        facts, _, name = line.partition("\t")
        mode, _, object_id = facts.split()
        entries[name] = TreeEntry(mode, object_id)
    return entries


def content_id(path: Path | str, id_length: int) -> str | None:
    """Return the id that git would give these very bytes as a blob, or None if they cannot be read."""
    digest = hashlib.sha1(usedforsecurity=False) if id_length == 40 else hashlib.sha256()
    try:
        found = os.lstat(path)
        if stat.S_ISLNK(found.st_mode):
            target = os.fsencode(os.readlink(path))
            digest.update(b"blob %d\0%s" % (len(target), target))
        elif stat.S_ISREG(found.st_mode):
            digest.update(b"blob %d\0" % found.st_size)
            with open(path, "rb", buffering=0) as file:
                while chunk := file.read(1 << 18):
                    digest.update(chunk)
        else:
            return None
    except OSError:
        return None
    return digest.hexdigest()


def blob_id(content: bytes, id_length: int) -> str:
    """Return the id that git would give a blob of these bytes."""
    algorithm = "sha1" if id_length == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%s" % (len(content), content), usedforsecurity=False).hexdigest()


def blobs(git: Git, ids: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
    """Yield each name with the bytes of its blob, through no filter."""
    if not ids:
        return
    with tempfile.TemporaryFile() as questions:
        questions.write("".join(f"{object_id}\n" for object_id in ids.values()).encode())
        questions.seek(0)
        argv = ["git", "cat-file", "--batch"]
        env = environment.inherited()
        with started(argv, cwd=git.folder, env=env, stdin=questions.fileno(), stderr=subprocess.DEVNULL) as reader:
            assert reader.stdout
            for name in ids:
                header = reader.stdout.readline().split()
                if len(header) == 3:
                    yield name, reader.stdout.read(int(header[2]))
                    reader.stdout.read(1)


def check_out(git: Git, tree: str, names: Sequence[str], into: Path) -> None:
    """Write these files of a tree as git would, through its filters. It overwrites nothing, and touches no index."""
    with tempfile.TemporaryDirectory(prefix="paw-index-") as folder:
        private = git.with_env({"GIT_INDEX_FILE": f"{folder}/index"})
        settings = (*INERT, "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")
        private(*settings, "read-tree", tree)
        listing = "".join(f"{name}\0" for name in names)
        private.run(*settings, "checkout-index", f"--prefix={into}/", "-z", "--stdin", input=listing, timeout=3600)


@contextmanager
def checked_out(git: Git, tree: str, names: Sequence[str]) -> Iterator[Path]:
    """Yield a temporary folder with as many of these files as git could check out."""
    with tempfile.TemporaryDirectory(prefix="paw-checkout-") as folder:
        # Git LFS may use what it has, and fetch nothing.
        offline = git.with_env({"GIT_ALLOW_PROTOCOL": "", "GIT_LFS_SKIP_DOWNLOAD_ERRORS": "1"})
        with suppress(PawError):
            check_out(offline, tree, names, Path(folder))
        yield Path(folder)


def examine(git: Git, tree: str, root: Path, names: Collection[str]) -> Manifest:
    """Sort these paths under `root` into what `tree` holds, and the rest."""
    return _Examination(git, tree, root, tree_entries(git, tree, names), None).run(disk.outermost(names))


def examine_worktree(git: Git, tree: str, root: Path, main_checkout: Path) -> Manifest:
    """Sort all that a worktree held. Caches, and files that the main checkout has too, need not be kept."""
    entries = tree_entries(git, tree)
    names = [name for name in os.listdir(root) if name != ".git"]
    manifest = _Examination(git, tree, root, entries, main_checkout).run(names)
    absent = [name for name in entries if name not in manifest.files and disk.occupant(root, name) != name]
    return manifest._replace(absent=absent)


def without_uncommitted_conversions(manifest: Manifest, uncommitted: Collection[str]) -> Manifest:
    """Count an uncommitted file as the only copy unless its very bytes are a blob.

    A filter may keep the bytes in a store of its own, which does not know that a checkpoint needs them.
    `git lfs prune` deletes them.
    """
    converted = {name for name in uncommitted if name in manifest.files and manifest.files[name][1]}
    held = {name: facts for name, facts in manifest.files.items() if name not in converted}
    return manifest._replace(files=held, unique=sorted({*manifest.unique, *converted}))


def is_ours(root: Path, name: str, main_checkout: Path) -> bool:
    """Say whether git-paw wrote this path of a worktree, and nobody has added to it."""
    if name != ENV_FILE:
        return helper_files.is_own(name, root)
    try:
        text = os.fsdecode((root / name).read_bytes())
        rest = files.with_block(text, *files.MANAGED, "")
        if rest == text:
            return False
        return not rest or rest.rstrip("\n") == os.fsdecode((main_checkout / name).read_bytes()).rstrip("\n")
    except OSError:
        return False


class _Examination:
    """One walk over some paths, which gathers their manifest."""

    def __init__(self, git: Git, tree: str, root: Path, entries: Mapping[str, TreeEntry], main: Path | None) -> None:
        self._git = git
        self._tree = tree
        self._root = root
        self._entries = entries
        self._main = main
        self._id_length = len(next(iter(entries.values())).id) if entries else len(git("rev-parse", tree))
        self._tracked_folders = {parent for name in entries for parent in disk.parents(name)}
        self._files: dict[str, tuple[int, str | None]] = {}
        self._folders: dict[str, int] = {}
        self._unique: list[str] = []
        self._caches: list[str] = []
        self._converted: dict[str, str] = {}  # tracked files that differ from their blobs, with their own ids
        self._first_names: dict[int, str] = {}  # by inode
        self._hard_links: dict[str, str] = {}

    def run(self, names: Sequence[str]) -> Manifest:
        for name in names:
            with suppress(OSError):
                self._note_inode(name, os.lstat(self._root / name).st_ino)
            self._visit(name, disk.is_folder(self._root / name), in_main=self._main is not None)
        self._compare_with_checkout()
        return Manifest(self._files, self._folders, (), sorted(self._unique), self._caches, self._hard_links)

    def _note_inode(self, name: str, inode: int) -> None:
        first = self._first_names.setdefault(inode, name)
        if first != name:
            self._hard_links[name] = first

    def _visit(self, name: str, is_folder: bool, in_main: bool) -> None:
        """Sort one path. `in_main` says that the main checkout has its parent folder."""
        tracked = name in self._entries or name in self._tracked_folders
        if self._main and not tracked and is_ours(self._root, name, self._main):
            return
        if is_folder:
            self._visit_folder(name, in_main)
        elif tracked or in_main:
            self._visit_file(name, in_main)
        else:
            self._unique.append(name)

    def _visit_folder(self, name: str, in_main: bool) -> None:
        path = self._root / name
        try:
            mode = stat.S_IMODE(path.lstat().st_mode)
            entries = list(os.scandir(path))
            children = {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
        except OSError:
            self._unique.append(name)
            return
        if ".git" in children:  # a repository stays in one piece
            self._unique.append(name)
            return
        if self._main and name not in self._tracked_folders and caches.is_cache(path):
            self._caches.append(name)
            self._unique += [str(found.relative_to(self._root)) for found in caches.repositories_in(path)]
            return
        for entry in entries:
            self._note_inode(f"{name}/{entry.name}", entry.inode())
        in_main = in_main and disk.is_folder(f"{self._main}/{name}")
        first = len(self._unique)
        for child, is_folder in children.items():
            self._visit(f"{name}/{child}", is_folder, in_main)
        if children and self._unique[first:] == [f"{name}/{child}" for child in children]:
            self._unique[first:] = [name]
        else:
            self._folders[name] = mode

    def _visit_file(self, name: str, in_main: bool) -> None:
        path = f"{self._root}/{name}"
        entry = self._entries.get(name)
        twin = f"{self._main}/{name}" if in_main and _same_size(path, f"{self._main}/{name}") else None
        own_id = content_id(path, self._id_length) if entry or twin else None
        if own_id is None:
            self._unique.append(name)
        elif entry and own_id == entry.id:
            self._hold(name, None)
        elif entry:
            self._converted[name] = own_id
        elif twin and own_id == content_id(twin, self._id_length):
            self._hold(name, own_id)
        else:
            self._unique.append(name)

    def _compare_with_checkout(self) -> None:
        """A file is also held if checking out its blob gives the same bytes, as with CRLF line ends or Git LFS."""
        if not self._converted:
            return
        with checked_out(self._git, self._tree, list(self._converted)) as folder:
            for name, own_id in self._converted.items():
                if content_id(folder / name, self._id_length) == own_id:
                    self._hold(name, own_id)
                else:
                    self._unique.append(name)

    def _hold(self, name: str, own_id: str | None) -> None:
        self._files[name] = (os.lstat(f"{self._root}/{name}").st_mode, own_id)


def _same_size(one: str, other: str) -> bool:
    """Say whether two files are of one kind and size."""
    try:
        first = os.lstat(one)
        second = os.lstat(other)
    except OSError:
        return False
    return first.st_size == second.st_size and stat.S_IFMT(first.st_mode) == stat.S_IFMT(second.st_mode)
