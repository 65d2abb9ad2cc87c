"""Copies the person's local files, such as `.env`, into a new worktree, and keeps them out of git there."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paw.state import tables
from paw.state.database import Table
from paw.state.project import Project
from paw.system import disk, files
from paw.system.git import INERT, Git
from paw.worktree import caches, own_files

INCLUDE_FILE = ".worktreeinclude"
MAX_INCLUDE_BYTES = 64 << 10
_MARKS = ("# >>> git-paw (copied into worktrees) >>>", "# <<< git-paw (copied into worktrees) <<<")
_LIST_IGNORED = ("ls-files", "-z", "--others", "--ignored", "--directory")


class _Copied(NamedTuple):
    names: Sequence[str]


def sources(project: Project, configured: Sequence[str], hooks: Path, notes: list[str]) -> list[str]:
    """List what to copy from the main checkout, as relative paths. Reasons for leaving one out go to `notes`."""
    wanted = _included(project)
    for name in configured:
        if _is_local_file(project, name):
            wanted.append(os.path.normpath(name))
        else:
            notes.append(f"[worktree.env] copy: '{name}' is not a file inside the repository; skipped")

    # git silently runs no hooks where a relative core.hooksPath names an ignored folder, as husky's does.
    if hooks.is_relative_to(project.root):
        name = str(hooks.relative_to(project.root))
        if _is_local_file(project, name):
            wanted.append(name)

    found = []
    for name in dict.fromkeys(wanted):
        if own_files.is_reserved(name) or _is_tracked_folder(project, name):
            continue
        found += _without_worktrees(project.root, name)
    return found


def copy_into(project: Project, worktree: Path, names: Sequence[str], notes: list[str]) -> None:
    """Copy those of the files that the worktree lacks, once git is sure to ignore them there."""
    missing = [name for name in names if not os.path.lexists(worktree / name)]
    reachable = [name for name in missing if (worktree / name).resolve() == worktree.resolve() / name]
    ignored = ignore(project, worktree, reachable)
    for name in missing:
        if name not in ignored:
            notes.append(f"{name} was not copied to {worktree}, where a link or a .gitignore would put it in git")
            continue
        source = project.root / name
        if source.is_file():
            source = source.resolve()  # through a link, the agents would all be editing the person's own file
        target = files.inside(worktree, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        disk.copy_directly(source, target)


def ignore(project: Project, worktree: Path, names: Sequence[str]) -> set[str]:
    """Have git ignore these paths, whatever branch the worktree is on. Return those that it does ignore there."""
    if not names and not _records(project).get(str(worktree)):
        return set()
    _record(project, worktree, names)
    _exclude(project)

    asked = "".join(f"./{name}\0" for name in names)
    answer = Git(worktree).run(*INERT, "check-ignore", "--no-index", "-z", "--stdin", input=asked)
    ignored = answer.out.split("\0")
    return {name.removeprefix("./") for name in ignored}


def ignore_again(project: Project, worktree: Path) -> None:
    """Put back the rules for a worktree that has been restored with its copies."""
    if _records(project).get(str(worktree)):
        _exclude(project)


def release(project: Project) -> None:
    """Take out the rules, except for copies in worktrees that remain."""
    with project.lock("copies"):
        names: set[str] = set()
        for worktree, copied in _records(project).items().items():
            names |= _still_there(Path(worktree), copied)
        project.exclude(_MARKS, _patterns(names))


def _record(project: Project, worktree: Path, names: Sequence[str]) -> None:
    """Add to the record of what was copied into a worktree, and drop what has gone from there."""
    records = _records(project)
    with project.db.transaction():
        copied = set(names)
        earlier = records.get(str(worktree))
        if earlier:
            copied |= _still_there(worktree, earlier)
        records.put(str(worktree), _Copied(sorted(copied)))


def _exclude(project: Project) -> None:
    """Write the rules for the copies in all worktrees."""
    with project.lock("copies"):
        names: set[str] = set()
        for worktree, copied in _records(project).items().items():
            # A worktree that exists is counted whole, since another thread may be about to copy into it.
            if os.path.isdir(worktree):
                names.update(copied.names)
        project.exclude(_MARKS, _patterns(names))


def _still_there(worktree: Path, copied: _Copied) -> set[str]:
    return {name for name in copied.names if os.path.lexists(worktree / name)}


def _patterns(names: set[str]) -> str:
    """Return the ignore rules that match just these paths."""
    lines = []
    for name in sorted(names):
        escaped = re.sub(r"([\\*?\[ ])", r"\\\1", name)
        lines.append("/" + re.sub(r"[\r\n]", "?", escaped))
    return "\n".join(lines)


def _records(project: Project) -> Table[_Copied]:
    """Return what was copied into each worktree, by its path. It outlasts `purge`, as `undo` does."""
    return project.table(tables.COPIED, _Copied)


def _is_local_file(project: Project, name: str) -> bool:
    """Say whether a name stays in the main checkout. Only its last step may lead out, by the person's own link."""
    if os.path.isabs(name) or ".." in Path(name).parts or not os.path.exists(project.root / name):
        return False
    name = os.path.normpath(name)
    try:
        return bool(files.real_parts(project.root, name))
    except files.LeadsOutside:
        folder = (project.root / name).parent
        is_plain_folder = folder.resolve() == folder and ".git" not in name.lower().split("/")
        return is_plain_folder and not project.tracks(name)


def _is_tracked_folder(project: Project, name: str) -> bool:
    """Say whether this is a folder of the project's own files, where an ignore rule would hide new work."""
    if not (project.root / name).is_dir():
        return False
    return bool(project.git("ls-files", "--", f":(literal){name}"))


def _included(project: Project) -> list[str]:
    """List the ignored files that match .worktreeinclude."""
    patterns = project.read_text(INCLUDE_FILE, MAX_INCLUDE_BYTES)
    if not patterns:
        return []
    matching = _untracked_matches(project, patterns)
    ignored = project.git.names(*_LIST_IGNORED, "--exclude-standard")
    # Either list may name a folder where the other names the files in it.
    both = _within(matching, set(ignored)) + _within(ignored, set(matching))

    named_folders = set(re.split(r"[/\n]", patterns))
    names = set()
    for path in both:
        if path.startswith(f"{own_files.FOLDER}/"):
            continue
        name = path.rstrip("/")
        if not _is_in_cache(project.root, name, named_folders):
            names.add(name)
    return sorted(names)


def _untracked_matches(project: Project, patterns: str) -> list[str]:
    import tempfile

    with tempfile.NamedTemporaryFile() as listing:
        listing.write(patterns.encode())
        listing.flush()
        return project.git.names(*_LIST_IGNORED, f"--exclude-from={listing.name}")


def _within(paths: list[str], places: set[str]) -> list[str]:
    """Keep the paths that are among the places, or in a folder that is. Folders end in a slash."""
    kept = []
    for path in paths:
        folders = [f"{folder}/" for folder in Path(path).parents]
        if path in places or not places.isdisjoint(folders):
            kept.append(path)
    return kept


def _is_in_cache(root: Path, name: str, named_folders: set[str]) -> bool:
    """Say whether a match is a dependency's own file. Copying it would leave a folder that only looks installed."""
    folders = Path(name).parents[:-1]
    return any(folder.name not in named_folders and caches.is_cache(root / folder) for folder in folders)


def _without_worktrees(root: Path, name: str) -> list[str]:
    """Return `name`, or the parts of it that hold no checkout whose `.git` links to a repository elsewhere."""
    path = root / name
    if path.is_symlink() or not path.is_dir():
        return [name]

    linked = set()
    split: set[Path] = set()  # the folders above those, which cannot be copied whole
    for checkout in caches.repositories_in(path):
        if not _has_own_git_folder(checkout):
            linked.add(checkout)
            split.update(checkout.parents)

    kept = []
    waiting = [path]
    for entry in waiting:
        if entry in split:
            waiting += sorted(entry.iterdir())
        elif entry not in linked:
            kept.append(str(entry.relative_to(root)))
    return kept


def _has_own_git_folder(checkout: Path) -> bool:
    git_folder = checkout / ".git"
    return git_folder.is_dir() and not git_folder.is_symlink()
