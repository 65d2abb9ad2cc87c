"""What a sandboxed agent, or a command that runs its code, may read and write."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from paw.config.sandbox import Additions
from paw.errors import PawError
from paw.sandbox import backends, toolchain
from paw.sandbox.backends import Access, Policy, Rule
from paw.sandbox.cli_files import CliFiles, cli_home
from paw.state import trust
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import files
from paw.system.git import INERT, Git

_DEVICES = ("/dev/null", "/dev/zero", "/dev/tty", "/dev/random", "/dev/urandom")
_GIT_FILES = (".gitconfig", ".config/git/config", ".config/git/ignore", ".config/git/attributes")


class Grants:
    """Gathers rules, and changes nothing until `prepare`. A rule for a place that does not exist is dropped."""

    def __init__(self, project: Project, env: Mapping[str, str], additions: Additions | None = None) -> None:
        self.project, self.env = project, env
        self.settings = trust.settings(project, "sandbox").sandbox
        if additions:
            self.settings = additions.added_to(self.settings)
        self.home = Path(env.get("HOME") or Path.home())
        self._rules: list[Rule] = []
        self._folders: list[Path] = []  # to be made
        self._files: list[Path] = []
        self.cli: CliFiles | None = None  # for an agent
        self._programs = backends.own_programs()
        self._add_machine()
        self._add_protected(self._add_configured())

    def add(self, access: Access, reason: str, paths: Iterable[Path | str], make: bool = False) -> None:
        for path in map(Path, paths):
            if make or os.path.exists(path):
                self._rules.append(Rule(path, access, reason))
                self._folders += [path] * make

    def add_worktree(self, worktree: Path) -> None:
        """git-paw runs git here from outside, so all that leads git to a config stays as it is."""
        if worktree.resolve() == self.project.root:
            self.add("read", "the main checkout is the person's", [worktree])
            self.add("hidden", "this holds other agents' logs and worktrees", [worktree / ".git-paw"])
            return
        self.add("write", "this is its worktree", [worktree])
        self.add("read", "this tells git where the repository is", [worktree / ".git"])
        listed = Git(worktree).run(*INERT, "ls-files", "-z", "--stage").out.split("\0")
        for module in (worktree / entry.partition("\t")[2] for entry in listed if entry.startswith("160000 ")):
            pointer = module / ".git" if os.path.lexists(module / ".git") else module
            self.add("read", "this tells git where a submodule is", [pointer], make=pointer == module)
        hooks = worktree / (Git(worktree).ask("config", "--type=path", "core.hooksPath") or "/")
        if Path(os.path.normpath(hooks)).is_relative_to(worktree):
            self.add("read", "git runs these hooks", [hooks], make=True)
        for owner in (agent for agent in self.project.agents.all() if agent.worktree == worktree):
            cli = cli_home(self.project, owner, self.env)
            self.add("read", "git-paw writes here", [worktree / ".git-paw"], make=True)
            reason = "these are its CLI's settings"
            self.add("read", reason, [worktree / cli.project_folder] * bool(cli.project_folder), make=True)
            self.add("read", reason, (worktree / name for name in cli.project_files))

    def add_agent(self, agent: Agent) -> None:
        project = self.project
        self.add_worktree(agent.worktree)
        self.add("write", "calls to the broker wait here", [agent.worktree / ".git-paw/spool"], make=True)
        self.add("read", "its hooks need this", [project.folder / "scripts"])
        self.add("hidden", "git-paw cannot work without its state", [project.folder / "scripts/git-paw"])
        self.add("read", "this is what git-paw keeps for it", [project.agent_folder(agent.id)], make=True)
        for server in project.config.mcp_servers:
            log = project.mcp_log(agent.id, server.name)
            self._files.append(log)
            self._rules.append(Rule(log, "write", "this is the log of one of its MCP servers"))
        self.cli = CliFiles(project, agent, self.env)
        self._rules += self.cli.rules
        self._folders += self.cli.folders

    def add_program(self, program: str) -> None:
        self._programs += [Path(program)] * os.path.isabs(program)

    def policy(self) -> Policy:
        written = [rule.path.resolve() for rule in self._rules if rule.access == "write"]
        shut = [*written, files.data_folder().resolve(), *(agent.worktree for agent in self.project.agents.all())]
        roomy = [rule.path.resolve() for rule in self._rules if rule.access in ("private", "hidden")]

        def usable(path: Path) -> bool:
            """Nothing that an agent could point elsewhere, and no folder that holds more than programs."""
            real = Path(os.path.realpath(path))
            exposed = any(step.is_relative_to(place) for step in (real, *backends.links_in(path)) for place in shut)
            return path.is_absolute() and not exposed and not any(place.is_relative_to(real) for place in roomy)

        folders = map(Path, self.env.get("PATH", "").split(os.pathsep))
        found = toolchain.places(folders, self._programs, usable)
        found += filter(usable, (self.home / name for name in toolchain.MANAGERS))
        programs = [Rule(path, "read", "programs are installed here") for path in found if os.path.exists(path)]
        return backends.policy([*programs, *self._rules], not self.settings.network.block)

    def prepare(self) -> Policy:
        """The policy, with each of its places in existence."""
        policy = self.policy()  # first, as it refuses the symlinks that would lead these elsewhere
        for folder in (*self._folders, *(path.parent for path in self._files)):
            if not folder.exists():
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in self._files:
            path.touch(mode=0o600)
        if self.cli:
            self.cli.write()
        return policy

    def _add_machine(self) -> None:
        self.add("read", "this is part of the system", toolchain.SYSTEM)
        self.add("private", "the sandbox has devices and processes of its own", ["/dev", "/proc"])
        self.add("write", "this device is harmless", _DEVICES)
        scratch = filter(None, [self.home, "/tmp", "/var/tmp", self.env.get("TMPDIR"), self.env.get("XDG_RUNTIME_DIR")])
        self.add("private", "nothing grants it", filter(os.path.isabs, scratch))
        self.add("read", "these are git's settings", (self.home / name for name in _GIT_FILES))

    def _add_configured(self) -> list[Rule]:
        """Returns the rules that the config adds."""
        first = len(self._rules)
        for key in ("read_dirs", "read_files", "write_dirs", "write_files"):
            for pattern in getattr(self.settings, key):
                named = os.path.expanduser(pattern)
                found = [named] if os.path.exists(named) else glob.glob(named)
                fitting = (path for path in found if os.path.isdir(path) == key.endswith("dirs"))
                self.add("read" if key.startswith("read") else "write", f"`[sandbox] {key}` has {pattern}", fitting)
        return self._rules[first:]

    def _add_protected(self, configured: Sequence[Rule]) -> None:
        project = self.project
        kept: list[tuple[Access, str, Iterable[Path]]] = [
            ("hidden", "the main checkout is the person's", [project.root]),
            ("hidden", "this is another agent's worktree", (agent.worktree for agent in project.agents.all())),
            ("read", "the broker commits for it", [project.common, *_alternates(project)]),
            (
                "hidden",
                "this is git-paw's state, with the agents' secrets",
                [files.data_folder(), files.config_folder()],
            ),
            ("hidden", "these are the person's SSH keys", [self.home / ".ssh"]),
            ("hidden", "this socket leads out of the sandbox", self._sockets()),
        ]
        for access, reason, paths in kept:
            for path in paths:
                for rule in configured:
                    _refuse_overlap(rule, path.resolve(), reason)
                self.add(access, reason, [path])
        self.add("hidden", "removed worktrees are kept here", [project.common / "git-paw/saved"], make=True)
        for rule in configured:
            if rule.access == "read" and rule.path.resolve().is_relative_to(files.data_folder().resolve()):
                raise PawError(f"{rule.reason}, which is inside git-paw's state; take it out")

    def _sockets(self) -> Iterator[Path]:
        """They are hidden by default. Naming them keeps them so under a wide grant."""
        session = self.project.session
        yield Path(os.environ.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}")
        named = (session and session.socket, os.environ.get("TMUX", "").split(",")[0], self.env.get("SSH_AUTH_SOCK"))
        yield from (Path(path) for path in (*named, "/var/run/docker.sock") if path and os.path.isabs(path))


def _refuse_overlap(rule: Rule, path: Path, reason: str) -> None:
    granted = rule.path.resolve()
    if rule.access == "write" and (granted.is_relative_to(path) or path.is_relative_to(granted)):
        raise PawError(f"{rule.reason}, which overlaps {path} ({reason}); grant a narrower place")


def _alternates(project: Project) -> list[Path]:
    """The other repositories from which this one borrows objects."""
    listing = project.common / "objects/info/alternates"
    lines = files.read_text(listing).splitlines() if listing.exists() else []
    return [project.common / "objects" / line for line in lines if line and not line.startswith("#")]
