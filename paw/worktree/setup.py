"""Makes a fresh worktree ready to work in: local files, its own ports, and the user's set-up hook."""

import re
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

from paw.errors import PawError
from paw.state import trust
from paw.state.project import Project
from paw.system import checkouts, environment, files, shell
from paw.system.git import INERT, Git
from paw.system.run import Env, Result
from paw.worktree import copies, worktrees
from paw.worktree.own_files import ENV_FILE
from paw.worktree.registrar import Registrar
from paw.worktree.shared_hooks import SharedHooks

_ASSIGNMENT = r"(?m)^([A-Za-z_]\w*)=([^\r\n]*)"  # in what a hook prints
_MAX_PORT = 65535
_MAX_QUOTED = 2000


class Provisioner:
    """Looks at the main checkout once, and then serves any number of worktrees."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.settings = trust.settings(project, "worktree").worktree
        self.notes: list[str] = []  # what the person should know
        self.registrar = Registrar(project)
        self._shared_hooks = SharedHooks(project)

    @cached_property
    def hooks(self) -> Path:
        return worktrees.hooks_folder(self.project)

    @cached_property
    def sources(self) -> list[str]:
        """What to copy from the main checkout, as relative paths."""
        return copies.sources(self.project, self.settings.env.copy, self.hooks, self.notes)

    def look_ahead(self) -> list[str]:
        """Do that looking now, instead of when the first worktree needs it, and return `sources`."""
        return self.sources

    def prepare(self, path: Path, name: str, slot: int, tools: Env) -> dict[str, str]:
        """Set up a new checkout, whose worktree id is `name`, and return its variables. Hooks also get `tools`."""
        run = worktrees.run_hook if self._trusted(path) else self._run_confined

        def run_hook(argv: Sequence[str], folder: Path, values: Env) -> Result:
            return run(argv, folder, {**tools, **values})

        copies.copy_into(self.project, path, self.sources, self.notes)
        complaint = worktrees.run_post_checkout(self.hooks, path, run_hook)
        if complaint:
            self.notes.append(complaint)
        values = self.ports(slot)
        self._write_env(path, values)

        command = self.settings.hooks.on_create
        if not command:
            return values
        from paw.worktree import installs

        install = ""
        if not self.project.config.sandbox.enabled:  # what one confined agent installs must not reach another
            install, command = installs.split(command)
        with self._shared_hooks.protected(path, name):
            if install:
                run_install = partial(run_hook, _argv(install, path, name), path, values)
                env = {**environment.inherited(), **tools}
                _require_success(installs.install(self.project, path, install, env, run_install))
            if command:
                result = run_hook(_argv(command, path, name), path, values)
                _require_success(result)
                values.update(re.findall(_ASSIGNMENT, result.out))
        self._write_env(path, values)
        return values

    @property
    def adds_files(self) -> bool:
        """Whether a new worktree may get more than its tracked files."""
        return bool(self.settings.hooks.on_create or self.sources or (self.hooks / "post-checkout").exists())

    def ignore_dependencies(self, path: Path) -> None:
        """Keep what the set-up installed out of commits, where the project's own rules do not."""
        from paw.worktree import reusable

        exposed = Git(path).names(*INERT, "ls-files", "-z", "--others", "--directory", "--exclude-standard")
        names = [name.rstrip("/") for name in exposed if reusable.holds_dependencies(path / name)]
        if names:
            copies.ignore(self.project, path, names)

    def dismantle(self, path: Path, name: str, slot: int) -> None:
        """Run `on_remove`. A failure becomes a note."""
        command = self.settings.hooks.on_remove
        if not command or not path.is_dir():
            return
        try:
            result = self._run_confined(_argv(command, path, name), path, self.ports(slot))
        except PawError as error:
            result = Result(1, "", str(error))
        if result.code:
            self.notes.append(f"[worktree.hooks] on_remove failed for {name}: {result.err.strip()}")

    def ports(self, slot: int) -> dict[str, str]:
        """Return the port variables of the worktree in this slot."""
        ports = self.settings.ports
        count = len(ports.vars)
        first = ports.base + slot * max(ports.stride, count)
        last = first + count - 1
        if count and last > _MAX_PORT:
            raise PawError(f"[worktree.ports] would give port {last}; lower its base or stride")
        return {name: str(port) for port, name in enumerate(ports.vars, first)}

    def _trusted(self, path: Path) -> bool:
        """Say whether a new checkout holds only what the person has, so that its hooks need no sandbox."""
        if not self.project.config.sandbox.enabled:
            return True
        from paw.worktree import snapshot

        seen = snapshot.take(path)
        if seen.changed or seen.ignored:
            return False
        return self.project.git.is_ancestor(seen.head, "HEAD")

    def _run_confined(self, argv: Sequence[str], path: Path, values: Env) -> Result:
        from paw.sandbox import confine

        env = {**environment.inherited(), **values}
        return worktrees.run_hook(confine.gate(self.project, path, argv, env), path, env)

    def _write_env(self, path: Path, values: dict[str, str]) -> None:
        """Put the variables in git-paw's block of the worktree's .env.local."""
        if not values:
            return
        tracked = Git(path)("ls-files", "--", ENV_FILE)
        if tracked or ENV_FILE not in copies.ignore(self.project, path, [ENV_FILE]):
            self.notes.append(f"git tracks {ENV_FILE}, so the worktree's variables are only in its agent's environment")
            return
        body = "".join(f"{name}={value}\n" for name, value in values.items())
        text = checkouts.read_text(path, ENV_FILE) or ""
        checkouts.write(path, ENV_FILE, files.with_block(text, *files.MANAGED, body), 0o600)


def _require_success(result: Result) -> None:
    if result.code:
        said = result.err.strip() or result.out.strip()[-_MAX_QUOTED:]  # pnpm reports its errors on stdout
        raise PawError(f"[worktree.hooks] on_create failed with exit {result.code}: {said}")


def _argv(command: str, path: Path, name: str) -> list[str]:
    return ["/bin/sh", "-c", shell.expanded(command, {"worktree_id": name, "worktree_path": str(path)})]
