"""The one launcher. `converge` makes true what has been recorded of some agents; after a crash, its next call
finishes the job."""

import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal, NamedTuple

from paw.agent import briefing, broker_address, gh_wrapper, helper_files, stash
from paw.ai_clis import registry
from paw.delivery import services
from paw.errors import PawError
from paw.link import calls
from paw.link.calls import Remote
from paw.panes import keys, layout, live, roster, windows
from paw.panes.live import Presence
from paw.progress import Progress, quietly
from paw.session import command, machine, preflight, prepare, queue, reboots
from paw.session.handed_out import Holder
from paw.state.model import MAX_AGENTS, Agent, Task
from paw.state.project import Project
from paw.system import files
from paw.system.run import in_parallel, own_command, parallel_map
from paw.system.text import counted
from paw.worktree import redirect_agent, worktrees
from paw.worktree.registrar import Registrar
from paw.worktree.setup import Provisioner

_Step = Callable[[Agent, Task], None]


class Outcome(NamedTuple):
    action: Literal["started", "added", "attached", "resumed", "recovered"]
    agents: list[Agent]  # those that were launched or queued
    unapplied: Sequence[Task] = ()  # asked of a session that existed already
    warnings: Sequence[str] = ()
    skipped: Sequence[tuple[Task, Holder]] = ()  # handed out before


def release(project: Project, progress: Progress = quietly) -> Outcome | None:
    """Launch the queued agents whose turn has come."""
    if not any(agent.phase == "queued" and not agent.after for agent in project.agents.all()):
        return None
    with project.lock():
        here = live.look(project)
        due = queue.due(here)
        if not due:
            return None
        preflight.check_machine(project)
        local = [agent for agent in due if not agent.host]
        without_place = local[_make_room(project, here, len(local)) :]
        due = [agent for agent in due if agent not in without_place]
        if not due:
            return None
        return converge(project, due, progress)


def converge(
    project: Project, agents: Sequence[Agent], progress: Progress, new: Sequence[Agent] = (), atomic: bool = False
) -> Outcome:
    """Give each of these agents a worktree and a freshly launched CLI. The caller holds the session lock.

    Of those that fail, the `new` are taken out again; the others keep their work and their task, for another try.
    """
    run = _converge(project, agents, progress, new, atomic)
    if run.failures:
        lines = [f"{failure.branch}: {failure.cause}" for failure in run.failures.values() if failure.cause]
        if not atomic and len(run.failures) < len(agents):
            lines.append("The other agents are running.")
        raise PawError("\n".join(lines))
    launched = [project.fresh(agent) for agent in agents]
    return Outcome("added", launched, warnings=list(dict.fromkeys(run.provisioner.notes)))


class _OnHost(NamedTuple):
    failures: Mapping[str, str]  # by agent id
    notes: Sequence[str]


def converge_for_hub(project: Project, sent: Any) -> _OnHost:
    """On a host: take on the agents of the hub's `Orders`, and launch them. Taking one out again is up to the hub."""
    from paw.link import wire
    from paw.session import host_setup, orders

    given = wire.decode(orders.Orders, sent)
    host_setup.apply(project, given.setup)
    preflight.check_machine(project)
    orders.make_way(project, given)
    with project.lock():
        agents = orders.admit(project, given)
        here = live.look(project)
        _make_room(project, here, sum(agent.id not in here.parts for agent in agents))
        run = _converge(project, agents, quietly, (), atomic=False)
    return _OnHost({agent_id: failure.cause for agent_id, failure in run.failures.items()}, run.provisioner.notes)


def _converge(
    project: Project, agents: Sequence[Agent], progress: Progress, new: Sequence[Agent], atomic: bool
) -> "_Run":
    for name in {agent.cli for agent in agents if not agent.host}:
        registry.require(project.config, name)
    here = _activate_session(project, progress)
    run = _Run(project, here, progress)
    run.launch(agents, atomic)
    if run.failures:
        run.take_back(new, atomic)

    if project.session:
        services.ensure(project, here, run.opener)
        run.opener.let_go()
        size = None if here.home else layout.terminal_size()
        roster.tidy(project, run.opener.session_id, size)
        if run.opener.session_id:
            run.provisioner.notes += keys.bind(project, run.opener.tmux, run.opener.session_id)
    return run


def _make_room(project: Project, here: Presence, wanted: int) -> int:
    """Close the panes of agents at rest until so many new ones fit. Return how many do."""
    free = MAX_AGENTS - sum(bool(view.pane) for view in here.views)
    if free >= wanted:
        return wanted
    closable = queue.at_rest(project, here)[: wanted - free]
    for view in closable:
        project.agents.update(view.agent.id, phase="stopped")
        project.agents.update_launch(view.agent.id, id=None)
        services.close(here, view.agent.id)
    return max(free + len(closable), 0)


def _activate_session(project: Project, progress: Progress) -> Presence:
    """Record that the session runs on this machine, and return what is running."""
    here = live.look(project)
    if not here.home:
        machine.require_ours(project)
    machine.claim(project)
    for agent in reboots.record(project, here):
        progress(f"{agent.label} was cut off in the middle of a turn; `git paw continue` sets it going again.")
    if here.home and here.session.status != "stopped":
        return here
    project.update_session(status="active")
    return here._replace(session=project.require_session())


class _Failure(NamedTuple):
    branch: str
    cause: str = ""  # empty if it was not tried, because of another's failure


class _Run:
    """One call of `converge`: each agent starts as soon as its own worktree is ready."""

    def __init__(self, project: Project, here: Presence, progress: Progress) -> None:
        self.opener = windows.Opener(project, here)
        self.provisioner = Provisioner(project)
        self.failures: dict[str, _Failure] = {}  # by agent id
        self._project = project
        self._here = here
        self._session = here.session
        self._progress = progress

    def launch(self, agents: Sequence[Agent], atomic: bool) -> None:
        """Launch the agents, noting each failure. With `atomic`, none starts until every worktree is ready."""
        local = [agent for agent in agents if not agent.host]
        try:
            self._set_up_session()
            self._end_earlier_launches(local)
            self._create_branches(agents)
        except (PawError, OSError) as error:
            if not agents:
                raise
            self.failures = {agent.id: _Failure(agent.branch) for agent in agents}
            self.failures[agents[0].id] = _Failure(agents[0].branch, str(error))
            return

        jobs: list[Callable[[], object]] = [partial(self._launch_each, local, atomic), partial(self._look_ahead, local)]
        remote = [self._project.fresh(agent) for agent in agents if agent.host]
        if remote:
            jobs.append(partial(calls.on_each_host, self._project, remote, self._launch_on))
        in_parallel(jobs)

    def _launch_on(self, host: Remote, agents: list[Agent]) -> None:
        """Have a host launch its share."""
        from paw.checkpoints import of_hosts
        from paw.session import orders

        project = self._project
        try:
            given = orders.of(project, host.host, agents)
            outcome = host._replace(commits=given.commits).run(converge_for_hub, given)
        except (PawError, OSError) as error:
            outcome = _OnHost({agent.id: str(error) for agent in agents}, [])
        else:
            causes = {agent_id: cause and f"on {host.host}: {cause}" for agent_id, cause in outcome.failures.items()}
            outcome = outcome._replace(failures=causes)
        self.provisioner.notes += [f"on {host.host}: {note}" for note in outcome.notes]
        for agent in agents:
            if agent.phase != "creating":
                self.provisioner.notes += of_hosts.advice(project, agent)
            if agent.id in outcome.failures:
                self.failures[agent.id] = _Failure(agent.branch, outcome.failures[agent.id])
            else:
                command.release_environment(project, agent)
                self._progress(f"  {agent.branch}: {agent.cli} in {project.fresh(agent).place}")

    def _look_ahead(self, agents: Sequence[Agent]) -> None:
        """Use the wait for the first checkout to find what every launch needs. A launch reports any failure."""
        if not agents:
            return
        with suppress(PawError, OSError):
            self.provisioner.look_ahead()
            redirect_agent.look_ahead(self._project, agents[0])

    def _launch_each(self, agents: Sequence[Agent], atomic: bool) -> None:
        if not atomic:
            self._for_each(agents, self._prepare_worktree, self._open_pane)
            return
        self._for_each(agents, self._prepare_worktree)
        if not self.failures:
            self._for_each(agents, self._open_pane)

    def take_back(self, new: Sequence[Agent], atomic: bool) -> None:
        """Record the failures, and take out those of the `new` agents that are not to stay."""
        from paw.session import removal

        for agent_id, failure in self.failures.items():
            self._project.agents.update_launch(agent_id, failure=failure.cause or "the launch was cut short")
        something_runs = bool(self.opener.session_id) or any(agent.host for agent in new)
        if something_runs and not atomic:
            new = [agent for agent in new if agent.id in self.failures]
        removal.roll_back(self._project, new)

    def _set_up_session(self) -> None:
        """Write what all agents share: the ignore rules, the broker's address and the scripts."""
        project = self._project
        helper_files.hide(project)
        session = services.announce(project, self._here)
        self._session = session
        if session.broker and not broker_address.is_loopback(session.bind):
            self.provisioner.notes.append(f"the broker listens on {session.bind}, without encryption")
        if session.mode == "supervisor":
            from paw.agent import orchestrator

            self.provisioner.notes += orchestrator.export(project)

        scripts = project.folder / "scripts"
        for name in ("hook.sh", "_paw_common.sh"):
            files.write(scripts / name, helper_files.helper(name), 0o755)
        files.write(scripts / "git-paw", f'#!/bin/sh\nexec {shlex.join(own_command())} "$@"\n', 0o755)
        stash.install(project)
        gh_wrapper.install(project)

    def _end_earlier_launches(self, agents: Sequence[Agent]) -> None:
        """End what is left of earlier launches, without letting the tmux session go with its last pane."""
        here = self._here
        launched = [agent for agent in agents if agent.launch.id or agent.id in here.parts]
        if not launched:
            return
        from paw.delivery import spool

        panes = [here.parts[agent.id] for agent in launched if agent.id in here.parts]
        launches = [agent.launch.id for agent in launched if agent.launch.id]
        if here.home and len(panes) == len(here.parts):
            self.opener.hold_open()
        windows.close(here.tmux, panes, launches)
        for agent in launched:
            spool.absorb_hooks(self._project, agent)

    def _create_branches(self, agents: Sequence[Agent]) -> None:
        """Make the branches of the agents that have no worktree yet."""
        unmade = []
        for agent in agents:
            if agent.phase == "queued":
                self._leave_queue(agent)
            current = self._project.fresh(agent)
            if current.phase == "creating":
                unmade.append(current)
        if unmade:
            self._progress(f"Checking out {counted(len(unmade), 'worktree')}…")
        made = worktrees.create_branches(self._project, unmade)
        self.provisioner.registrar = Registrar(self._project, made)

    def _leave_queue(self, agent: Agent) -> None:
        """Record that a queued agent is being made. A new branch starts from its origin as that stands now."""
        project = self._project
        is_new = agent.created_branch and not project.git.tip(agent.branch)
        start = agent.start
        if is_new:
            start = self._follow_origin(agent) or start
        project.agents.update(agent.id, phase="creating", after=[], start=start, created_branch=is_new)
        project.agents.update_work(agent.id, began_at=time.time())

    def _follow_origin(self, agent: Agent) -> str | None:
        """Return the present tip of what a new branch is made from: a fork's source, its upstream, or its base."""
        project = self._project
        task = project.tasks.get(agent.id)
        if task and task.fork_of:
            from paw.session import forks

            return forks.follow_source(project, agent, task.fork_of)
        return project.git.commit_of(agent.upstream or project.base_ref(agent))

    def _for_each(self, agents: Sequence[Agent], *steps: _Step) -> None:
        """Take the agents through these steps, side by side."""
        parallel_map(lambda agent: self._attempt(agent, steps), agents)

    def _attempt(self, agent: Agent, steps: Sequence[_Step]) -> None:
        try:
            for step in steps:
                task = self._project.tasks.get(agent.id) or Task(agent.branch)
                step(self._project.fresh(agent), task)
        except (PawError, OSError) as error:
            self.failures[agent.id] = _Failure(agent.branch, str(error))

    def _prepare_worktree(self, agent: Agent, task: Task) -> None:
        prepare.worktree_for(self._project, agent, task, self.provisioner, self._progress)

    def _open_pane(self, agent: Agent, task: Task) -> None:
        """Give the worktree its helpers and briefing, and start the CLI."""
        project = self._project
        session = self._session
        helper_files.equip(project, agent.worktree, agent.id)
        if services.wanted(session):
            broker_address.write_config(project, session, agent.id, agent.secret)
        self.provisioner.notes += briefing.write_sidecar(project, session, agent, task)
        self.opener.open(command.prepare(project, session, agent, task, self.provisioner.hooks))
        self._progress(f"  {agent.branch}: {agent.cli} in {agent.path}")
