"""Finds submodule commits that a branch records but that a fresh clone could not fetch."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from paw.errors import PawError
from paw.state.project import Project
from paw.system import trees
from paw.system.git import INERT, Git

FETCH_SECONDS = 300
# An agent may have written these repositories' config, so git is to reach no remote that it names.
_OFFLINE = {"GIT_ALLOW_PROTOCOL": "none"}


def unpublished(project: Project, tree: str, changes: Sequence[trees.Change]) -> list[str]:
    """List the changed submodules whose commit is not on their remote. Raise if that cannot be found out."""
    moved = [new for old, new in changes if new.mode == trees.SUBMODULE and new.object_id != old.object_id]
    if not moved:
        return []
    settings = _gitmodules(project, tree)
    names = {path: key.removesuffix(".path") for key, path in settings.items() if key.endswith(".path")}
    found = []
    for entry in moved:
        name = names.get(entry.path, "")
        url = settings.get(f"{name}.url")
        if not url or not _is_published(project, entry, name, _absolute(project, url)):
            found.append(entry.path)
    return found


def _gitmodules(project: Project, tree: str) -> dict[str, str]:
    """Read the tree's `.gitmodules`, as values by `NAME.KEY`."""
    git = trees.as_stored(project.git)
    listing = git.run("config", "-z", "--no-includes", f"--blob={tree}:.gitmodules", "--list").out
    settings = {}
    for line in listing.split("\0"):
        key, _, value = line.partition("\n")
        settings[key.removeprefix("submodule.")] = value
    return settings


def _absolute(project: Project, url: str) -> str:
    """Resolve a URL that is relative to the repository's own, as `git submodule init` does."""
    if not url.startswith(("./", "../")):
        return url
    base = project.git.ask("config", "remote.origin.url") or str(project.root)
    base = base.rstrip("/")
    separator = "/"
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        if step == "..":
            cut = max(base.rfind("/"), base.rfind(":"), 0)
            separator = base[cut]
            base = base[:cut]
    return f"{base}{separator}{url}"


def _is_published(project: Project, entry: trees.Entry, name: str, url: str) -> bool:
    """Ask the local clones of the submodule, and then its remote, which may have been pushed to from elsewhere."""
    held_locally = False
    for clone in _local_clones(project, entry.path, name):
        unpushed = clone.ask(*INERT, "rev-list", "-1", entry.object_id, "--not", "--remotes=origin")
        if unpushed == "" and clone.ask("config", "remote.origin.url") == url:
            return True
        held_locally |= bool(unpushed)
    try:
        return _remote_has(project, url, entry.object_id)
    except PawError as error:
        if held_locally:
            return False
        raise PawError(f"cannot tell whether the commit that it records for {entry.path} is pushed: {error}") from error


def _local_clones(project: Project, path: str, name: str) -> Iterator[Git]:
    """Yield each worktree's clone of a submodule. git keeps one even after `git submodule deinit`."""
    folders = [project.common / "modules" / name]
    folders += [admin / "modules" / name for admin in project.common.glob("worktrees/*")]
    folders += [tree.path / path / ".git" for tree in project.git.worktrees()]
    for folder in folders:
        if folder.is_dir():
            # Its own work tree may be gone, and git would stop at that.
            yield Git(folder, {"GIT_DIR": str(folder), "GIT_WORK_TREE": str(folder), **_OFFLINE})


def _remote_has(project: Project, url: str, commit: str) -> bool:
    """Fetch the remote's history, without files where it allows that, and look for the commit there."""
    with tempfile.TemporaryDirectory(prefix="paw-submodule-") as folder:
        # The URL is the branch's, so it gets no more trust than `git submodule` gives it.
        git = Git(Path(folder), {"GIT_DIR": folder, "GIT_PROTOCOL_FROM_USER": "0"})
        object_format = project.git("rev-parse", "--show-object-format")
        git("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
        git("config", "--", "remote.origin.url", url)
        fetch = ("fetch", "--quiet", "--tags", "--filter=tree:0", "origin", "+refs/heads/*:refs/remotes/origin/*")
        git(*INERT, *fetch, timeout=FETCH_SECONDS)
        return commit in git("rev-list", "--all").split()
