"""Making and removing worktrees. Every step may be repeated after a crash."""

import os
import shutil
import stat
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import environment, files
from paw.system.git import Git, git_dir
from paw.system.run import Env, Result, detach, run_logged
from paw.worktree.registrar import Registrar

HOOK_SECONDS = 900
CONFIG_LOCK_SECONDS = 10
_MAX_PATH_BYTES = 8192
_TRASH = ".paw-trash-"
_MARK = "git-paw-made"  # a file in git's folder for a worktree that git-paw made
BRANCH_MADE = "branch: Created by git-paw"  # in the reflog
# `git worktree add` reads every worktree's files, and fails on ones that another is still writing.
registering = threading.Lock()


def create_branches(project: Project, agents: Sequence[Agent]) -> set[str]:
    """Make the branches that do not exist yet, all or none, and return them."""
    # Usually all are new, so git is asked which exist only where one may, as after a crash.
    missing = agents
    are_all_new = all(agent.created_branch for agent in agents)
    if not are_all_new or not _create_refs(project, agents, check=False):
        existing = project.git.refs("refs/heads")
        missing = [agent for agent in agents if f"refs/heads/{agent.branch}" not in existing]
        _create_refs(project, missing, check=True)
    for agent in agents:
        if agent.upstream and project.git.commit_of(agent.upstream):  # it may have gone while the agent was queued
            _track(project, agent.branch, agent.upstream)
    return {agent.branch for agent in missing}


def _create_refs(project: Project, agents: Sequence[Agent], check: bool) -> bool:
    """Make these agents' branches in one transaction, and say whether that worked. It fails if any exists."""
    if not agents:
        return True
    lines = "".join(f"create refs/heads/{agent.branch} {agent.start}\n" for agent in agents)
    result = project.git.run("update-ref", "--create-reflog", "-m", BRANCH_MADE, "--stdin", input=lines, check=check)
    return not result.code


def is_untouched_branch(project: Project, agent: Agent) -> bool:
    """Say whether git-paw made a branch of exactly this name, and nothing has moved it since."""
    ref = f"refs/heads/{agent.branch}"
    if project.git.refs(ref).get(ref) != agent.start:  # a listing, unlike a look-up, keeps letter case apart
        return False
    return project.git.ask("log", "-g", "--no-show-signature", "--format=%gs", ref, "--") == BRANCH_MADE


def create(project: Project, path: Path, branch: str, whole: bool = False, registrar: Registrar | None = None) -> bool:
    """Register the worktree and check it out, as sparsely as the main checkout unless `whole`.

    Return False if that had been done already. What git still has of an earlier worktree there is deleted.
    """
    admin = admin_folder(project, path)
    if checked_out(project, path):
        return False
    if path.is_relative_to(project.root / ".git-paw"):
        files.write(path.parent / ".gitignore", "*\n")
    with registering:
        if not admin or (admin / "locked").exists():  # git holds the lock until it has finished registering
            _forget(project, path)
            if path.is_dir() and os.listdir(path) == [".git"]:
                (path / ".git").unlink()
            (registrar or Registrar(project)).add(path, branch)
        else:
            (admin / "index.lock").unlink(missing_ok=True)
    admin = git_dir(path)
    (admin / _MARK).touch()
    path.chmod(_folder_mode(project, path))
    if whole:
        (admin / "info/sparse-checkout").unlink(missing_ok=True)
    Git(path)("read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD", timeout=3600)
    return True


def is_marked(project: Project, path: Path) -> bool:
    """Say whether git-paw made this worktree, and has not left it to the person since."""
    admin = admin_folder(project, path)
    return bool(admin and (admin / _MARK).exists())


def unmark(project: Project, path: Path) -> None:
    """Make the worktree the person's own."""
    if admin := admin_folder(project, path):
        (admin / _MARK).unlink(missing_ok=True)


def identity(project: Project, path: Path) -> str:
    """Return a value that tells this worktree from any other that was or will be at the path."""
    admin = admin_folder(project, path)
    return str((admin / "commondir").stat().st_mtime_ns) if admin else ""  # git writes that file once


def _folder_mode(project: Project, path: Path) -> int:
    """Return permissions that let nobody into a worktree who cannot get into the repository."""
    facts = path.stat()
    mode = stat.S_IMODE(facts.st_mode)
    repository = (project.root, project.common)
    for folder in {*repository, *project.root.parents, *project.common.parents} - set(path.parents):
        theirs = folder.stat()
        if not theirs.st_mode & stat.S_IXOTH or (folder in repository and not theirs.st_mode & stat.S_IROTH):
            mode &= ~stat.S_IRWXO
            if theirs.st_gid != facts.st_gid:
                mode &= ~stat.S_IRWXG
        if not theirs.st_mode & stat.S_IXGRP:
            mode &= ~stat.S_IRWXG
    return mode


def _track(project: Project, branch: str, upstream: str) -> None:
    """Set a branch's upstream, waiting a while for another git that is writing the config."""
    deadline = time.monotonic() + CONFIG_LOCK_SECONDS
    while (result := project.git.run("branch", f"--set-upstream-to={upstream}", "--", branch)).code:
        if time.monotonic() > deadline or "config" not in result.err:
            raise PawError(f"could not make {branch} track {upstream}: {result.err.strip()}")
        time.sleep(0.05)  # git does not wait for this lock, and nothing announces its release


def hooks_folder(project: Project) -> Path:
    """The user's hooks, as the main checkout finds them."""
    return project.root / project.git("rev-parse", "--git-path", "hooks")


def run_post_checkout(hooks: Path, path: Path, run: Callable[[Sequence[str], Path, Env], Result]) -> str | None:
    """Run the hook as `git worktree add` would have. Returns a complaint if it failed."""
    if not os.access(hook := hooks / "post-checkout", os.X_OK):
        return None
    head = Git(path)("rev-parse", "HEAD")
    result = run(["/bin/sh", "-c", '"$0" "$@"', str(hook), "0" * len(head), head, "1"], path, {})
    return f"the post-checkout hook failed in {path}: {result.err or result.out}".strip() if result.code else None


def run_hook(argv: Sequence[str], path: Path, env: Env) -> Result:
    """Run one of the person's hooks in a worktree, with these variables added."""
    import tempfile

    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        code = run_logged(argv, out, errors=err, cwd=path, env={**environment.inherited(), **env}, timeout=HOOK_SECONDS)
        out.seek(0)
        return Result(code, os.fsdecode(out.read()), os.fsdecode(files.tail(err, 2000)))


def admin_folder(project: Project, path: Path) -> Path | None:
    """git's folder for the worktree at `path`, if that is a linked worktree of this repository."""
    if not (path / ".git").is_file():
        return None
    admin = git_dir(path)
    return admin if admin.parent == project.common / "worktrees" and admin.is_dir() else None


def registration(project: Project, path: Path) -> Path | None:
    """Return git's folder for the worktree that is or was at `path`."""
    if admin := admin_folder(project, path):
        return admin
    wanted = f"{path}/.git"
    folders = f"{project.common}/worktrees"
    # Each of many new worktrees asks this about all the others, so no Path is made for those.
    for name in os.listdir(folders) if os.path.isdir(folders) else ():
        with suppress(FileNotFoundError, NotADirectoryError):
            if _registered_path(f"{folders}/{name}") == wanted:
                return Path(folders, name)
    return None


def _registered_path(admin: str) -> str:
    """Return the `.git` file that git's folder for a worktree points to."""
    descriptor = os.open(f"{admin}/gitdir", os.O_RDONLY)
    try:
        named = os.fsdecode(os.read(descriptor, _MAX_PATH_BYTES)).strip()
    finally:
        os.close(descriptor)
    return os.path.normpath(os.path.join(admin, named))


def checked_out(project: Project, path: Path) -> bool:
    """git writes the index last."""
    admin = admin_folder(project, path)
    return bool(admin and (admin / "index").exists())


def check_removable(project: Project, path: Path) -> None:
    if not path.exists():
        return
    if project.common.is_relative_to(path) or not (admin := admin_folder(project, path)):
        raise PawError(f"{path} is no longer a worktree of this repository; move it away, then try again")
    if (admin / "locked").exists() and (admin / "index").exists():
        raise PawError(f"{path} is locked; run `git worktree unlock` on it, then try again")


def discard(project: Project, path: Path) -> None:
    """Delete a worktree that holds nobody's work, such as the one for gates."""
    if admin_folder(project, path):
        throw_away(project, path)
    with registering:
        _forget(project, path)


def throw_away(project: Project, path: Path) -> None:
    """Take a folder out of sight at once. `empty_trash` does the deleting."""
    name = _TRASH + os.urandom(6).hex()
    # A rename needs the same disk. Outside the repository is best, since the person may delete or copy that next.
    for place in (project.folder, project.common):
        with suppress(OSError):
            path.rename(place / name)
            return
    path.rename(path.parent / name)


def trash(project: Project) -> list[Path]:
    """List the folders that have been thrown away and not yet deleted."""
    places = [project.folder, project.common, project.root.parent, project.root / ".git-paw/worktrees"]
    places += [project.folder / "scratch", project.folder / "saved"]
    return [path for place in places for path in place.glob(f"{_TRASH}*")]


def empty_trash(project: Project) -> None:
    if doomed := trash(project):
        # Some tools leave folders read-only.
        remove = 'rm -rf -- "$@" || { chmod -R u+w -- "$@"; rm -rf -- "$@"; }'
        detach(["nice", "-n", "19", "/bin/sh", "-c", remove, "sh", *doomed], env=environment.inherited())


def _forget(project: Project, path: Path) -> None:
    """Drop this path's registration alone; `git worktree prune` would drop the user's too."""
    if admin := registration(project, path):
        shutil.rmtree(admin)
