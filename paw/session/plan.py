"""Turns tasks into agents, checking all that can be checked before anything is created."""

import itertools
import os
import shlex
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from paw.agent import broker_address
from paw.ai_clis import registry
from paw.config.hosts import AUTO
from paw.errors import Forbidden, PawError
from paw.mail import deliveries, log
from paw.session import dependencies, queue
from paw.session.origins import Base, Origin, Origins
from paw.session.placement import Placer
from paw.state import groups, names
from paw.state.model import MAX_AGENTS, SUPERVISOR, Agent, Session, Task, agent_id, new_uid
from paw.state.project import Project
from paw.system.run import in_background
from paw.worktree import naming, worktrees

MAX_TASKS = 2000


class Options(NamedTuple):
    mode: Literal["bare", "supervisor"] = "bare"
    unattended: bool = False
    max_agents: int | None = None  # queue the tasks beyond this many
    rebase: bool = True
    atomic: bool = False  # if one worktree cannot be made, launch none
    adopt: bool = False  # where the person has a worktree for a branch, its agent works there


class Plan(NamedTuple):
    session: Session
    entries: list[tuple[Agent, Task]]
    warnings: Sequence[str] = ()


def make(project: Project, tasks: Sequence[Task], options: Options, preview: bool = False) -> Plan:
    """Plan how to add these tasks to the session, or to a new one. It changes nothing."""
    if len(tasks) > MAX_TASKS:
        raise PawError(f"{len(tasks)} tasks are more than the {MAX_TASKS} that one plan may hold")
    hosts = project.config.hosts
    most = MAX_AGENTS + sum(host.max_agents for host in hosts.values())
    if options.max_agents and options.max_agents > most:
        raise PawError(f"--max-agents may be {most} at most")

    session = project.session or new_session(project, tasks, options, preview)
    session = session._replace(host_limits={name: host.max_agents for name, host in hosts.items()})
    placer = Placer(project, session, project.agents.all(), preview)
    planner = _Planner(project, session, options, placer)
    existing = set(planner.branches)
    entries = []
    for task in tasks:
        entries += planner.entries(task)
    new_branches = [agent.branch for agent, _ in entries if agent.branch not in existing]
    naming.check_together(existing, new_branches)

    agents = dependencies.resolved(project, entries)
    agents = queue.scheduled(project, session, agents)
    planned_tasks = [task for _, task in entries]
    return Plan(session, list(zip(agents, planned_tasks, strict=True)), placer.warnings)


def default_cli(project: Project) -> str:
    """Return the CLI for a task that names none."""
    session = project.session
    if session and session.default_cli:
        return session.default_cli
    configured = project.config.default_cli or project.config.supervisor.cli
    if configured:
        return configured

    installed = [profile.name for profile in registry.available(project.config)]
    if not installed:
        raise PawError("no AI CLI was found on PATH; install one, or register yours with `git paw add-cli`")
    if len(installed) > 1:
        raise PawError(f"choose a CLI with --cli ({', '.join(installed)}), or set `default_cli` in the config")
    return installed[0]


def new_session(project: Project, tasks: Sequence[Task], options: Options, preview: bool = False) -> Session:
    """Describe a session for these tasks. Unless this is a preview, it gets a port."""
    named_clis = [task.cli for task in tasks if task.cli]
    session = Session(
        name=project.session_name,
        status="active",
        created_at=time.time(),
        secret=os.urandom(16).hex(),
        mode=options.mode,
        unattended=options.unattended,
        default_cli=named_clis[0] if named_clis else None,
        max_agents=options.max_agents,
        broker=project.config.broker.enabled,
        bind=project.config.broker.bind,
    )
    if preview:
        return session
    return session._replace(port=broker_address.choose_port(project, session))


class _Planner:
    """Plans one task after another. It asks git each thing once, however many tasks there are."""

    def __init__(self, project: Project, session: Session, options: Options, placer: Placer) -> None:
        self._placer = placer
        self._project = project
        self._git = project.git
        self._session = session
        self._options = options
        listed_worktrees = in_background(self._git.worktrees)
        self._refs = self._git.refs("refs/heads", "refs/remotes")
        self._worktrees = listed_worktrees()
        self._first_seq = log.head(project.db)

        # What is taken: by git, by the present agents, and then by each planned one.
        self.branches = {ref.removeprefix("refs/heads/") for ref in self._refs if ref.startswith("refs/heads/")}
        self._origins = Origins(project, self._refs, self.branches, self._worktrees)
        self._paths = {str(tree.path) for tree in self._worktrees if tree.path.exists()}
        self._agents: dict[str, Agent] = {}
        self._branches_with_agent: set[str] = set()
        self._groups: set[str] = set()
        for agent in project.agents.all():
            self._reserve(agent)
        slots = {agent.slot for agent in self._agents.values()}
        self._free_slots = (slot for slot in itertools.count() if slot not in slots)

    def entries(self, task: Task) -> list[tuple[Agent, Task]]:
        """Plan a task's one agent, or each of its rival attempts."""
        if not task.attempts:
            return [self._entry(task)]
        if task.spec_format == "caws":
            raise PawError(f"the CAWS spec {task.spec_id} is bound to one worktree; leave out --attempts")
        group = task.branch or self._new_branch(task)
        naming.check_branch(group)
        obstacle = self._obstacle_to_group(group, len(task.attempts))
        if obstacle:
            raise PawError(obstacle)
        entries = []
        for branch, cli in zip(_attempt_branches(group, len(task.attempts)), task.attempts, strict=True):
            entries.append(self._entry(task._replace(branch=branch, cli=cli or task.cli, group=group, attempts=())))
        return entries

    def _obstacle_to_group(self, group: str, count: int) -> str | None:
        """Say why a new group cannot have this name. Each attempt needs a new branch, since `pick` deletes those."""
        if group in self._groups:
            return f"'{group}' has attempts already; add one with `git paw fork`, or choose a new name"
        if group in self.branches or group in self._remote_branches:
            return f"the branch '{group}' exists; choose a new name, and start from it with --base {shlex.quote(group)}"
        agent = names.find(list(self._agents.values()), group)
        if agent or group == SUPERVISOR:
            return f"'{group}' already stands for {agent.branch if agent else 'you'}; choose a new name"
        for branch in _attempt_branches(group, count):
            if branch in self.branches or self._local_name(branch) != (branch, None):
                return f"an attempt would get the branch '{branch}', which exists; choose a new name"
        return None

    def _group_of(self, task: Task, branch: str, exists: bool) -> str | None:
        """Return the group of a new agent. A fork of an attempt is one more, and one that is brought back rejoins."""
        if task.group:
            return task.group
        if task.fork_of:
            group = self._agents[task.fork_of].group
            return None if groups.record(self._project, group).landed else group
        if not exists:
            return None
        for name, record in groups.table(self._project).items().items():
            if branch in record.branches:
                return name
        return None

    def _entry(self, task: Task) -> tuple[Agent, Task]:
        """Return the agent for a task, and the task with its CLI and local branch filled in."""
        cli = task.cli or default_cli(self._project)
        branch, upstream = self._local_name(task.branch or self._new_branch(task))
        naming.check_branch(branch)
        host = self._host(task, branch, cli, exists=branch in self.branches or bool(upstream))
        self._check_cli(cli, task)

        local_tip = self._refs.get(f"refs/heads/{branch}")
        tip = local_tip or self._refs.get(upstream or "")
        if host and task.parent and not task.fork_of:
            origin = self._origin_for_host(task, branch, host, self._agents[task.parent])
        else:
            origin = self._origins.of(task, branch, tip, self._agents[task.fork_of] if task.fork_of else None)
        new_id = self._new_id(branch)
        group = self._group_of(task, branch, exists=bool(local_tip))
        existing_worktree = self._existing_worktree(branch, adopt=self._options.adopt and not task.parent)
        if host and existing_worktree:
            raise PawError(f"'{branch}' has a worktree here, at {existing_worktree}; leave out --host, or remove that")
        agent = Agent(
            id=new_id,
            branch=branch,
            path="" if host else str(existing_worktree or self._new_path(branch)),
            host=host,
            cli=cli,
            base=origin.base,
            start=origin.start,
            phase="creating",
            created_branch=not local_tip,
            created_worktree=not existing_worktree,
            upstream=upstream,
            rebase=bool(local_tip) and self._options.rebase,
            uid=new_uid(),
            created_at=time.time(),
            first_seq=self._first_seq,
            slot=next(self._free_slots),
            secret=os.urandom(16).hex(),
            name=task.name,
            starred=task.starred,
            parent=task.parent,
            model=task.model,
            headless=task.headless,
            spec_id=task.spec_id,
            folder=task.folder,
            group=group,
        )
        self._reserve(agent)
        return agent, self._with_source_of_rivals(task._replace(cli=cli, branch=branch, group=group))

    def _origin_for_host(self, task: Task, branch: str, host: str, parent: Agent) -> Origin:
        """Start the child of a remote agent from what its host has already, or any branch could be sent there."""
        from paw.link import shared

        given = shared.given(self._project, host)
        if task.base == "HEAD":
            task = task._replace(base=parent.branch)
        if task.base and not shared.find(self._project, given, task.base):
            raise Forbidden(
                f"an agent on {host} may name as a base only what is there, such as {parent.branch} or {parent.base}"
            )
        origin = self._origins.of(task, branch, None, None)
        if shared.find(self._project, given, origin.base):
            return origin
        return self._origins.of(task._replace(base=parent.base), branch, None, None)

    def _with_source_of_rivals(self, task: Task) -> Task:
        """Give an attempt that joins a group the issue or list item that the group works on."""
        if not task.group or task.source:
            return task
        for rival in self._project.tasks.all():
            if rival.group == task.group and rival.source:
                return task._replace(source=rival.source, issue=rival.issue)
        return task

    def _host(self, task: Task, branch: str, cli: str, exists: bool) -> str | None:
        """Choose the machine of a task. A branch whose worktree `undo` has brought back on a host goes there."""
        restored_on = self._origins.remembered.get(branch, Base("")).host
        if exists and restored_on in self._project.config.hosts and task.host in (None, AUTO):
            task = task._replace(host=restored_on)
        host = self._placer.place(task, cli)
        if host and task.parent and exists:
            raise PawError(f"an agent on {host} may add agents only on new branches, and '{branch}' exists")
        return host

    def _reserve(self, agent: Agent) -> None:
        """Keep later tasks from getting this agent's id, branch or path."""
        self._agents[agent.id] = agent
        self.branches.add(agent.branch)
        self._branches_with_agent.add(agent.branch)
        self._paths.add(agent.path)
        if agent.group:
            self._groups.add(agent.group)

    def _check_cli(self, cli: str, task: Task) -> None:
        """Refuse a CLI that cannot do what the task asks."""
        profile = registry.profile(self._project.config, cli)
        profile.check_model(task.model)
        if task.headless and not (profile.headless_args or profile.acp_args):
            able = ", ".join(name for name, one in registry.built_in().items() if one.headless_args or one.acp_args)
            raise PawError(f"{cli} cannot run headless; use one of {able}, or leave out --headless")
        if task.headless and not task.prompt:
            raise PawError("a headless agent needs a prompt; give --prompt or --prompt-file")
        if "\0" in task.prompt or len(task.prompt) > deliveries.MAX_CHARACTERS:
            raise PawError(f"a prompt must be text of at most {deliveries.MAX_CHARACTERS:,} characters")

    def _new_branch(self, task: Task) -> str:
        """Name a branch after a task. It is never one that exists, here or on a remote, nor an agent's name."""
        text = task.title or task.prompt
        if not text.strip():
            raise PawError("name a branch, or give a task to name one after")
        taken = {SUPERVISOR, "head", *self._groups}
        for branch in (*self.branches, *self._remote_branches):
            taken.add(branch.partition("/")[0].lower())
        for agent in self._agents.values():
            taken.update((agent.id, agent.label))

        wanted = naming.branch_for(text)
        while True:
            name = naming.unused(wanted, taken)
            needed = [name, *_attempt_branches(name, len(task.attempts))]
            if all(one not in taken and self._has_room(one) for one in needed):
                return name
            taken.add(name)

    def _has_room(self, branch: str) -> bool:
        """Say whether the id and the folder that a new branch would get are free."""
        path = naming.worktree_paths(self._project, branch)[0]
        new_id = agent_id(branch)
        return new_id not in self._agents and new_id not in self._groups and not os.path.lexists(path)

    def _local_name(self, name: str) -> tuple[str, str | None]:
        """Return the local branch for a name, and the remote branch to make it from if it is only there."""
        if name in self.branches:
            return name, None
        if f"refs/remotes/{name}" in self._refs:  # as in origin/topic
            local = name.partition("/")[2]
            if local in self.branches:
                return local, None
            return local, f"refs/remotes/{name}"

        remotes = self._remote_branches.get(name)
        if not remotes:
            return name, None
        if len(remotes) == 1:
            return name, remotes[0]
        on_origin = f"refs/remotes/origin/{name}"
        if on_origin in remotes:
            return name, on_origin
        example = remotes[0].removeprefix("refs/remotes/")
        raise PawError(f"several remotes have '{name}'; name one, as in {example}")

    @cached_property
    def _remote_branches(self) -> dict[str, list[str]]:
        """List the remotes' refs by the name of their branch."""
        found: dict[str, list[str]] = {}
        for ref in self._refs:
            if ref.startswith("refs/remotes/"):
                branch = ref.split("/", 3)[-1]
                found.setdefault(branch, []).append(ref)
        return found

    def _new_id(self, branch: str) -> str:
        """Choose the id of the branch's agent."""
        if branch in self._branches_with_agent:
            raise PawError(f"'{branch}' already has an agent; give each branch one")
        wanted = agent_id(branch)
        for name in (branch, wanted):
            if name in self._groups:
                raise PawError(f"'{name}' stands for a group of attempts; choose a new name")
        other = self._agents.get(wanted)
        if other and self._session.broker:
            raise PawError(
                f"the branches '{other.branch}' and '{branch}' would share the agent id "
                f"'{wanted}', and with it an inbox; rename one"
            )
        return naming.unused(wanted, self._agents)

    def _existing_worktree(self, branch: str, adopt: bool) -> Path | None:
        """Return the branch's worktree if it is where git-paw would put it, or may be adopted. Refuse any other."""
        for tree in self._worktrees:
            if tree.branch != branch or not (tree.locked or tree.path.exists()):
                continue
            adoptable = tree.path != self._project.root and worktrees.checked_out(self._project, tree.path)
            if tree.path in naming.worktree_paths(self._project, branch) or (adopt and adoptable):
                return tree.path
            remedy = "switch that to another branch, or choose a new name"
            if adoptable:
                remedy += f". The person can put an agent there with `git paw add {shlex.quote(branch)}`"
            raise PawError(f"'{branch}' is checked out in {tree.path}; {remedy}")
        return None

    def _new_path(self, branch: str) -> Path:
        """Choose the place of a new worktree. Nothing but an empty folder may be there."""
        usual = naming.worktree_paths(self._project, branch)[0]
        path = Path(naming.unused(str(usual), self._paths))
        if os.path.lexists(path) and not _is_empty_folder(path):
            raise PawError(f"{path} is in the way of the worktree for '{branch}'; move it, or choose a new name")
        return path


def _attempt_branches(group: str, count: int) -> list[str]:
    return [f"{group}-{number}" for number in range(1, count + 1)]


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and not os.listdir(path)
