"""Chooses where the gates' scratch worktrees live, and takes them away again.

Their place is `scratch` in the repository's state folder. Where that path would itself change a result, `scratch` is
a link to a better one.
"""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from paw.config.land import MAX_SLOTS
from paw.errors import PawError
from paw.state import tables
from paw.state.database import Table
from paw.state.model import MAX_AGENTS
from paw.state.project import Project
from paw.worktree import worktrees
from paw.worktree.setup import Provisioner

NAME = "gates"
# One for each slot. With no hyphen, none is an agent's id.
NAMES = (NAME, *(f"{NAME}{number}" for number in range(2, MAX_SLOTS + 1)))
MARK = "GIT_PAW_GATE"  # in the environment of all that a gate run starts
_SHARED_FOLDER = Path("/var/tmp")  # unlike /tmp, it is on disk and outlasts a restart
_PLAIN_PATH = re.compile(r"[\w/.+-]+")  # Makefiles and scripts seldom quote their own folder
# Node, Cargo, Go, uv and pytest look for these in every folder above the one that they run in.
_FOUND_FROM_BELOW = (
    "node_modules",
    "package.json",
    "pnpm-workspace.yaml",
    "tsconfig.json",
    "Cargo.toml",
    "go.mod",
    "go.work",
    "pyproject.toml",
    "pytest.ini",
    "conftest.py",
)


class State(NamedTuple):
    recipe: str = ""  # a digest of what it was set up from; empty unless it is set up
    slot: int = MAX_AGENTS
    variables: Mapping[str, str] = {}  # its ports, and what the hook printed
    busy: bool = False  # still so after a crash
    manifests: str = ""  # a digest of the files that its dependencies were installed from
    tree: str = ""  # set if the set-up made files that serve only this tree
    made: Sequence[str] = ()  # the dependency folders and caches that the set-up made
    borrowed: Mapping[str, str] = {}  # stamps of what was copied in place of a link, by source
    disposable: Sequence[str] = ()  # such copies that the set-up command will make again, and spoilt dependencies
    installed: Mapping[str, str] = {}  # stamps of the dependency folders as they were installed, by name
    in_stand_ins: str = ""  # a stamp of what the set-up installed into stand-in virtualenvs


def states(project: Project) -> Table[State]:
    return project.table(tables.SCRATCH, State)


def current(project: Project) -> Path:
    """Return the folder that holds the worktrees, and what is kept for them."""
    return (project.folder / "scratch").resolve()


def settle(project: Project) -> Path:
    """Return the folder for the worktrees, first giving up a place that has stopped being fit."""
    with project.lock("scratch-place"):
        return _settle(project)


def _settle(project: Project) -> Path:
    usual = project.folder / "scratch"
    shared = _SHARED_FOLDER.resolve() / f"git-paw-{os.getuid()}"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve()
    places = [project.folder.resolve() / "scratch", cache / "git-paw/scratch" / project.key, shared / project.key]
    fit = [place for place in places if not _objection(project, place)]
    if not fit:
        raise PawError(f"the gates have no clean place to run: {_objection(project, places[0])}")
    place = current(project)
    if place not in fit:
        remove(project)
        place = fit[0]
    if place.parent == shared:
        _make_private(shared)
    place.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not usual.exists():
        usual.symlink_to(place)
    return place


def lock_of(name: str) -> str:
    """Name the lock that is held while a worktree is in use."""
    return name.replace(NAME, "scratch")


def originals(worktree: Path) -> Path:
    """Return the folder that has a copy of each file that the worktree's set-up made."""
    return worktree.with_name(worktree.name.replace(NAME, "originals"))


def stand_ins(worktree: Path) -> Path:
    """Return the folder of the worktree's stand-in virtualenvs."""
    return worktree.with_name(worktree.name.replace(NAME, "python"))


def port_slot(project: Project, name: str) -> int:
    """Return a slot whose ports no agent has, and that no other of these worktrees can get."""
    taken = {agent.slot for agent in project.agents.all()}
    slot = MAX_AGENTS + NAMES.index(name)
    while slot in taken:
        slot += MAX_SLOTS
    return slot


def mark(project: Project, name: str) -> str:
    """Return the value of MARK for the gates that run in this worktree."""
    return project.key + name.replace(NAME, "")


def set_up_mark(project: Project, name: str) -> str:
    return f"{mark(project, name)}/set-up"


def end_processes(project: Project, name: str) -> None:
    """End all that runs for this worktree, such as what a gate run that was killed has left."""
    from paw.system import processes

    processes.end(processes.family((), MARK, [mark(project, name), set_up_mark(project, name)]))


def remove(project: Project) -> None:
    """Take away every worktree and all that is kept for them. The caller holds their locks."""
    place = current(project)
    known = states(project).items()
    for name in NAMES:
        if name == NAME or name in known or (place / name).exists():
            remove_one(project, name)
    shutil.rmtree(place, ignore_errors=True)
    if (project.folder / "scratch").is_symlink():
        (project.folder / "scratch").unlink()


def remove_one(project: Project, name: str) -> None:
    """Take away one worktree and all that is kept for it. The caller holds its lock."""
    path = current(project) / name
    state = states(project).get(name) or State()
    if state.recipe:
        Provisioner(project).dismantle(path, name, state.slot)
    if state.busy:
        end_processes(project, name)
    worktrees.discard(project, path)
    for folder in (path, originals(path), stand_ins(path)):
        shutil.rmtree(folder, ignore_errors=True)
    states(project).delete(name)


def _objection(project: Project, place: Path) -> str | None:
    if not _PLAIN_PATH.fullmatch(str(place)):
        return f"build tools stumble over the characters in {place}; set XDG_CACHE_HOME to a plain path"
    if place.is_relative_to(project.root):
        return f"{place} is inside the checkout; set XDG_CACHE_HOME to a folder outside it"
    for folder in place.parents[:-1]:  # what is in / is there for every clone
        for name in _FOUND_FROM_BELOW:
            if os.path.exists(folder / name):
                return f"build tools would find {folder / name} from {place}; move that away"
    return None


def _make_private(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PawError(f"the gates would run in {folder}, but others can use it; remove it, then try again")
