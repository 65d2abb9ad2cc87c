"""What a sandboxed agent, or a command that runs its code, may read and write."""

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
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
_SUBMODULE_MODE = "160000 "
_GIT_FILES = (".gitconfig", ".config/git/config", ".config/git/ignore", ".config/git/attributes")


class Grants:
    """Gathers rules, and changes nothing until `prepare`. A rule for a place that does not exist is dropped."""

    def __init__(self, project: Project, env: Mapping[str, str], additions: Additions | None = None) -> None:
        self.project = project
        self.env = env
        self.settings = trust.settings(project, "sandbox").sandbox
        if additions:
            self.settings = additions.added_to(self.settings)
        self.home = Path(env.get("HOME") or Path.home())
        self.cli: CliFiles | None = None  # for an agent
        self._rules: list[Rule] = []
        self._folders: list[Path] = []  # to be made
        self._files: list[Path] = []  # to be made
        self._programs = backends.own_programs()
        self._add_machine()
        configured = self._add_configured()
        self._add_protected(configured)

    def add(self, access: Access, reason: str, paths: Iterable[Path | str], make: bool = False) -> None:
        """Add a rule for each place that exists. With `make`, each is a folder that `prepare` makes."""
        for path in map(Path, paths):
            if make:
                self._folders.append(path)
            if make or os.path.exists(path):
                self._rules.append(Rule(path, access, reason))

    def add_worktree(self, worktree: Path) -> None:
        """Grant a worktree. git-paw runs git there from outside, so all that leads git to a config is read-only."""
        if worktree.resolve() == self.project.root:
            self.add("read", "the main checkout is the person's", [worktree])
            self.add("hidden", "this holds other agents' logs and worktrees", [worktree / ".git-paw"])
            return
        self.add("write", "this is its worktree", [worktree])
        self.add("read", "this tells git where the repository is", [worktree / ".git"])
        self._protect_submodules(worktree)
        self._protect_hooks(worktree)
        for agent in self.project.agents.all():
            if agent.worktree == worktree:
                self._protect_settings(agent)

    def _protect_submodules(self, worktree: Path) -> None:
        reason = "this tells git where a submodule is"
        listing = Git(worktree).run(*INERT, "ls-files", "-z", "--stage")
        for entry in listing.out.split("\0"):
            if not entry.startswith(_SUBMODULE_MODE):
                continue
            module = worktree / entry.partition("\t")[2]
            if os.path.lexists(module / ".git"):
                self.add("read", reason, [module / ".git"])
            else:
                self.add("read", reason, [module], make=True)

    def _protect_hooks(self, worktree: Path) -> None:
        setting = Git(worktree).ask("config", "--type=path", "core.hooksPath")
        if not setting:
            return
        hooks = worktree / setting
        if Path(os.path.normpath(hooks)).is_relative_to(worktree):
            self.add("read", "git runs these hooks", [hooks], make=True)

    def _protect_settings(self, agent: Agent) -> None:
        self.add("read", "git-paw writes here", [agent.worktree / ".git-paw"], make=True)
        cli = cli_home(self.project, agent, self.env)
        reason = "these are its CLI's settings"
        if cli.project_folder:
            self.add("read", reason, [agent.worktree / cli.project_folder], make=True)
        for name in cli.project_files:
            self.add("read", reason, [agent.worktree / name])

    def add_agent(self, agent: Agent) -> None:
        """Grant an agent its worktree, its way to the broker, and its part of its CLI's files."""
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
        """Grant a program that may not be on PATH."""
        if os.path.isabs(program):
            self._programs.append(Path(program))

    def policy(self) -> Policy:
        """Make the policy from the rules so far."""
        rules = [*self._program_rules(), *self._rules]
        return backends.policy(rules, network=not self.settings.network.block)

    def _program_rules(self) -> list[Rule]:
        """Let it read the programs on PATH, and what they need."""
        off_limits = self._places("write")
        off_limits.append(files.data_folder().resolve())
        off_limits += [agent.worktree for agent in self.project.agents.all()]
        closed = self._places("private", "hidden")

        def usable(path: Path) -> bool:
            """Refuse what an agent could point elsewhere, and a folder that holds more than programs."""
            real = Path(os.path.realpath(path))
            for step in (real, *backends.links_in(path)):
                if any(map(step.is_relative_to, off_limits)):
                    return False
            holds_more = any(place.is_relative_to(real) for place in closed)
            return path.is_absolute() and not holds_more

        search_path = self.env.get("PATH", "").split(os.pathsep)
        found = toolchain.places(map(Path, search_path), self._programs, usable)
        for name in toolchain.MANAGERS:
            if usable(self.home / name):
                found.append(self.home / name)
        existing = filter(os.path.exists, found)
        return [Rule(path, "read", "programs are installed here") for path in existing]

    def _places(self, *accesses: Access) -> list[Path]:
        return [rule.path.resolve() for rule in self._rules if rule.access in accesses]

    def prepare(self) -> Policy:
        """Make the policy, and each of its places that does not exist yet."""
        policy = self.policy()  # first, as it refuses the symlinks that would lead these elsewhere
        parents = [path.parent for path in self._files]
        for folder in self._folders + parents:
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
        scratch = [str(self.home), "/tmp", "/var/tmp"]
        for variable in ("TMPDIR", "XDG_RUNTIME_DIR"):
            scratch.append(self.env.get(variable, ""))
        self.add("private", "nothing grants it", filter(os.path.isabs, scratch))
        self.add("read", "these are git's settings", (self.home / name for name in _GIT_FILES))

    def _add_configured(self) -> list[Rule]:
        """Add the rules of the config, and return them."""
        first = len(self._rules)
        self._add_patterns("read", "read_dirs", self.settings.read_dirs)
        self._add_patterns("read", "read_files", self.settings.read_files)
        self._add_patterns("write", "write_dirs", self.settings.write_dirs)
        self._add_patterns("write", "write_files", self.settings.write_files)
        return self._rules[first:]

    def _add_patterns(self, access: Access, key: str, patterns: Sequence[str]) -> None:
        wants_folders = key.endswith("dirs")
        for pattern in patterns:
            for path in _expand(pattern):
                if os.path.isdir(path) == wants_folders:
                    self.add(access, f"`[sandbox] {key}` has {pattern}", [path])

    def _add_protected(self, configured: Sequence[Rule]) -> None:
        """Add the places that stay protected under a wide grant, and refuse a grant that would open one."""
        project = self.project

        def protect(access: Access, reason: str, paths: Iterable[Path]) -> None:
            for path in paths:
                for rule in configured:
                    _refuse_overlap(rule, path.resolve(), reason)
                self.add(access, reason, [path])

        worktrees = [agent.worktree for agent in project.agents.all()]
        state = files.data_folder()
        protect("hidden", "the main checkout is the person's", [project.root])
        protect("hidden", "this is another agent's worktree", worktrees)
        protect("read", "the broker commits for it", [project.common, *_alternates(project)])
        protect("hidden", "this is git-paw's state, with the agents' secrets", [state, files.config_folder()])
        protect("hidden", "these are the person's SSH keys", [self.home / ".ssh"])
        protect("hidden", "this socket leads out of the sandbox", self._sockets())
        self.add("hidden", "removed worktrees are kept here", [project.common / "git-paw/saved"], make=True)
        for rule in configured:
            if rule.access == "read" and rule.path.resolve().is_relative_to(state.resolve()):
                raise PawError(f"{rule.reason}, which is inside git-paw's state; take it out")

    def _sockets(self) -> list[Path]:
        """List the sockets of tmux, ssh-agent and Docker."""
        tmux_folder = Path(os.environ.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}")
        callers_tmux = os.environ.get("TMUX", "").split(",")[0]
        named = [callers_tmux, self.env.get("SSH_AUTH_SOCK", ""), "/var/run/docker.sock"]
        session = self.project.session
        if session and session.socket:
            named.append(session.socket)
        absolute = filter(os.path.isabs, named)
        return [tmux_folder, *map(Path, absolute)]


def _expand(pattern: str) -> list[str]:
    """List the paths that a glob matches. A path that exists stands for itself."""
    named = os.path.expanduser(pattern)
    if os.path.exists(named):
        return [named]
    return glob.glob(named)


def _refuse_overlap(rule: Rule, path: Path, reason: str) -> None:
    granted = rule.path.resolve()
    if rule.access == "write" and (granted.is_relative_to(path) or path.is_relative_to(granted)):
        raise PawError(f"{rule.reason}, which overlaps {path} ({reason}); grant a narrower place")


def _alternates(project: Project) -> list[Path]:
    """List the other repositories from which this one borrows objects."""
    objects = project.common / "objects"
    listing = objects / "info/alternates"
    if not listing.exists():
        return []
    lines = files.read_text(listing).splitlines()
    return [objects / line for line in lines if line and not line.startswith("#")]
