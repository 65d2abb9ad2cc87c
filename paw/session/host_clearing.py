"""How a host clears itself out for `host remove`: first it says what work it has, and then it deletes the rest."""

import os
import shutil
import socket
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from paw.checkpoints import saved
from paw.session import host_keeping, removal, stopping, taking_away
from paw.session.host_survey import clones_folder
from paw.state.project import Project
from paw.system import disk, files
from paw.system.run import which
from paw.system.text import listed
from paw.system.tmux import Tmux

TMUX_SECONDS = 2  # for a server whose last session has just been closed


class Request(NamedTuple):
    logs_in: bool  # as in `Hello`
    # By clone, those of its tips that the hub has. None if the hub no longer has that repository.
    clones: Mapping[str, Sequence[str] | None]


def tips(request: Request) -> dict[str, list[str]]:
    """List, by clone, the commits that the hub must have if the clone is to go."""
    return {name: list(host_keeping.tips(project).values()) for name, project in _projects(request).items()}


def clear(request: Request) -> dict[str, str]:
    """Delete these clones, unless they hold the only copy of something. Say of each folder that stays what that is."""
    staying = {}
    for name, project in _projects(request).items():
        if project.session:  # of agents that the hub gave up while it could not reach them
            stopping.stop_session(project, take_over=True)
            removal.purge(project)
        taking_away.remove_gates_for_hub(project)
        saved.thin_all(project)  # until a large worktree has been sorted, all of it counts as the only copy
        on_hub = request.clones[name]
        work = ["a repository that is gone here"] if on_hub is None else host_keeping.only_here(project, on_hub)
        if work:
            staying[str(project.root)] = listed(work, 5)
            continue
        for folder in (project.folder, project.root.parent):
            shutil.rmtree(folder, ignore_errors=True)  # its trash may be going in the background meanwhile
            disk.delete(folder)
    if not any(clones_folder().glob("*")):
        _uninstall()
    return staying


def _projects(request: Request) -> dict[str, Project]:
    roots = {name: clones_folder() / name for name in request.clones}
    return {name: Project.find(root) for name, root in roots.items() if (root / ".git").is_dir()}


def _uninstall() -> None:
    """Take out what all clones have shared, unless the host's own user may be using git-paw."""
    shutil.rmtree(clones_folder(), ignore_errors=True)
    if any(Project.known()):
        return
    _remove_dead_socket()
    data = files.data_folder()
    shutil.rmtree(data / "cli-versions", ignore_errors=True)
    for folder in [*data.glob("*"), data]:
        _remove_if_empty(folder)
    _remove_empty_parents(data)
    _remove_builds()


def _remove_builds() -> None:
    """Delete the copies of git-paw that a hub sent."""
    build = Path(sys.argv[0]).absolute().parent
    if not (build / "sent").exists():
        return
    for mark in list(build.parent.glob("*/sent")):
        shutil.rmtree(mark.parent)
    if not any(build.parent.glob("*/launch")):
        shutil.rmtree(build.parent)
        _remove_empty_parents(build.parent)


def _remove_dead_socket() -> None:
    """Delete the socket that a tmux server leaves when it ends. One that still serves is the user's."""
    if not which("tmux") or Tmux().panes():
        return
    path = Path(Tmux().socket_path())
    deadline = time.monotonic() + TMUX_SECONDS
    while _is_served(path):
        if time.monotonic() > deadline:
            return
        time.sleep(0.05)  # nothing announces that a server has ended
    path.unlink(missing_ok=True)
    if path.parent.name == f"tmux-{os.getuid()}":
        _remove_if_empty(path.parent)


def _is_served(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return not probe.connect_ex(str(path))


def _remove_empty_parents(path: Path) -> None:
    """Remove folders such as `~/.local/share` if nothing else uses them. Programs make these as they need them."""
    for folder in path.parents:
        if Path.home().resolve() in folder.resolve().parents:
            _remove_if_empty(folder)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
