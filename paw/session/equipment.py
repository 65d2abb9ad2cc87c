"""The files that git-paw puts in checkouts, and the ignore rules that keep them out of commits."""

import json
import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

import paw
from paw.session import address
from paw.session.presence import Presence
from paw.session.provision import ENV_FILE
from paw.state.project import Project
from paw.system import files

SCRIPTS = ("_paw_common.sh", "broker.sh", "sweep.sh", "docs-fetch.sh")
SIDECAR = ".git-paw/AGENTS.local.md"
POINTER_MARKS = ("<!-- git-paw-orchestrator:start -->", "<!-- git-paw-orchestrator:end -->")  # in AGENTS.md
_REPORTS = "session-*.md"
# What a session puts in a checkout's .git-paw folder, beside the scripts.
RUNTIME = ("AGENTS.local.md", "broker.curl", "messages", "sessions", "spool")


@cache
def helper(name: str) -> str:
    package = Path(paw.__file__).parent
    checkout = package.parent / "helpers"
    return ((checkout if (checkout / SCRIPTS[0]).exists() else package / "helpers") / name).read_text()


def write_scripts(checkout: Path, replace: bool) -> dict[str, bool]:
    """Returns, for each script's path, whether it changed."""
    folder = files.inside(checkout, ".git-paw/scripts")
    return {
        f".git-paw/scripts/{name}": files.write(folder / name, helper(name), 0o755)
        for name in SCRIPTS
        if replace or not (folder / name).exists()
    }


def equip(project: Project, checkout: Path, member: str) -> None:
    """Give a checkout the helpers, and the way to the broker as `member`."""
    write_scripts(checkout, replace=False)  # those that are there may be tracked
    link, target = checkout / ".git-paw/broker.curl", address.config_file(project, member)
    if project.require_session().broker and (not link.is_symlink() or link.readlink() != target):
        link.unlink(missing_ok=True)
        link.symlink_to(target)


def is_own(name: str) -> bool:
    """Say whether this path in a worktree is one that git-paw writes there, and can write again."""
    own = [f".git-paw/{entry}" for entry in RUNTIME]
    own += [f".git-paw/scripts/{script}" for script in SCRIPTS]
    return name in own


def hide(project: Project) -> None:
    patterns = [f"/.git-paw/{name}" for name in (*RUNTIME, "scripts", "skills", "tmp", _REPORTS)]
    if project.config.worktree.ports.vars or project.config.worktree.hooks.on_create:
        patterns.append(f"/{ENV_FILE}")
    project.exclude(files.MANAGED, "\n".join(patterns))


def publish_roster(project: Project, presence: Presence) -> None:
    """The discovery file, for tools that read no database."""
    agents = [
        {
            "branch_id": view.agent.id,
            "worktree_path": view.agent.path,
            "cli": view.agent.cli,
            "pane_index": view.pane and view.pane.position,
            "pane_id": view.pane and view.pane.id,
        }
        for view in presence.views
    ]
    name = presence.session.name
    text = json.dumps({"session_name": name, "agents": agents}, indent=2)
    files.write(files.inside(project.root, f".git-paw/sessions/{name}.json"), text + "\n")


def strip(project: Project, checkout: Path) -> None:
    """Take out what a session installed. What `init` wrote, or git tracks, stays."""
    folder = files.inside(checkout, ".git-paw")
    if not folder.is_dir():
        return
    initialised = checkout == project.root and (folder / "skills/cli-setup").exists() and (folder / "logs").exists()
    tracked = {name.split("/")[1] for name in project.git.names("ls-files", "-z", "--", ".git-paw/")}
    for name in {*RUNTIME, *(() if initialised else ("scripts", "skills", "tmp"))} - tracked:
        if (path := folder / name).is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    with suppress(OSError):
        if os.listdir(folder / "worktrees") == [".gitignore"]:
            shutil.rmtree(folder / "worktrees")
    with suppress(OSError):
        folder.rmdir()


def unhide(project: Project) -> None:
    """The reports that a session leaves for the person stay out of their commits."""
    project.exclude(files.MANAGED, f"/.git-paw/{_REPORTS}" if any(project.root.glob(f".git-paw/{_REPORTS}")) else "")
