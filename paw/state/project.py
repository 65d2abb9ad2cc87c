"""A repository as git-paw sees it from any of its worktrees: its checkout, settings and state."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paw.errors import PawError
from paw.state import consents, location, names, tables, upgrade
from paw.state.agents import Agents
from paw.state.database import Database, T, Table
from paw.state.model import Agent, Session, Task
from paw.state.tables import Space
from paw.system import bell, checkouts, files
from paw.system.git import Git
from paw.system.run import run

if TYPE_CHECKING:
    from paw.config.load import Config
    from paw.config.settings import Settings


class NoRepository(PawError):
    pass


class Relocated(PawError):
    """The repository has been moved from under its session."""

    def __init__(self, project: "Project", old: location.Place) -> None:
        self.project = project
        self.old = old
        super().__init__(
            f"this repository was at {old.root} when its agents started. "
            "`git paw start` relinks their worktrees and resumes them; `git paw stop` only relinks"
        )


class Project:
    def __init__(
        self, common: Path, root: Path, here: Path | None = None, read_only: bool = False, key: str = ""
    ) -> None:
        self.common = common  # git's common directory
        self.root = root  # the main checkout
        self.here = here  # the checkout that the caller is in
        self.git = _in_git_folder(common) if root == common else Git(root)
        self.key = key or location.key_of(common)
        self.folder = location.folder(self.key)
        if os.environ.get("GIT_PAW_SANDBOX") and os.environ.get("GIT_PAW_REPO") == self.key:
            raise PawError("the sandbox hides git-paw's state; use .git-paw/scripts/broker.sh here")
        self.db = Database(self.folder, read_only)
        self.agents = Agents(self.db)
        self.tasks = self.table(tables.TASKS, Task)  # by agent id
        self._sessions = self.table(tables.SESSION, Session)

    @classmethod
    def find(cls, folder: Path | str | None = None, read_only: bool = False, upgrading: bool = False) -> "Project":
        """Find the project that `folder`, or the current one, belongs to."""
        common, own_git_folder, here = _locate(folder)
        root = here if here and own_git_folder == common else _main_checkout(common)
        project = cls(common, root, here, read_only)
        if read_only:
            return project
        project._follow_move()
        if not upgrading:
            upgrade.begin_if_due(project.db, project.session, project.root)
        return project

    def _follow_move(self) -> None:
        """Record where the repository is now. One that was moved from under a session raises `Relocated`."""
        old = location.last_seen(self.key)
        if not old:
            return
        root_has_gone = old.root != self.root and not old.root.exists()
        moved = old.common != self.common or root_has_gone
        if moved and self.session:
            raise Relocated(self, old)
        if moved or not location.is_recorded(self.key, self.common):
            self.register()

    @classmethod
    def known(cls) -> Iterator["Project"]:
        """List every project that has had a session, whether or not its folder still exists."""
        for pointer in sorted(files.data_folder().glob("repos/*/repository")):
            key = pointer.parent.name
            place = location.last_seen(key)
            if not place:
                continue
            if place.common.exists() and location.key_of(place.common) != key:
                # Another repository stands there now, and nothing done to this project may touch it.
                nowhere = Path(f"{place.root} (replaced)")
                place = location.Place(nowhere / ".git", nowhere)
            project = cls(place.common, place.root, key=key)
            if place.root.exists():
                upgrade.begin_if_due(project.db, project.session, project.root)
            yield project

    @property
    def name(self) -> str:
        """Name the folder that holds the repository; for `p/.bare`, that is `p`."""
        if self.common.name.startswith("."):
            return self.common.parent.name
        return self.common.name.removesuffix(".git")

    @property
    def session_name(self) -> str:
        return "paw-" + (re.sub(r"[^A-Za-z0-9_-]+", "-", self.name).strip("-") or "unknown")

    @property
    def hub_file(self) -> Path:
        """Return the file that holds the hub's settings, in a host's clone."""
        return self.folder / "hub.json"

    @cached_property
    def is_hosted(self) -> bool:
        """Say whether this is a clone that works for a hub on another machine."""
        return self.hub_file.exists()

    @cached_property
    def layers(self) -> "Config":
        return self._read_config()

    @property
    def config(self) -> "Settings":
        """Return the settings in force. What the repository sets without consent is not among them."""
        return self.layers.settings

    def reload(self) -> None:
        """Read the config files again. A bad one raises, and the present settings stay."""
        self.layers = self._read_config()

    def review_consent(self) -> None:
        """Bring into force what has been consented to since the config was read."""
        from paw.config import load

        self.layers = load.combine(self.layers.user, self.layers.repo, self._unconsented)

    def _read_config(self) -> "Config":
        from paw.config import load, shape

        if self.is_hosted:
            return load.for_host(json.loads(self.hub_file.read_text()))
        text = self.read_text(load.REPO_CONFIG, shape.MAX_BYTES)
        repo = load.layer(self.root / load.REPO_CONFIG, text or "")
        return load.load(repo, self._unconsented)

    def _unconsented(self, values: dict[str, Any]) -> dict[str, Any]:
        """Return those of the config's values that await consent. A file that git does not track needs none."""
        from paw.config.load import REPO_CONFIG

        waiting = consents.missing(self.db, values)
        if waiting and self.tracks(REPO_CONFIG):
            return waiting
        return {}

    def tracks(self, name: str) -> bool:
        """Say whether a path in the main checkout came with the repository: itself, or by a link or submodule."""
        steps = name.lower().split("/")
        listing = self.git.run("ls-files", "-z", "--", f":(icase,literal){steps[0]}")
        listed = set(listing.out.lower().split("\0"))
        on_the_way = {"/".join(steps[:count]) for count in range(1, len(steps) + 1)}
        return bool(listing.code or listed & on_the_way)

    def read_text(self, name: str, limit: int = files.MAX_BYTES) -> str | None:
        """Read a file of the main checkout, if it exists. Only a link that the person made may lead out of it."""
        try:
            return checkouts.read_text(self.root, name, limit)
        except files.LeadsOutside:
            if self.tracks(name):
                raise
        path = self.root / name
        return files.read_text(path, limit) if path.is_file() else None

    def table(self, space: Space, shape: type[T]) -> Table[T]:
        """Open one of the tables that `tables` declares."""
        return Table(self.db, space, shape)

    @property
    def session(self) -> Session | None:
        return self._sessions.get("")

    @property
    def brokered(self) -> bool:
        """Say whether the session has a broker, or the next one will."""
        session = self.session
        if session:
            return session.broker
        return self.config.broker.enabled

    def require_session(self) -> Session:
        session = self.session
        if session:
            return session
        raise PawError("no session for this repository; run `git paw start`")

    def open_session(self, session: Session) -> None:
        self._sessions.put("", session)
        self.register()
        self.db.after_commit(partial(bell.ring, location.session_bells()))

    def register(self) -> None:
        """Make it `known`, and able to find its state again after a move."""
        location.record(self.key, location.Place(self.common, self.root))

    def update_session(self, **changes: object) -> None:
        self._sessions.update("", **changes)

    def lock(self, name: str = "session", timeout: float = 600) -> AbstractContextManager[None]:
        """Take a lock, which is not re-entrant. `session` is held while agents are launched, stopped or removed."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return files.locked(self.folder / f"{name}.lock", timeout)

    def holder(self, name: str = "session") -> int | None:
        """Return the process that holds that lock, if one does."""
        return files.lock_holder(self.folder / f"{name}.lock")

    @property
    def governed(self) -> bool:
        return (self.root / ".caws").is_dir()

    def exclude(self, marks: tuple[str, str], patterns: str) -> None:
        """Set a marked block of info/exclude, which every worktree shares; with no patterns, take it out."""
        if not self.common.exists():
            return
        path = (self.common / "info/exclude").resolve()
        with self.lock("exclude"):
            text = os.fsdecode(path.read_bytes()) if path.exists() else ""
            changed = files.with_block(text, *marks, patterns)
            if changed != text:
                files.write(path, changed)

    def agent_folder(self, agent_id: str) -> Path:
        """Return the folder for files that belong to an agent and that it must not be able to change."""
        return self.folder / "agents" / agent_id

    def mcp_log(self, agent_id: str, server: str) -> Path:
        """Return the file for what one of an agent's MCP servers writes to stderr."""
        return self.agent_folder(agent_id) / "mcp" / f"{server}.log"

    def agent(self, name: str | None) -> Agent:
        """Find the agent with this branch, id or name; with none, the one whose worktree the caller is in."""
        if name is not None:
            return names.require(self.agents.all(), name)
        found = self.agent_here()
        if not found:
            raise PawError("name an agent, or run this inside an agent's worktree")
        return found

    def fresh(self, agent: Agent) -> Agent:
        """Return the same agent as it is recorded now, and never a later one that has its id."""
        found = self.agents.get(agent.id)
        if found and found.uid == agent.uid:
            return found
        raise PawError(f"{agent.label} has been removed")

    def agent_here(self) -> Agent | None:
        """Return the agent whose worktree the caller is in."""
        for agent in self.agents.all():
            if agent.worktree == self.here:
                return agent
        return None

    def base_ref(self, agent: Agent) -> str:
        """Name what to compare an agent's work with: its base as it stands now, else where it started."""
        for ref in (f"refs/heads/{agent.base}", agent.base):
            if self.git.commit_of(ref):
                return ref
        return agent.start


def _locate(folder: Path | str | None) -> tuple[Path, Path, Path | None]:
    """Ask git for the common directory, the checkout's own git directory, and the checkout if there is one."""
    question = ["rev-parse", "--git-common-dir", "--git-dir", "--show-toplevel"]
    answer = Git(folder).run(*question) if folder else run(["git", *question], check=False)
    lines = answer.out.split("\n")[:-1]
    paths = [Path(folder or ".", line).resolve() for line in lines]
    if len(paths) > 2:
        return paths[0], paths[1], paths[2]
    if len(paths) == 2:  # in a bare repository only the last question fails
        return paths[0], paths[1], None
    if "not a git repository" in answer.err:
        raise NoRepository("not inside a git repository; change to one, or run `git init`")
    raise NoRepository(f"git cannot open this repository: {answer.err.strip()}")


def _in_git_folder(common: Path) -> Git:
    """Name the folder to git, which under `safe.bareRepository = explicit` will not find it by itself."""
    return Git(common, {"GIT_DIR": str(common)})


def _main_checkout(common: Path) -> Path:
    git = _in_git_folder(common)
    if git("rev-parse", "--is-bare-repository") == "false":
        named = git.ask("config", "core.worktree")  # a submodule's git folder lives in its parent's
        if named or common.name == ".git":
            return (common / (named or "..")).resolve()
    # A bare repository has no main checkout; the one on its HEAD branch stands in.
    head = git.current_branch()
    for tree in git.worktrees():
        if tree.branch == head and tree.path.is_dir():
            return tree.path
    if common.name.startswith("."):
        return common.parent
    return common
