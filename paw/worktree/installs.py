"""Runs a Node install once for each lock file, and gives later worktrees a clone of what it made.

Whether a clone is as good as an install is judged from the first one's outcome: it made only `node_modules` folders,
and nothing in them is tied to that worktree. pnpm, uv, Cargo and Go share a store by themselves, and are left to it.
"""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from paw.errors import PawError
from paw.state.project import Project
from paw.system import disk, files
from paw.system.git import INERT, Git
from paw.system.run import Env, Result, run, which
from paw.worktree import reusable, worktrees

FOLDER = "installs"  # in the state folder
MAX_KEPT = 3
_NOT_CLONABLE = "not-clonable"  # a file that stands in an entry in place of the folders
_LEADING_INSTALL = re.compile(
    r"(?P<install>(npm (ci|install)|yarn( install)?|bun install)( --[\w=-]+)*)( >&2)?( && (?P<rest>[^;|\n]+))?"
)
_OWN_INSTALL_SCRIPT = re.compile(rb'"((pre|post)?(install|prepare)|prepublish|dependencies)"\s*:\s*"')
_SETTINGS = ("NODE_", "NPM_CONFIG_", "YARN_", "BUN_")  # how the names of installers' variables start
_PERSONAL_SETTINGS = (".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml")


def split(command: str) -> tuple[str, str]:
    """Return the install that a hook starts with, if that may be cloned, and the rest of the hook."""
    match = _LEADING_INSTALL.fullmatch(command.strip())
    if not match:
        return "", command
    return match["install"], match["rest"] or ""


def install(project: Project, worktree: Path, command: str, env: Env, run_it: Callable[[], Result]) -> Result:
    """Give the worktree what `command` installs. `run_it` really runs that, and `env` is its environment."""
    before = untracked(worktree)
    if any(Path(name).name == "node_modules" for name in before):
        return run_it()
    entry = project.folder / FOLDER / _identity(worktree, command, env, before)
    with project.lock(f"{FOLDER}/{entry.name}", 2 * worktrees.HOOK_SECONDS):
        if not entry.exists():
            result = run_it()
            if not result.code:
                _keep(project, entry, worktree, sorted(untracked(worktree) - before))
            return result
    if _clone(entry, worktree):
        return Result(0, "", "")
    return run_it()


def untracked(worktree: Path) -> set[str]:
    """Name all that git does not track, ignored or not. A folder that holds nothing else is named whole."""
    names = Git(worktree).names(*INERT, "ls-files", "-z", "--others", "--directory")
    return {name.rstrip("/") for name in names}


def _identity(worktree: Path, command: str, env: Env, local_files: set[str]) -> str:
    """Digest all that decides what the install makes."""
    git = Git(worktree)
    facts: list[object] = [command]
    facts += sorted(item for item in env.items() if item[0].upper().startswith(_SETTINGS))
    for name in ("node", command.split()[0]):
        program = which(name, env.get("PATH"))
        if program:
            facts += [os.path.realpath(program), os.stat(program).st_mtime_ns]
    facts += [_content(Path.home() / name) for name in _PERSONAL_SETTINGS]

    runs_own_code = False
    for name in sorted({*git.names(*INERT, "ls-files", "-z"), *local_files}):
        if not reusable.feeds_install(name):
            continue
        content = _content(worktree / name)
        facts += [name, hashlib.blake2b(content).digest()]
        if name.endswith("package.json") and _OWN_INSTALL_SCRIPT.search(content):
            runs_own_code = True
    if runs_own_code:  # which may read any file
        facts.append(git("rev-parse", "HEAD^{tree}"))
        facts.append(git(*INERT, "diff", "--no-ext-diff", "--no-textconv", "--binary", "HEAD", "--"))
        facts += [(name, _content(worktree / name)) for name in sorted(local_files)]
    return hashlib.blake2b(ascii(facts).encode(), digest_size=12).hexdigest()


def _content(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def _keep(project: Project, entry: Path, worktree: Path, made: list[str]) -> None:
    """Store what an install made, or the fact that it cannot be cloned."""
    draft = entry.with_suffix(".draft")
    disk.delete(draft)
    draft.mkdir()
    try:
        if _is_clonable(worktree, made):
            for name in made:
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                disk.copy_directly(worktree / name, draft / name)
        else:
            (draft / _NOT_CLONABLE).touch()
    except PawError:  # a full disk, say; the next worktree can install for itself
        disk.delete(draft)
        return
    draft.rename(entry)
    _drop_oldest(project)


def _is_clonable(worktree: Path, made: list[str]) -> bool:
    folders = [worktree / name for name in made]
    for folder in folders:
        if folder.name != "node_modules" or not disk.is_folder(folder) or reusable.holds_project_copy(folder):
            return False
    if not folders or Git(worktree)(*INERT, "status", "--porcelain", "--untracked-files=no"):
        return False
    if run(["find", *folders, "-type", "l", "-lname", "/*"], timeout=worktrees.HOOK_SECONDS, check=False).out:
        return False
    search = run(["grep", "-rqF", "--", worktree, *folders], timeout=worktrees.HOOK_SECONDS, check=False)
    return search.code == 1


def _drop_oldest(project: Project) -> None:
    with project.lock(FOLDER):
        entries = [path for path in (project.folder / FOLDER).iterdir() if not path.suffix]
        entries.sort(key=os.path.getmtime, reverse=True)
        for entry in entries[MAX_KEPT:]:
            worktrees.throw_away(project, entry)
            worktrees.empty_trash(project)


def _clone(entry: Path, worktree: Path) -> bool:
    """Copy a stored install into the worktree, and say whether that was done. If not, nothing is left of it."""
    if (entry / _NOT_CLONABLE).exists():
        return False
    sources = []
    for folder, subfolders, _ in os.walk(entry):
        if "node_modules" in subfolders:
            subfolders.remove("node_modules")
            sources.append(Path(folder, "node_modules"))
    targets = [files.inside(worktree, str(source.relative_to(entry))) for source in sources]
    try:
        for source, target in zip(sources, targets, strict=True):
            disk.copy_directly(source, target)
        os.utime(entry)  # this fails if the entry was dropped meanwhile, and the copies may then be partial
    except (PawError, OSError):
        for target in targets:
            disk.delete(target)
        return False
    return bool(sources)
