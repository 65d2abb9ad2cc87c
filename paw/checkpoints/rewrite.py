"""The guard around every step that rewrites a checkout or its branch in place.

It first saves whatever the step would touch, ignored or not. Afterwards it checks the outcome, and takes back a
step that did something other than it should.
"""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from paw.checkpoints import checkpoints, proof, saved
from paw.checkpoints.checkpoints import Checkpoint
from paw.checkpoints.proof import Manifest
from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import disk
from paw.system.git import INERT, Git
from paw.worktree.snapshot import Snapshot


class TakenBack(PawError):
    """A step's outcome was wrong, and all is as it was before."""


@contextmanager
def guard(
    project: Project,
    agent: Agent,
    reason: str,
    seen: Snapshot,
    touched: Collection[str],
    fault: Callable[[], str | None] | None = None,
) -> Iterator[Checkpoint | None]:
    """Guard a step in which git rewrites these paths. `fault` says afterwards what is wrong, if anything is.

    The person's own checkout gets a checkpoint only if it has a file that the step would otherwise destroy.
    """
    try:
        checkpoint = None
        if agent.id != checkpoints.CHECKOUT or _has_only_copies(project, agent.worktree, seen.tree, touched):
            checkpoint = saved.save_copies(project, agent, reason, seen, touched)
    except (PawError, OSError) as error:
        raise PawError(f"could not save the work in {agent.path}, so it was left as it is: {error}") from error
    yield checkpoint
    if fault and (complaint := fault()):
        git = Git(agent.worktree)
        if git.commit_of("HEAD") != seen.head or git.current_branch() != agent.branch:
            git(*INERT, "checkout", "--quiet", "--no-overwrite-ignore", "-B", agent.branch, seen.head, "--")
        if checkpoint:
            put_copies_back(project, checkpoint)
        raise TakenBack(complaint)


@contextmanager
def guard_by_moving(project: Project, before: Checkpoint, touched: Collection[str]) -> Iterator[None]:
    """Guard a step that writes these paths itself: whatever is there moves beside the stored checkpoint `before`.

    The caller holds the lock on the agent's saved files.
    """
    root = Path(before.path)
    occupants = disk.outermost(found for name in touched if (found := disk.occupant(root, name)))
    known = {*touched, *proof.tree_entries(project.git, before.tree)}  # a sparse checkout lacks some of its tree
    absent = sorted(name for name in known if not disk.occupant(root, name))
    before = checkpoints.amend(project, before, Manifest(absent=absent))
    place = saved.receive(project, before, "paths")
    for name in occupants:
        disk.move(root / name, place / "files" / name)
    yield
    saved.thin(project, before)


def put_copies_back(project: Project, checkpoint: Checkpoint) -> None:
    """Return a checkpoint's copies to a checkout that is at its commit again. Files edited since stay as they are."""
    root = Path(checkpoint.path)
    copies = saved.folder(project, checkpoint) / "files"
    manifest = checkpoints.manifest_of(project, checkpoint)
    names = manifest.unique
    present = [name for name in (*names, *manifest.files) if disk.occupant(root, name) == name]
    held = proof.examine(project.git, checkpoint.tree, root, present).files if present else {}
    returned = [name for name in names if name in held]
    for name in returned:
        disk.copy(copies / name, root / name)
    # git converts the line ends of a file as it writes it, even if they were the blob's own before.
    converted = [name for name, (_, own_id) in manifest.files.items() if not own_id and name in held and held[name][1]]
    entries = proof.tree_entries(project.git, checkpoint.tree, converted) if converted else {}
    for name, content in proof.blobs(project.git, {name: entries[name].id for name in converted}):
        (root / name).write_bytes(content)
    refresh(Git(root), [*returned, *converted])
    if all(_same(copies / name, root / name) for name in names):
        checkpoints.amend(project, checkpoint, restored=True)


def refresh(git: Git, rewritten: Collection[str]) -> None:
    """Have git look again at files that were written behind its back. It takes a new size for an edit."""
    wanted = set(rewritten)
    entries = git.names(*INERT, "ls-files", "-z", "--stage") if wanted else []
    stale = "".join(f"{entry}\0" for entry in entries if entry.partition("\t")[2] in wanted)
    if stale:
        git(*INERT, "update-index", "-z", "--index-info", input=stale)
    git.run(*INERT, "update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh")


def changed_paths(git: Git, before: str, after: str) -> list[str]:
    """List the paths at which two trees differ in a file. git leaves a submodule's folder alone."""
    return _paths(git.names("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", before, after))


def replayed_paths(git: Git, base: str, tip: str) -> list[str]:
    """List the paths that any commit of `tip` changes beyond `base`, even if a later one changes them back."""
    commits = git("rev-list", tip, f"^{base}", "--")
    each = ("diff-tree", "--stdin", "-m", "-r", "-z", "--no-renames", "--no-commit-id", "--root")
    return _paths(git.names(*each, input=f"{commits}\n")) if commits else []


def untracked_in_the_way(git: Git, checkout: Path, head: str, paths: Collection[str]) -> list[str]:
    """List the untracked or ignored things that writing these paths would destroy in a checkout of `head`."""
    occupants = {found for name in paths if (found := disk.occupant(checkout, name))}
    if not occupants:
        return []
    tracked = proof.tree_entries(git, head, occupants)
    if strangers := occupants - tracked.keys():
        tracked = proof.tree_entries(git, head)
    # On a disk that ignores case, a tracked file also answers to the name that it is about to get.
    twins = {name.casefold(): name for name in tracked} if strangers else {}

    def is_tracked(path: str) -> bool:
        name = os.path.relpath(path, checkout)
        twin = checkout / twins.get(name.casefold(), name)
        return name in tracked or (str(twin) != path and _same_file(twin, path))

    return sorted(name for name in strangers if not all(is_tracked(path) for path, _ in disk.walk(checkout / name)))


def _paths(raw: list[str]) -> list[str]:
    """Pick the paths out of git's raw diff, less those that are no file on either side."""
    no_file = {"000000", proof.GITLINK}
    sides = (set(facts.removeprefix(":").split()[:2]) for facts in raw[::2])
    return [name for name, modes in zip(raw[1::2], sides, strict=True) if not modes <= no_file]


def _has_only_copies(project: Project, root: Path, tree: str, touched: Collection[str]) -> bool:
    occupants = {found for name in touched if (found := disk.occupant(root, name))}
    return bool(occupants and proof.examine(project.git, tree, root, occupants).unique)


def _same(copy: Path, original: Path) -> bool:
    found = proof.content_id(copy, 40)
    return found is not None and found == proof.content_id(original, 40)


def _same_file(one: Path, other: str) -> bool:
    return os.path.lexists(one) and os.path.samestat(os.lstat(one), os.lstat(other))
