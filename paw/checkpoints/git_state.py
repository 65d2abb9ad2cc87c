"""git's own folder for a worktree: its HEAD and index, an operation in progress, its settings, and the
repositories of its submodules. It is saved and put back whole, so nothing here needs to know all that it may hold.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paw.agent import stash
from paw.errors import PawError
from paw.state.project import Project
from paw.system import disk, files
from paw.system.git import INERT, Git, git_dir
from paw.system.text import counted

_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or `git am`",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "BISECT_LOG": "bisect",
}
# With reftable, these are not files.
_PSEUDO_REFS = ("CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "AUTO_MERGE", "MERGE_AUTOSTASH", "BISECT_HEAD")
_MERGE_FILES = ("MERGE_MSG", "MERGE_MODE", "MERGE_RR", "SQUASH_MSG")
_REF_STORAGE = ("HEAD", "refs", "reftable", "logs", "ORIG_HEAD", *_PSEUDO_REFS)
# These tie the folder to its present place, so they are never replaced by saved ones.
_PLACE = ("commondir", "gitdir", "locked", "git-paw*")
# Any worktree that git has been used in has these. Entries that are not listed here are kept.
_ORDINARY = (
    *_PLACE,
    *_REF_STORAGE,
    *_MERGE_FILES,
    "index",
    "sharedindex.*",
    "*.lock",
    "*_EDITMSG",
    "FETCH_HEAD",
    "fsmonitor--daemon*",
    "modules",
)
_SETTINGS = ("config.worktree", "info/sparse-checkout")
_BINARY = ("index", "sharedindex.*", "modules", "reftable")
_MAX_TEXT_BYTES = 16 << 20


class State(NamedTuple):
    objects: Sequence[tuple[str, str]] = ()  # the type and id of each object that the folder needs
    unique: Sequence[str] = ()  # in words, the work that only this folder has
    ordinary: bool = True  # a new worktree would be in the same state


def reader(admin: Path) -> Git:
    """Return git for this folder alone, which works even if its worktree is gone."""
    return Git(admin, {"GIT_DIR": str(admin), "GIT_NO_LAZY_FETCH": "1"})


def operation(admin: Path) -> str | None:
    """Name the operation that is in progress, if one is."""
    present = {name for name in _OPERATIONS if (admin / name).exists()}
    if (admin / "reftable").exists():
        present |= {name for name in _OPERATIONS if name in _PSEUDO_REFS and reader(admin).commit_of(name)}
    return next((words for name, words in _OPERATIONS.items() if name in present), None)


def autostashes(admin: Path) -> list[str]:
    """List the edits that an unfinished rebase or merge has put away."""
    paths = [admin / "rebase-merge/autostash", admin / "rebase-apply/autostash"]
    found = [path.read_text().strip() for path in paths if path.is_file()]
    if (admin / "MERGE_HEAD").exists() and (commit := reader(admin).commit_of("MERGE_AUTOSTASH")):
        found.append(commit)
    return found


def examine(project: Project, admin: Path, head: str, with_modules: bool) -> State:
    """Find what the folder needs beyond the commit `head`, and what would be lost with it."""
    git = reader(admin)
    own_refs = git.run("for-each-ref", "--format=%(refname)", "refs/worktree", "refs/bisect", "refs/rewritten")
    history = _reflog(git, "HEAD")
    stashed = _reflog(git, stash.REF) if stash.REF in own_refs.out else []
    names = {*own_refs.out.split(), *_PSEUDO_REFS, "HEAD", "ORIG_HEAD", *_ids_in_files(admin)}
    names |= {commit for commit, _ in history + stashed}
    objects = _needed(git, names, head)

    unique = []
    if unfinished := operation(admin):
        unique.append(f"an unfinished {unfinished}")
    if stashed:
        unique.append(f"a stash of {counted(len(stashed), 'change')}")
    if any(ref.startswith("refs/worktree/") and ref != stash.REF for ref in own_refs.out.split()):
        unique.append("refs of the worktree's own")
    made_here = [commit for commit, action in history if action.startswith("commit") and ("commit", commit) in objects]
    if strays := _on_no_branch(project, made_here):
        unique.append(f"{counted(len(strays), 'commit')} on no branch")
    unique += [f"git's {name}" for name in _extra_files(project, admin)]
    modules = _module_repositories(admin) if with_modules else []
    for module in modules:
        if has_own_commits(module):
            name = str(module.relative_to(admin / "modules")).replace("/modules/", "/")
            unique.append(f"commits in the submodule {name}")

    flags = git.run(*INERT, "ls-files", "-v", "-z").out
    flagged = re.search(r"(^|\0)[^H] ", flags)
    return State(sorted(objects), unique, not (unique or modules or flagged))


def has_own_commits(repository: Path) -> bool:
    """Say whether a submodule's repository has commits that its remotes lack. A failed check counts."""
    git = Git(repository, {"GIT_DIR": str(repository), "GIT_WORK_TREE": str(repository)})
    result = git.run(*INERT, "rev-list", "-1", "HEAD", "--branches", "--reflog", "--not", "--remotes")
    return bool(result.code or result.out) or (repository / "worktrees").exists()


def copy(admin: Path, target: Path) -> None:
    """Copy the folder, less the submodules' repositories, which no step in place rewrites."""
    for entry in admin.iterdir():
        if entry.name != "modules" and (entry.is_file() or entry.is_dir()):
            disk.copy(entry, target / entry.name)


def put_back(saved: Path, admin: Path) -> None:
    """Replace the folder's state by a saved one, which is used up. The caller has saved the present state."""
    skipped = [*_PLACE, "modules", "*.lock"]
    if (saved / "reftable").exists() != (admin / "reftable").exists():  # the refs have been migrated since
        skipped += _REF_STORAGE
    arriving = [entry for entry in saved.iterdir() if not _matches(entry, skipped)]
    names = {entry.name for entry in arriving}
    for entry in arriving:
        if entry.is_dir():
            disk.delete(admin / entry.name)
        disk.move(entry, admin / entry.name)
    for entry in admin.iterdir():
        if entry.name not in names and not _matches(entry, skipped):
            disk.delete(entry)


def forget_operation(admin: Path) -> None:
    """End what is in progress without touching a file of the worktree. The caller has saved the present state."""
    deletions = "".join(f"delete {name}\n" for name in _PSEUDO_REFS)
    reader(admin).run(*INERT, "update-ref", "--no-deref", "--stdin", input=deletions)
    for name in (*_OPERATIONS, *_MERGE_FILES):
        if name != "BISECT_LOG":
            disk.delete(admin / name)


def relink_submodules(admin: Path, worktree: Path) -> None:
    """Point each submodule's checkout and its repository at each other, if either has moved."""
    for repository in _module_repositories(admin):
        for config in (repository / "config", repository / "config.worktree"):
            named = Git(admin).ask("config", "--file", config, "core.worktree")
            if not named:
                continue
            checkout = _submodule_checkout(worktree, named, repository.relative_to(admin))
            if not checkout:
                continue
            if git_dir(checkout).resolve() != repository:
                files.write(checkout / ".git", f"gitdir: {os.path.relpath(repository, checkout)}\n")
            if (repository / named).resolve() != checkout:
                Git(admin)("config", "--file", config, "core.worktree", os.path.relpath(checkout, repository))


def _submodule_checkout(worktree: Path, former: str, repository: Path) -> Path | None:
    """Find a submodule in the worktree. Its path ends like the `former` one, and its `.git` names the repository."""
    parts = [part for part in former.split("/") if part not in ("", "..")]
    for first in range(len(parts)):
        checkout = worktree.joinpath(*parts[first:]).resolve()
        if not checkout.is_relative_to(worktree.resolve()) or not os.path.isfile(checkout / ".git"):
            continue
        if str(git_dir(checkout)).endswith(f"/{repository}"):
            return checkout
    return None


def _matches(entry: Path, patterns: Sequence[str]) -> bool:
    return any(entry.match(pattern) for pattern in patterns)


def _reflog(git: Git, ref: str) -> list[tuple[str, str]]:
    """List the commits that a ref has named, each with the action that led there."""
    lines = git.run("log", "-g", "--no-show-signature", "--format=%H %gs", ref, "--").out.split("\n")
    return [(line.partition(" ")[0], line.partition(" ")[2]) for line in lines if line]


def _ids_in_files(admin: Path) -> set[str]:
    """Collect every word in the folder's text files that could name an object."""
    words = set()
    for entry in admin.iterdir():
        if _matches(entry, (*_BINARY, *_PLACE)):
            continue
        for path, size in disk.walk(entry):
            if size <= _MAX_TEXT_BYTES and os.path.isfile(path):
                words |= set(re.findall(rb"\b[0-9a-f]{4,64}\b", Path(path).read_bytes()))
    return {word.decode() for word in words if word.strip(b"0")}


def _needed(git: Git, names: set[str], head: str) -> set[tuple[str, str]]:
    """Return the objects that these names and the index lead to, less those that `head` keeps anyway."""
    indexed = git.run(*INERT, "rev-list", "--objects", "--single-worktree", "--indexed-objects", f"^{head}^{{tree}}")
    asked = {*names, *re.findall(r"(?m)^[0-9a-f]{40,64}\b", indexed.out)}
    answers = git("cat-file", "--batch-check=%(objecttype) %(objectname)", input="\n".join(asked) + "\n")
    found = set(re.findall(r"(?m)^(commit|tree|blob) (\w+)$", answers))
    commits = "".join(f"{object_id}\n" for kind, object_id in found if kind == "commit")
    beyond = set(git("rev-list", "--stdin", input=f"{commits}^{head}\n").split())
    return {(kind, object_id) for kind, object_id in found if kind != "commit" or object_id in beyond}


def _on_no_branch(project: Project, commits: Sequence[str]) -> list[str]:
    """Return the commits that no branch has or has had. One that was amended on its branch is superseded."""
    if not commits:
        return []
    elsewhere = ("--not", "--branches", "--tags", "--remotes", "--reflog")
    try:
        return project.git("rev-list", "--single-worktree", "--stdin", *elsewhere, input="\n".join(commits)).split()
    except PawError:
        return list(commits)


def _extra_files(project: Project, admin: Path) -> list[str]:
    """List the folder's files that a new worktree would not have."""
    extra = []
    for entry in admin.iterdir():
        if _matches(entry, _ORDINARY) or entry.name in _OPERATIONS or entry.name.startswith("BISECT_"):
            continue
        for path, _ in disk.walk(entry):
            name = os.path.relpath(path, admin)
            inherited = project.common / name  # `git worktree add` copies the main checkout's settings
            if name not in _SETTINGS or not inherited.is_file() or inherited.read_bytes() != Path(path).read_bytes():
                extra.append(name)
    return extra


def _module_repositories(admin: Path) -> list[Path]:
    """List the submodules' repositories, nested ones included, whether or not they are checked out."""
    found = []
    for folder, subfolders, names in os.walk(admin / "modules"):
        if "HEAD" in names and "objects" in subfolders:
            found.append(Path(folder))
            subfolders[:] = [name for name in subfolders if name == "modules"]
    return found
