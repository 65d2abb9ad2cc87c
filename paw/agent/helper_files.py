"""The files that git-paw puts in checkouts, and the ignore rules that keep them out of commits."""

import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

import paw
from paw.agent import broker_address
from paw.errors import PawError
from paw.state.project import Project
from paw.system import checkouts, files
from paw.system.git import INERT, Git
from paw.worktree import copies, own_files
from paw.worktree.own_files import ENV_FILE, FOLDER, RUNTIME, SCRIPT_PATHS, SCRIPTS

__all__ = ["RUNTIME", "SCRIPTS"]

SIDECAR = f"{FOLDER}/AGENTS.local.md"
POINTER_MARKS = ("<!-- git-paw-orchestrator:start -->", "<!-- git-paw-orchestrator:end -->")  # in AGENTS.md
_CURL_CONFIG = f"{FOLDER}/broker.curl"
_REPORTS = "session-*.md"
_DRAFTS = ".*.????????"  # as `files.replace` names them
# The SHA-256 of each script as earlier releases wrote it. People have committed these, and they still work.
_RELEASED = {
    "_paw_common.sh": (
        "19615979fca0436b212347eeba01171ab67a0ab327317442770832b3d362c788",
        "dfce495e4eb1b29e3ae8cb73c9e520daa934b2345e7207464c652ac8316fba0b",
    ),
    "broker.sh": ("15b67f3bfe27e1197ebfabcaea33daa70db4e3d22d408f2e851b56a5d1c2c691",),
    "sweep.sh": ("5f01f46b421a1ea09ae236a7a2a8c3565a143d005da96d1b0f1b0a52e5e1239f",),
    "docs-fetch.sh": ("3bd210906b75fcff2f8b9b097020873c036685ebdd1aa3be0e3e8eefafe6ebd2",),
}


@cache
def helper(name: str) -> str:
    """Read a helper script. It is beside the package in a checkout of git-paw, and inside it in the built file."""
    package = Path(paw.__file__).parent
    folder = package.parent / "helpers"
    if not (folder / SCRIPTS[0]).exists():
        folder = package / "helpers"
    return (folder / name).read_text()


def write_scripts(checkout: Path) -> dict[str, bool]:
    """Write the current scripts. Return, for each one's path, whether it changed."""
    return {path: _write_script(checkout, path) for path in SCRIPT_PATHS}


def foreign_scripts(checkout: Path) -> list[str]:
    """List the scripts that are there and that no release of git-paw wrote."""
    present = [path for path in SCRIPT_PATHS if os.path.lexists(checkout / path)]
    return [path for path in present if not _is_released(checkout, path)]


def equip(project: Project, checkout: Path, member: str) -> None:
    """Give a checkout the helpers, and the way to the broker as `member`."""
    if checkout != project.root:
        _displace_tracked(checkout)
    for path in SCRIPT_PATHS:
        if not os.path.lexists(checkout / path):
            _write_script(checkout, path)
    link = files.inside(checkout, FOLDER) / "broker.curl"
    target = broker_address.config_file(project, member)
    if project.require_session().broker and (not link.is_symlink() or link.readlink() != target):
        link.unlink(missing_ok=True)
        link.symlink_to(target)


def need_renewal(worktree: Path) -> bool:
    """Say whether git has put the repository's files in the place of git-paw's, or taken git-paw's away."""
    if not all(os.path.lexists(worktree / name) for name in (*SCRIPT_PATHS, SIDECAR)):
        return True
    for name, is_skipped in _tracked_with_flag(worktree).items():
        if not is_skipped and own_files.is_reserved(name) and not _is_usable_script(worktree, name):
            return True
    return False


def is_own(name: str, worktree: Path | None = None) -> bool:
    """Say whether git-paw writes this path of a worktree, and can write it again.

    Gemini's settings count only in a given worktree, since in another they may be the project's.
    """
    if worktree and name in (".gemini/settings.json", ".gemini/.gitignore"):
        from paw.ai_clis.profiles import gemini

        return gemini.wrote_settings(worktree)
    return own_files.is_own(name)


def hide(project: Project) -> None:
    """Check that the main checkout has room for git-paw's files, and keep them out of commits everywhere."""
    folders = ["scripts", "sessions"]
    if project.config.logging.enabled:
        folders.append(f"logs/{project.require_session().name}")
    if project.config.worktree_placement == "child" and (project.root / FOLDER / "worktrees").is_symlink():
        require_untracked(project, f"{FOLDER}/worktrees")  # the person may keep them on another disk
    for name in folders:
        files.inside(project.root, f"{FOLDER}/{name}")
    link = project.root / _CURL_CONFIG
    if os.path.lexists(link) and not link.resolve().is_relative_to(project.folder):
        require_untracked(project, _CURL_CONFIG)
    patterns = [f"/{FOLDER}/{name}" for name in (*RUNTIME, "scripts", "skills", "tmp", _REPORTS, _DRAFTS)]
    if project.config.worktree.ports.vars or project.config.worktree.hooks.on_create:
        patterns.append(f"/{ENV_FILE}")
    project.exclude(files.MANAGED, "\n".join(patterns))


def require_untracked(project: Project, name: str) -> None:
    """Refuse a tracked file of the main checkout that git-paw would otherwise use as its own, or overwrite."""
    if os.path.lexists(project.root / name) and project.tracks(name):
        raise PawError(f"the repository tracks {name}, which git-paw must write itself; remove it with `git rm`")


def _write_script(checkout: Path, path: str) -> bool:
    return checkouts.write(checkout, path, helper(os.path.basename(path)), 0o755)


def _is_released(checkout: Path, path: str) -> bool:
    """Say whether a script is exactly one that git-paw writes, or wrote, and lies where its companions do."""
    import hashlib

    if (checkout / path).is_symlink():
        return False
    try:
        content = checkouts.read(checkout, path) or b""
    except PawError:
        return False
    name = os.path.basename(path)
    return content == helper(name).encode() or hashlib.sha256(content).hexdigest() in _RELEASED[name]


def _displace_tracked(worktree: Path) -> None:
    """Clear the way for git-paw's own files in an agent's worktree, without git seeing a change there."""
    if not os.path.lexists(worktree / FOLDER):
        return
    displaced = []
    for name in _tracked_with_flag(worktree):
        if own_files.is_reserved(name) and not _is_usable_script(worktree, name):
            displaced.append(name)
    if displaced:
        _update_index(worktree, "--skip-worktree", displaced)
    for name in displaced:
        folder, base = os.path.split(name)
        path = files.inside(worktree, folder) / base
        if path.is_symlink() or path.is_file():
            path.unlink()
    for name in foreign_scripts(worktree):
        checkouts.delete(worktree, name)
    for name in SCRIPT_PATHS:
        if not os.access(worktree / name, os.X_OK):
            _write_script(worktree, name)


def _is_usable_script(worktree: Path, name: str) -> bool:
    if name not in SCRIPT_PATHS or not os.access(worktree / name, os.X_OK):
        return False
    return _is_released(worktree, name)


def put_back_tracked(worktree: Path) -> None:
    """Check out again the tracked files that gave way to git-paw's."""
    skipped = [name for name, is_skipped in _tracked_with_flag(worktree).items() if is_skipped]
    displaced = list(filter(own_files.is_reserved, skipped))
    if displaced:
        _update_index(worktree, "--no-skip-worktree", displaced)
        Git(worktree)(*INERT, "checkout-index", "--force", "-z", "--stdin", input="\0".join(displaced) + "\0")


def _tracked_with_flag(checkout: Path) -> dict[str, bool]:
    """List what git tracks in git-paw's folder, and for each whether git skips it in the worktree."""
    listing = Git(checkout).run(*INERT, "ls-files", "-z", "-t", "--", f":(icase){FOLDER}")
    entries = listing.out.split("\0")[:-1]
    return {entry[2:]: entry.startswith("S") for entry in entries}


def _update_index(worktree: Path, flag: str, names: list[str]) -> None:
    Git(worktree)(*INERT, "update-index", flag, "-z", "--stdin", input="\0".join(names) + "\0")


def strip(project: Project, checkout: Path) -> None:
    """Take out what a session installed. What `init` wrote, or git tracks, stays."""
    is_worktree = checkout != project.root and (checkout / ".git").exists()
    if is_worktree:
        _strip_variables(checkout)
    folder = checkout / FOLDER
    if not folder.is_dir() or not folder.resolve().is_relative_to(checkout.resolve()):
        return
    initialised = checkout == project.root and (folder / "skills/cli-setup").exists() and (folder / "logs").exists()
    tracked = list(_tracked_with_flag(checkout if is_worktree else project.root))
    for name in set(RUNTIME) - {path.split("/")[1] for path in tracked if "/" in path}:
        _delete(folder / name)
    if not initialised:
        _strip_scripts_and_skills(checkout, tracked)
    if is_worktree:
        put_back_tracked(checkout)
    with suppress(OSError):
        if os.listdir(folder / "worktrees") == [".gitignore"]:
            shutil.rmtree(folder / "worktrees")
    with suppress(OSError):
        folder.rmdir()


def _strip_scripts_and_skills(checkout: Path, tracked: list[str]) -> None:
    """Delete the scripts and skills that git-paw wrote. People keep files of their own in the same folders."""
    scripts = [path for path in SCRIPT_PATHS if _is_released(checkout, path)]
    for path in [*scripts, *own_files.SKILL_PATHS.values()]:
        if path not in tracked:
            with suppress(PawError, OSError):
                checkouts.delete(checkout, path)
    skill_folders = [os.path.dirname(path) for path in own_files.SKILL_PATHS.values()]
    for name in (*skill_folders, f"{FOLDER}/skills", f"{FOLDER}/scripts", f"{FOLDER}/tmp"):
        with suppress(PawError, OSError):
            files.inside(checkout, name).rmdir()


def _strip_variables(worktree: Path) -> None:
    """Take git-paw's block out of the worktree's variables file, and the file too if that is all it holds."""
    if (worktree / ENV_FILE).is_symlink():
        return
    with suppress(PawError):
        text = os.fsdecode(checkouts.read(worktree, ENV_FILE) or b"")
        rest = files.with_block(text, *files.MANAGED, "")
        if rest == text:
            return
        if rest:
            checkouts.write(worktree, ENV_FILE, rest, 0o600)
        else:
            checkouts.delete(worktree, ENV_FILE)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def unhide(project: Project) -> None:
    """Take out the ignore rules, except for the reports that a session leaves for the person."""
    has_reports = any(project.root.glob(f"{FOLDER}/{_REPORTS}"))
    project.exclude(files.MANAGED, f"/{FOLDER}/{_REPORTS}" if has_reports else "")
    copies.release(project)
