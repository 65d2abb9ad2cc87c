"""The worktree in which gates run. It is set up like an agent's, and kept so that builds stay warm."""

import itertools
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from paw.progress import Progress
from paw.session import worktree
from paw.session.provision import Provisioner
from paw.state.model import MAX_AGENTS
from paw.state.project import Project
from paw.system import environment, files
from paw.system.git import INERT, Git, git_dir

NAME = "gates"
WAIT_SECONDS = 6 * 3600
_MARK = "GIT_PAW_GATE"  # in the environment of all that a gate starts


class _State(NamedTuple):
    recipe: str  # what it was set up from
    slot: int
    variables: Mapping[str, str]
    local: Sequence[str]  # untracked files that the set-up made
    busy: bool = False  # still so after a crash


@contextmanager
def turn(project: Project, lock: str, progress: Progress) -> Iterator[None]:
    """Hold a lock that another command may keep for as long as its gates run."""
    if holder := project.holder(lock):
        progress(f"Waiting for process {holder}, which is verifying or landing…")
    with project.lock(lock, WAIT_SECONDS):
        yield


class Scratch:
    def __init__(self, project: Project, progress: Progress) -> None:
        self.project, self.progress = project, progress
        self.path = (project.folder / "scratch" / NAME).resolve()
        self.git, self._states = Git(self.path), project.table("scratch", _State)
        self._variables: Mapping[str, str] = {}

    @contextmanager
    def holding(self, commit: str, base: str) -> Iterator[None]:
        """With `commit` checked out. The set-up hooks run at `base`, since no sandbox confines them."""
        with turn(self.project, "scratch", self.progress):
            state = self._ready(base)
            self._variables = state.variables
            self._states.update(NAME, busy=True)
            self._switch(commit, state)
            try:
                yield
            finally:
                self._states.update(NAME, busy=False)

    def restore(self, commit: str) -> None:
        """Take back what the last command did to tracked files, so that the next judges the commit itself."""
        self.git(*INERT, "checkout", "--quiet", "--force", "--detach", commit, "--", timeout=3600)

    def environment(self) -> dict[str, str]:
        """The caller's, with whatever pointed into a checkout pointing here instead."""
        places = {str(self.project.root), *(agent.path for agent in self.project.agents.all())}
        checkouts = sorted(places, key=len, reverse=True)
        env = {
            name: value if name == "HOME" else ":".join(self._moved(part, checkouts) for part in value.split(":"))
            for name, value in environment.inherited().items()
        }
        env |= self._variables
        folder = git_dir(self.path) / "python"  # linters do not look here, and a sandbox may
        files.write(folder / "sitecustomize.py", Path(__file__).with_name("redirect.py").read_bytes())
        return env | {
            "PYTHONPATH": ":".join(filter(None, [str(folder), env.get("PYTHONPATH")])),
            "GIT_PAW_GATE_PLACES": "\n".join([str(self.path), *checkouts]),
            _MARK: self.project.key,
        }

    def _moved(self, entry: str, checkouts: Sequence[str]) -> str:
        real = Path(entry).resolve() if entry.startswith("/") and len(entry) < 1000 else None
        for checkout in checkouts:
            if real and real.is_relative_to(checkout):
                there = self.path / real.relative_to(checkout)
                return str(there) if os.path.exists(there) else entry
        return entry

    def _ready(self, base: str) -> _State:
        project, provisioner, state = self.project, Provisioner(self.project), self._states.get(NAME)
        taken = {agent.slot for agent in project.agents.all()}
        slot = next(slot for slot in itertools.count(MAX_AGENTS) if slot not in taken)
        copied = [(name, os.stat(project.root / name).st_mtime_ns) for name in _copied(provisioner)]

        def recipe() -> str:
            lost = [name for name, _ in copied if not os.path.lexists(self.path / name)]
            return repr((provisioner.settings, slot, copied, lost, worktree.admin_folder(project, self.path)))

        if state and state.recipe == recipe() and not state.busy:
            return state
        self.progress("Setting up the scratch worktree…")
        if state:
            self._dismantle(provisioner, state)
        worktree.discard(project, self.path)
        shutil.rmtree(self.path, ignore_errors=True)
        worktree.empty_trash(project)
        worktree.create(project, self.path, base, whole=True)
        variables = provisioner.prepare(self.path, NAME, slot)
        for note in provisioner.notes:
            self.progress(note)
        local = self.git.names(*INERT, "ls-files", "-z", "--others", "--directory", "--exclude-standard")
        self._states.put(NAME, state := _State(recipe(), slot, variables, local))
        return state

    def _dismantle(self, provisioner: Provisioner, state: _State) -> None:
        if state.busy:  # the gate of a command that was killed may still be running
            from paw.system import processes

            processes.end(processes.family((), _MARK, [self.project.key]))
        provisioner.dismantle(self.path, NAME, state.slot)
        self._states.delete(NAME)

    def _switch(self, commit: str, state: _State) -> None:
        changed = self.git.names("diff-tree", "-r", "-z", "--name-only", "HEAD", commit, "--", "*.py")
        # Python trusts its cache if a source has the same size and was written in the same second.
        for cache in {(self.path / name).with_name("__pycache__") for name in changed}:
            if cache.resolve().is_relative_to(self.path):
                shutil.rmtree(cache, ignore_errors=True)
        self.restore(commit)
        self.git(*INERT, "clean", "-ffdq", "--", ".", *(f":(exclude,literal){name}" for name in state.local))


def _copied(provisioner: Provisioner) -> list[str]:
    return [name for name in provisioner.sources if (provisioner.project.root / name).exists()]
