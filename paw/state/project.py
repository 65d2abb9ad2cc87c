"""A repository as git-paw sees it from any of its worktrees: its checkout, settings and state."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from paw.errors import PawError
from paw.state import names, whereabouts
from paw.state.database import Database, T, Table
from paw.state.model import Agent, Session, Task
from paw.system import files
from paw.system.git import Git
from paw.system.run import run

if TYPE_CHECKING:
    from paw.config.load import Config
    from paw.config.settings import Settings


class NoRepository(PawError):
    pass


class Relocated(PawError):
    """The repository has been moved from under its session."""

    def __init__(self, project: "Project", old: whereabouts.Place) -> None:
        self.project, self.old = project, old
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
        self.git = Git(root)
        self.key = key or whereabouts.key_of(common)
        self.folder = whereabouts.folder(self.key)
        if os.environ.get("GIT_PAW_SANDBOX") and os.environ.get("GIT_PAW_REPO") == self.key:
            raise PawError("the sandbox hides git-paw's state; use .git-paw/scripts/broker.sh here")
        self.db = Database(self.folder, read_only)
        self.agents = self.table("agents", Agent)
        self.tasks = self.table("tasks", Task)  # by agent id
        self._sessions = self.table("session", Session)

    @classmethod
    def find(cls, folder: Path | str | None = None, read_only: bool = False) -> "Project":
        """The project that `folder`, or the current one, belongs to."""
        asked = ["git", "rev-parse", "--git-common-dir", "--git-dir", "--show-toplevel"]
        answer = Git(folder).run(*asked[1:]) if folder else run(asked, check=False)
        # In a bare repository only the last question fails.
        paths = [Path(folder or ".", line).resolve() for line in answer.out.split("\n")[:-1]]
        if len(paths) < 2:
            if "not a git repository" not in answer.err:
                raise NoRepository(f"git cannot open this repository: {answer.err.strip()}")
            raise NoRepository("not inside a git repository; change to one, or run `git init`")
        common, own, here = paths[0], paths[1], paths[2] if len(paths) > 2 else None
        project = cls(common, here if here and own == common else _main_checkout(common), here, read_only)
        if not read_only and (old := whereabouts.last_seen(project.key)):
            moved = old.common != common or (old.root != project.root and not old.root.exists())
            if moved and project.session:
                raise Relocated(project, old)
            if moved or not whereabouts.is_tagged(project.key, common):
                project.register()
        return project

    @classmethod
    def known(cls) -> Iterator["Project"]:
        """Every project that has had a session, whether or not its folder still exists."""
        for pointer in sorted(files.data_folder().glob("repos/*/repository")):
            if place := whereabouts.last_seen(pointer.parent.name):
                yield cls(place.common, place.root, key=pointer.parent.name)

    @property
    def name(self) -> str:
        """The folder that holds the repository; for `p/.bare`, that is `p`."""
        if self.common.name.startswith("."):
            return self.common.parent.name
        return self.common.name.removesuffix(".git")

    @property
    def session_name(self) -> str:
        return "paw-" + (re.sub(r"[^A-Za-z0-9_-]+", "-", self.name).strip("-") or "unknown")

    @cached_property
    def layers(self) -> "Config":
        from paw.config.load import load

        return load(self.root)

    @property
    def config(self) -> "Settings":
        """The settings. Those that run programs are read through `trust.settings` instead."""
        return self.layers.settings

    def reload(self) -> None:
        """Read the config files again. A bad one raises, and the present settings stay."""
        from paw.config.load import load

        self.layers = load(self.root)

    def table(self, space: str, shape: type[T]) -> Table[T]:
        """Records that `purge` clears, unless their space starts with `kept.`."""
        return Table(self.db, space, shape)

    @property
    def session(self) -> Session | None:
        return self._sessions.get("")

    @property
    def brokered(self) -> bool:
        """Whether the session has a broker, or the next one will."""
        return session.broker if (session := self.session) else self.config.broker.enabled

    def require_session(self) -> Session:
        if session := self.session:
            return session
        raise PawError("no session for this repository; run `git paw start`")

    def open_session(self, session: Session) -> None:
        self._sessions.put("", session)
        self.register()

    def register(self) -> None:
        """Make it `known`, and able to find its state again after a move."""
        whereabouts.record(self.key, whereabouts.Place(self.common, self.root))

    def update_session(self, **changes: object) -> None:
        self._sessions.update("", **changes)

    def lock(self, name: str = "session", timeout: float = 600) -> AbstractContextManager[None]:
        """Not re-entrant. `session` is held while agents are launched, stopped or removed."""
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return files.locked(self.folder / f"{name}.lock", timeout)

    def holder(self, name: str = "session") -> int | None:
        """The process that holds that lock, if one does."""
        return files.lock_holder(self.folder / f"{name}.lock")

    @property
    def governed(self) -> bool:
        return (self.root / ".caws").is_dir()

    def exclude(self, marks: tuple[str, str], patterns: str) -> None:
        """Set a marked block of info/exclude, which every worktree shares; with no patterns, take it out."""
        path = (self.common / "info/exclude").resolve()
        text = os.fsdecode(path.read_bytes()) if path.exists() else ""
        if (changed := files.with_block(text, *marks, patterns)) != text:
            files.write(path, changed)

    def agent_folder(self, agent_id: str) -> Path:
        """For files that belong to an agent and that it must not be able to change."""
        return self.folder / "agents" / agent_id

    def agent(self, name: str | None) -> Agent:
        """The agent with this branch, id or name; with none, the one whose worktree the caller is in."""
        agents = self.agents.all()
        if name is None:
            if found := self.agent_here():
                return found
            raise PawError("name an agent, or run this inside an agent's worktree")
        return names.require(agents, name)

    def agents_named(self, given: Iterable[str]) -> list[Agent]:
        return list({agent.id: agent for agent in map(self.agent, given)}.values())

    def fresh(self, agent: Agent) -> Agent:
        """Return the same agent as it is recorded now, and never a later one that has its id."""
        found = self.agents.get(agent.id)
        if found and found.uid == agent.uid:
            return found
        raise PawError(f"{agent.label} has been removed")

    def agent_here(self) -> Agent | None:
        return next((agent for agent in self.agents.all() if agent.worktree == self.here), None)

    def base_ref(self, agent: Agent) -> str:
        """What to compare an agent's work with: its base as it stands now, else where it started."""
        for ref in (f"refs/heads/{agent.base}", agent.base):
            if self.git.commit_of(ref):
                return ref
        return agent.start


def _main_checkout(common: Path) -> Path:
    git = Git(common)
    if git("rev-parse", "--is-bare-repository") == "false":
        named = git.ask("config", "core.worktree")  # a submodule's git folder lives in its parent's
        if named or common.name == ".git":
            return (common / (named or "..")).resolve()
    # A bare repository has no main checkout; the one on its HEAD branch stands in.
    head = git.current_branch()
    standing_in = (tree.path for tree in git.worktrees() if tree.branch == head and tree.path.is_dir())
    return next(standing_in, common.parent if common.name.startswith(".") else common)
