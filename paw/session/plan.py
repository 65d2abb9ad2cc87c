"""Turns tasks into agents, checking all that can be checked before anything is created."""

import graphlib
import itertools
import os
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from paw.agent import broker_address
from paw.ai_clis import registry
from paw.errors import PawError
from paw.mail import deliveries, log
from paw.session import queue
from paw.state import tables, trust
from paw.state.model import MAX_AGENTS, Agent, Session, Task, agent_id, new_uid
from paw.state.project import Project
from paw.system.run import which
from paw.system.tmux import OLDEST, Tmux
from paw.worktree import naming

# The settings that a launch, or the broker that it starts, will run.
NEEDS_CONSENT = (
    "clis",
    "worktree",
    "supervisor.agent_approval",
    "sandbox",
    "broker",
    "notifications",
    "mcp_servers",
    "trigger",
    "pr_watch",
    "docs_base_url",
)
MAX_TASKS = 2000


class Options(NamedTuple):
    mode: Literal["bare", "supervisor"] = "bare"
    unattended: bool = False
    max_agents: int | None = None  # queue the tasks beyond this many
    rebase: bool = True
    atomic: bool = False  # if one worktree cannot be made, launch none


class Plan(NamedTuple):
    session: Session
    entries: list[tuple[Agent, Task]]


class Base(NamedTuple):
    """What a branch was made from, remembered beyond its session."""

    name: str


def bases(project: Project) -> dict[str, Base]:
    return project.table(tables.BASES, Base).items()


def check_machine(project: Project) -> None:
    trust.settings(project, *NEEDS_CONSENT)
    version = Tmux().version()
    if version and version < OLDEST:
        raise PawError(f"tmux {OLDEST[0]}.{OLDEST[1]} or later is needed, and this is {version[0]}.{version[1]}")
    if project.config.sandbox.enabled:
        from paw.sandbox import confine

        confine.check(project)
    if project.brokered and not which("curl"):
        raise PawError("curl was not found on PATH; install it, or set `[broker] enabled = false`")


def make(project: Project, tasks: Sequence[Task], options: Options, preview: bool = False) -> Plan:
    """The plan for adding these tasks to the session, or to a new one. It changes nothing."""
    if len(tasks) > MAX_TASKS:
        raise PawError(f"{len(tasks)} tasks are more than the {MAX_TASKS} that one plan may hold")
    if (options.max_agents or 0) > MAX_AGENTS:
        raise PawError(f"--max-agents may be {MAX_AGENTS} at most")
    session = project.session or _new_session(project, tasks, options)
    if not preview and not project.session:
        session = session._replace(port=broker_address.choose_port(project, session))
    planner = _Planner(project, session, options)
    existing = set(planner.branches)
    entries = [planner.entry(task) for task in tasks]
    naming.check_together(existing, [agent.branch for agent, _ in entries if agent.branch not in existing])
    agents = queue.scheduled(project, session, _with_dependencies(project, entries))
    return Plan(session, [(agent, task) for agent, (_, task) in zip(agents, entries, strict=True)])


def _new_session(project: Project, tasks: Sequence[Task], options: Options) -> Session:
    return Session(
        name=project.session_name,
        status="active",
        created_at=time.time(),
        secret=os.urandom(16).hex(),
        mode=options.mode,
        unattended=options.unattended,
        default_cli=next((task.cli for task in tasks if task.cli), None),
        max_agents=options.max_agents,
        broker=project.config.broker.enabled,
        bind=project.config.broker.bind,
    )


def default_cli(project: Project) -> str:
    """The CLI for a task that names none."""
    session, config = project.session, project.config
    if name := (session and session.default_cli) or config.default_cli or config.supervisor.cli:
        return name
    found = [profile.name for profile in registry.available(config)]
    if not found:
        raise PawError("no AI CLI was found on PATH; install one, or register yours with `git paw add-cli`")
    if len(found) > 1:
        raise PawError(f"choose a CLI with --cli ({', '.join(found)}), or set `default_cli` in the config")
    return found[0]


class _Planner:
    """Asks git each thing once, however many tasks there are."""

    def __init__(self, project: Project, session: Session, options: Options) -> None:
        self.project, self.session, self.options, self.git = project, session, options, project.git
        self.agents = {agent.id: agent for agent in project.agents.all()}
        self.refs = self.git.refs("refs/heads", "refs/remotes")
        self.branches = {ref.removeprefix("refs/heads/") for ref in self.refs if ref.startswith("refs/heads/")}
        self.branches |= {agent.branch for agent in self.agents.values()}
        self.checked_clis: set[str] = set()
        self.staffed = {agent.branch for agent in self.agents.values()}
        self.worktrees = self.git.worktrees()
        self.paths = {agent.path for agent in self.agents.values()}
        self.paths |= {str(tree.path) for tree in self.worktrees if tree.path.exists()}
        slots = {agent.slot for agent in self.agents.values()}
        self.free_slots = (slot for slot in itertools.count() if slot not in slots)
        self.first_seq = log.head(project.db)

    @cached_property
    def head(self) -> tuple[str, str]:
        """The main checkout's branch, or its commit when detached, and that commit."""
        tree = next((tree for tree in self.worktrees if tree.path == self.project.root and not tree.bare), None)
        branch, commit = (tree.branch, tree.head) if tree else (self.git.current_branch(), self.git.commit_of("HEAD"))
        if not commit or not commit.strip("0"):
            raise PawError("this repository has no commit yet; make a first commit, then run this again")
        return branch or commit, commit

    @cached_property
    def trunk(self) -> str:
        return self.git.default_branch() or self.head[0]

    def entry(self, task: Task) -> tuple[Agent, Task]:
        task = task._replace(cli=task.cli or default_cli(self.project))
        self._check_cli(task)
        branch, upstream = self._local_name(task.branch)
        naming.check_branch(branch)
        existing = self.refs.get(f"refs/heads/{branch}")
        base, start = self._base(task, branch, found=existing or (upstream and self.refs[upstream]))
        name = self._id(branch)
        path, reused = self._place(branch)
        agent = Agent(
            id=name,
            branch=branch,
            path=str(path),
            cli=str(task.cli),
            base=base,
            start=start,
            phase="creating",
            created_branch=not existing,
            created_worktree=not reused,
            upstream=upstream,
            rebase=bool(existing) and self.options.rebase,
            uid=new_uid(),
            created_at=time.time(),
            first_seq=self.first_seq,
            slot=next(self.free_slots),
            secret=os.urandom(16).hex(),
            name=task.name,
            starred=task.starred,
            parent=task.parent,
            model=task.model,
            headless=task.headless,
            spec_id=task.spec_id,
        )
        self.agents[name] = agent
        self.branches.add(branch)
        self.staffed.add(branch)
        self.paths.add(agent.path)
        return agent, task._replace(branch=branch)

    def _check_cli(self, task: Task) -> None:
        name = str(task.cli)
        look_up = registry.profile if name in self.checked_clis else registry.require
        profile = look_up(self.project.config, name)
        self.checked_clis.add(name)
        profile.check_model(task.model)
        if task.headless and not profile.headless_args:
            raise PawError(f"{name} cannot run headless; use claude or codex, or leave out --headless")
        if task.headless and not task.prompt:
            raise PawError("a headless agent needs a prompt; give --prompt or --prompt-file")
        if "\0" in task.prompt or len(task.prompt) > deliveries.MAX_CHARACTERS:
            raise PawError(f"a prompt must be text of at most {deliveries.MAX_CHARACTERS:,} characters")

    def _local_name(self, name: str) -> tuple[str, str | None]:
        """The local branch for a name, and the remote branch to make it from, if it is only there."""
        if f"refs/remotes/{name}" in self.refs and name not in self.branches:
            local = name.partition("/")[2]
            return local, None if local in self.branches else f"refs/remotes/{name}"
        remotes = [ref for ref in self._remote_branches.get(name, []) if name not in self.branches]
        if len(remotes) > 1 and (origin := f"refs/remotes/origin/{name}") in remotes:
            return name, origin
        if len(remotes) > 1:
            raise PawError(f"several remotes have '{name}'; name one, as in {remotes[0].removeprefix('refs/remotes/')}")
        return name, remotes[0] if remotes else None

    @cached_property
    def _remote_branches(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for ref in self.refs:
            if ref.startswith("refs/remotes/"):
                found.setdefault(ref.split("/", 3)[-1], []).append(ref)
        return found

    def _base(self, task: Task, branch: str, found: str | None) -> tuple[str, str]:
        """The base's name and the commit to start at. `found` is the tip of a branch that exists."""
        if task.fork_of:
            source = self.agents[task.fork_of]
            if found:
                raise PawError(f"the branch '{branch}' exists already; fork to a new name")
            return source.base, self.git.tip(source.branch) or source.start
        if task.base:
            name = task.base.removeprefix("refs/heads/")
            if not (commit := self.refs.get(f"refs/heads/{name}") or self.git.commit_of(name)):
                raise PawError(f"the base '{task.base}' is not a branch or commit of this repository")
            if name == "HEAD":
                return self.head[0], found or commit
            named = name in self.branches or f"refs/remotes/{name}" in self.refs
            return name if named else commit, found or commit
        if not found:
            return self.head
        remembered = bases(self.project).get(branch)
        return remembered.name if remembered and remembered.name in self.branches else self.trunk, found

    def _id(self, branch: str) -> str:
        name = agent_id(branch)
        if branch in self.staffed:
            raise PawError(f"'{branch}' already has an agent; give each branch one")
        if name in self.agents and self.session.broker:
            raise PawError(
                f"the branches '{self.agents[name].branch}' and '{branch}' would share the agent id "
                f"'{name}', and with it an inbox; rename one"
            )
        return naming.unused(name, self.agents)

    def _place(self, branch: str) -> tuple[Path, bool]:
        """The worktree's path, and whether it is there already."""
        paths = naming.worktree_paths(self.project, branch)
        for tree in self.worktrees:
            if tree.branch == branch and (tree.path.exists() or tree.locked):
                if tree.path in paths:
                    return tree.path, True
                raise PawError(
                    f"'{branch}' is checked out in {tree.path}; switch that to another branch, or choose a new name"
                )
        path = Path(naming.unused(str(paths[0]), self.paths))
        if os.path.lexists(path) and (path.is_symlink() or not path.is_dir() or any(path.iterdir())):
            raise PawError(f"{path} is in the way of the worktree for '{branch}'; move it, or choose a new name")
        return path, False


def _with_dependencies(project: Project, entries: list[tuple[Agent, Task]]) -> list[Agent]:
    """The new agents, each with the ids of those that it must wait for."""
    everyone = [*project.agents.all(), *(agent for agent, _ in entries)]
    known = {name: agent for agent in everyone for name in (agent.spec_id, agent.name, agent.id, agent.branch)}
    agents = []
    for agent, task in entries:
        if unknown := [name for name in task.after if name not in known]:
            raise PawError(f"'{agent.branch}' waits for '{unknown[0]}', which is not an agent of this session")
        agents.append(agent._replace(after=[known[name].id for name in task.after if not known[name].work.landed]))
    try:
        graphlib.TopologicalSorter({agent.id: agent.after for agent in agents}).prepare()
    except graphlib.CycleError as cycle:
        raise PawError(f"these agents would wait for each other: {' -> '.join(cycle.args[1])}") from cycle
    return agents
