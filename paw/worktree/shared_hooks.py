"""Keeps a hook installer that a worktree's set-up runs from breaking the hooks that all worktrees share.

lefthook and pre-commit write the path of the worktree into a shared hook, which fails once that worktree is
gone. husky points the shared `core.hooksPath` at a folder that only the worktree has. Such changes are taken
back, and are kept for that worktree's agent alone, where `helpers/git-hook.sh` looks for them.
"""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from paw.state.project import Project
from paw.system import files

_SETTING = "core.hooksPath"
_LOCK = "shared-hooks"


class _State(NamedTuple):
    hooks: dict[str, bytes]
    modes: dict[str, int]
    links: dict[str, str]
    setting: str | None


def agent_folder(project: Project, agent_id: str) -> Path:
    """Return the folder of one agent's own hooks."""
    return project.agent_folder(agent_id) / "git-hooks"


class SharedHooks:
    """Remembers the hooks from before the first set-up, since several may run at once, in any processes."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._folder = project.common / "hooks"
        self._displaced_setting = ""

    @contextmanager
    def protected(self, worktree: Path, agent_id: str) -> Iterator[None]:
        """Run a set-up step in a worktree, and then take back what would break other checkouts."""
        project = self._project
        with ExitStack() as stack:
            with project.lock(_LOCK):
                is_first = stack.enter_context(files.shared(project.folder / "set-ups.lock"))
                before = self._before(is_first)
            try:
                yield
            finally:
                with project.lock(_LOCK):
                    own = agent_folder(project, agent_id)
                    now = self._look()
                    self._restore_hooks(before, now, worktree, own)
                    self._restore_setting(before, now, worktree, own)

    def _before(self, is_first: bool) -> _State:
        """Return the hooks as the first of the set-ups that are running found them."""
        record = self._project.folder / "hooks-before.json"
        if is_first:
            state = self._look()
            files.write(record, json.dumps(state, default=os.fsdecode), 0o600)
            return state
        texts, modes, links, setting = json.loads(record.read_text())
        return _State({name: os.fsencode(text) for name, text in texts.items()}, modes, links, setting)

    def _look(self) -> _State:
        """Read the shared hooks and the setting as they are now."""
        setting = self._project.git.ask("config", "--local", _SETTING)
        state = _State({}, {}, {}, setting)
        for path in self._folder.glob("*"):
            if path.suffix == ".sample" or not path.is_file():
                continue
            state.hooks[path.name] = path.read_bytes()
            state.modes[path.name] = path.stat().st_mode & 0o777
            if path.is_symlink():
                state.links[path.name] = os.readlink(path)
        return state

    def _restore_hooks(self, before: _State, now: _State, worktree: Path, own: Path) -> None:
        """Move each hook that now names the worktree to the agent's own folder."""
        worktree_name = os.fsencode(f"{worktree}/")
        for name, content in now.hooks.items():
            if content == before.hooks.get(name) or worktree_name not in content:
                continue
            files.write(own / "installed" / name, content, 0o755)
            self._put_back(name, before, now)
            self._delete_backups(name, before, now)

    def _put_back(self, name: str, before: _State, now: _State) -> None:
        path = self._folder / name
        if name in before.links and name not in now.links:
            path.unlink()
            path.symlink_to(before.links[name])
        elif name in before.hooks:
            files.write(path.resolve(), before.hooks[name], before.modes[name])
        else:
            path.unlink()

    def _delete_backups(self, name: str, before: _State, now: _State) -> None:
        """Delete the copy of the replaced hook that an installer keeps under a longer name."""
        original = before.hooks.get(name)
        for backup, content in now.hooks.items():
            is_new = backup not in before.hooks
            if is_new and backup.startswith(f"{name}.") and content == original:
                (self._folder / backup).unlink(missing_ok=True)

    def _restore_setting(self, before: _State, now: _State, worktree: Path, own: Path) -> None:
        if now.setting != before.setting and not self._serves_main_checkout(now.setting, worktree):
            self._displaced_setting = now.setting or ""
            if before.setting is None:
                self._project.git.run("config", "--local", "--unset-all", _SETTING)
            else:
                self._project.git.run("config", "--local", _SETTING, before.setting)
        if self._displaced_setting:
            files.write(own / "installed-path", f"{self._displaced_setting}\n")

    def _serves_main_checkout(self, setting: str | None, worktree: Path) -> bool:
        if not setting:
            return False
        folder = self._project.root / os.path.expanduser(setting)
        return folder.is_dir() and not folder.is_relative_to(worktree)
