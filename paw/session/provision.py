"""Makes a fresh worktree ready to work in: local files, its own ports, and the user's set-up hook."""

import os
import re
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from paw.errors import PawError
from paw.session import worktree
from paw.state import trust
from paw.state.project import Project
from paw.system import environment, files, shell
from paw.system.git import Git
from paw.system.run import Env, Result, run

ENV_FILE = ".env.local"
# Copy-on-write where the file system has it; both fall back to a plain copy.
_COPY = ["cp", "-Rpc"] if sys.platform == "darwin" else ["cp", "-Rp", "--reflink=auto"]


class Provisioner:
    """Looks at the main checkout once, and then serves any number of worktrees."""

    def __init__(self, project: Project) -> None:
        self.project, self.settings = project, trust.settings(project, "worktree").worktree
        self.notes: list[str] = []  # what the person should know

    @cached_property
    def hooks(self) -> Path:
        return worktree.hooks_folder(self.project)

    def prepare(self, path: Path, name: str, slot: int) -> dict[str, str]:
        """Set up a new checkout; `name` is its worktree id. Returns its variables."""
        run_hook = worktree.run_hook if self._trusted(path) else self._run_confined
        self._copy(path)
        if complaint := worktree.run_post_checkout(self.hooks, path, run_hook):
            self.notes.append(complaint)
        values = self.ports(slot)
        self._write_env(path, values)
        if command := self.settings.hooks.on_create:
            result = run_hook(_argv(command, path, name), path, values)
            if result.code:
                raise PawError(f"[worktree.hooks] on_create failed with exit {result.code}: {result.err.strip()}")
            values |= dict(re.findall(r"^([A-Za-z_]\w*)=([^\r\n]*)", result.out, re.MULTILINE))
            self._write_env(path, values)
        return values

    def dismantle(self, path: Path, name: str, slot: int) -> None:
        if (command := self.settings.hooks.on_remove) and path.is_dir():
            try:
                result = self._run_confined(_argv(command, path, name), path, self.ports(slot))
            except PawError as error:
                result = Result(1, "", str(error))
            if result.code:
                self.notes.append(f"[worktree.hooks] on_remove failed for {name}: {result.err.strip()}")

    def _trusted(self, path: Path) -> bool:
        """Whether a new checkout holds only what the person has, so that its hooks need no sandbox."""
        if not self.project.config.sandbox.enabled:
            return True
        from paw.session import snapshot

        seen = snapshot.take(path)
        return not (seen.changed or seen.ignored) and self.project.git.is_ancestor(seen.head, "HEAD")

    def _run_confined(self, argv: Sequence[str], path: Path, values: Env) -> Result:
        from paw.session import confine

        env = {**environment.inherited(), **values}
        return worktree.run_hook(confine.gate(self.project, path, argv, env), path, env)

    def ports(self, slot: int) -> dict[str, str]:
        ports = self.settings.ports
        first = ports.base + slot * max(ports.stride, len(ports.vars))
        if ports.vars and first + len(ports.vars) > 65536:
            raise PawError(f"[worktree.ports] would give port {first + len(ports.vars) - 1}; lower its base or stride")
        return {name: str(first + offset) for offset, name in enumerate(ports.vars)}

    @cached_property
    def sources(self) -> list[str]:
        """What to copy from the main checkout, as relative paths."""
        root, found = self.project.root, self._included()
        for name in self.settings.env.copy:
            if os.path.isabs(name) or ".." in Path(name).parts or not (root / name).exists():
                self.notes.append(f"[worktree.env] copy: '{name}' is not a file inside the repository; skipped")
            else:
                found.append(name)
        # git silently runs no hooks where a relative core.hooksPath names an ignored folder, as husky's does.
        hooks = self.hooks
        if hooks.is_dir() and hooks.is_relative_to(root) and not hooks.is_relative_to(self.project.common):
            found.append(str(hooks.relative_to(root)))
        return found

    def _included(self) -> list[str]:
        """Ignored files that match .worktreeinclude."""
        if not (listing := self.project.root / ".worktreeinclude").is_file():
            return []
        git = self.project.git
        matching = git.names("ls-files", "-z", "--others", "--ignored", "--directory", f"--exclude-from={listing}")
        ignored = git.names("ls-files", "-z", "--others", "--ignored", "--directory", "--exclude-standard")
        both = [path for path in matching if _within(path, ignored)] + [
            path for path in ignored if _within(path, matching)
        ]
        return sorted({path.rstrip("/") for path in both if not path.startswith(".git-paw/")})

    def _copy(self, path: Path) -> None:
        for name in self.sources:
            source = self.project.root / name
            if not os.path.lexists(path / name):
                target = files.inside(path, name)
                target.parent.mkdir(parents=True, exist_ok=True)
                # A linked .env is copied as a file, or the agents would all be editing the user's own.
                run([*_COPY, source.resolve() if source.is_file() else source, target], timeout=3600)

    def _write_env(self, path: Path, values: dict[str, str]) -> None:
        if not values:
            return
        if Git(path)("ls-files", "--", ENV_FILE):
            self.notes.append(f"{ENV_FILE} is tracked, so the worktree's variables are only in its agent's environment")
            return
        target = files.inside(path, ENV_FILE)
        body = "".join(f"{name}={value}\n" for name, value in values.items())
        text = files.read_text(target) if target.exists() else ""
        files.write(target, files.with_block(text, *files.MANAGED, body), 0o600)


def _within(path: str, places: list[str]) -> bool:
    return any(path == place or (place.endswith("/") and path.startswith(place)) for place in places)


def _argv(command: str, path: Path, name: str) -> list[str]:
    return ["/bin/sh", "-c", shell.expanded(command, {"worktree_id": name, "worktree_path": str(path)})]
