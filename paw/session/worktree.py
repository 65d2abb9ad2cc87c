"""Making and removing worktrees. Every step may be repeated after a crash."""

import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import environment, files
from paw.system.git import Git, git_dir
from paw.system.run import Env, Result, detach, run_logged

HOOK_SECONDS = 900
_TRASH = ".paw-trash-"
# `git worktree add` reads every worktree's files, and fails on ones that another is still writing.
_registering = threading.Lock()


def create_branches(project: Project, agents: Sequence[Agent]) -> None:
    existing = project.git.refs("refs/heads") if agents else {}
    missing = [agent for agent in agents if f"refs/heads/{agent.branch}" not in existing]
    if lines := [f"create refs/heads/{agent.branch} {agent.start}\n" for agent in missing if not agent.upstream]:
        project.git(
            "update-ref", "--create-reflog", "-m", "branch: Created by git-paw", "--stdin", input="".join(lines)
        )
    for agent in missing:
        if agent.upstream:
            project.git("branch", "--track", "--", agent.branch, agent.upstream)


def create(project: Project, path: Path, branch: str, whole: bool = False) -> bool:
    """Register the worktree and check it out, as sparsely as the main checkout unless `whole`.

    False if that had been done already.
    """
    admin = admin_folder(project, path)
    if checked_out(project, path):
        return False
    if path.is_relative_to(project.root / ".git-paw"):
        files.write(path.parent / ".gitignore", "*\n")
    with _registering:
        if not admin or (admin / "locked").exists():  # git holds the lock until it has finished registering
            _forget(project, path)
            if path.is_dir() and os.listdir(path) == [".git"]:
                (path / ".git").unlink()
            project.git("worktree", "add", "--quiet", "--no-checkout", "--", path, branch)
        else:
            (admin / "index.lock").unlink(missing_ok=True)
    if whole:
        (git_dir(path) / "info/sparse-checkout").unlink(missing_ok=True)
    Git(path)("read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD", timeout=3600)
    return True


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
    """Take the worktree out of sight at once. `empty_trash` does the deleting."""
    if admin_folder(project, path):
        name = _TRASH + os.urandom(6).hex()
        same_disk = path.stat().st_dev == project.common.stat().st_dev
        try:
            path.rename((project.common if same_disk else path.parent) / name)
        except OSError:  # two mounts of one disk
            path.rename(path.parent / name)
    with _registering:
        _forget(project, path)


def trash(project: Project) -> list[Path]:
    places = (project.common, project.root.parent, project.root / ".git-paw/worktrees", project.folder / "scratch")
    return [path for place in places for path in place.glob(f"{_TRASH}*")]


def empty_trash(project: Project) -> None:
    if doomed := trash(project):
        # Some tools leave folders read-only.
        remove = 'rm -rf -- "$@" || { chmod -R u+w -- "$@"; rm -rf -- "$@"; }'
        detach(["nice", "-n", "19", "/bin/sh", "-c", remove, "sh", *doomed], env=environment.inherited())


def _forget(project: Project, path: Path) -> None:
    """Drop this path's registration alone; `git worktree prune` would drop the user's too."""
    for pointer in project.common.glob("worktrees/*/gitdir"):
        named = os.fsdecode(pointer.read_bytes()).strip()
        if os.path.normpath(pointer.parent / named) == str(path / ".git"):
            shutil.rmtree(pointer.parent)
