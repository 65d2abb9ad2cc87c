"""The one launcher. `converge` makes true what has been recorded of some agents; after a crash, its next call
finishes the job."""

import shlex
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

from paw.agent import briefing, broker_address, helper_files, stash
from paw.ai_clis import registry
from paw.delivery import services, spool
from paw.errors import PawError
from paw.panes import layout, live, roster, windows
from paw.panes.live import Presence
from paw.progress import Progress, quietly
from paw.session import command, machine, plan, prepare, queue, reboots
from paw.state.model import MAX_AGENTS, Agent, Task
from paw.state.project import Project
from paw.system import files
from paw.system.run import in_parallel, own_command
from paw.system.text import counted
from paw.worktree import worktrees
from paw.worktree.setup import Provisioner


class Outcome(NamedTuple):
    action: Literal["started", "added", "attached", "resumed", "recovered"]
    agents: list[Agent]  # those that were launched or queued
    unapplied: Sequence[Task] = ()  # asked of a session that existed already
    warnings: Sequence[str] = ()


def release(project: Project, progress: Progress = quietly) -> Outcome | None:
    """Launch the queued agents whose turn has come."""
    if not any(agent.phase == "queued" and not agent.after for agent in project.agents.all()):
        return None
    with project.lock():
        here = live.look(project)
        if not (due := queue.due(here)):
            return None
        plan.check_machine(project)
        crowd = sum(bool(view.pane) for view in here.views) + len(due) - MAX_AGENTS
        if crowd > 0:
            closable = queue.at_rest(project, here)[:crowd]
            for view in closable:
                project.agents.update(view.agent.id, phase="stopped")
                project.agents.update_launch(view.agent.id, id=None)
                services.close(here, view.agent.id)
            due = due[: max(len(due) - crowd + len(closable), 0)]
        return converge(project, due, progress) if due else None


def converge(
    project: Project, agents: Sequence[Agent], progress: Progress, new: Sequence[Agent] = (), atomic: bool = False
) -> Outcome:
    """Give each of these agents a worktree and a freshly launched CLI. The caller holds the session lock.

    Of those that fail, the `new` are taken out again; the others keep their work and their task, for another try.
    """
    for name in {agent.cli for agent in agents}:
        registry.require(project.config, name)
    here = live.look(project)
    if not here.home:
        machine.require_ours(project)
    machine.claim(project)
    for agent in reboots.record(project, here):
        progress(f"{agent.label} was cut off in the middle of a turn; `git paw continue` sets it going again.")
    if here.session.status == "stopped" or not here.home:
        project.update_session(status="active")
        here = here._replace(session=project.require_session())
    run = _Run(project, here, progress)
    run.launch(agents, atomic)
    if run.failures:
        from paw.session import removal

        for agent_id, failure in run.failures.items():
            project.agents.update_launch(agent_id, failure=failure.partition(": ")[2] or "the launch was cut short")
        nothing_runs = not run.opener.session_id
        removal.roll_back(project, [agent for agent in new if atomic or nothing_runs or agent.id in run.failures])
    if project.session:
        services.ensure(project, here, run.opener)
        run.opener.let_go()
        roster.tidy(project, run.opener.session_id, layout.terminal_size() if not here.home else None)
    if run.failures:
        others = "" if atomic or len(run.failures) == len(agents) else "\nThe other agents are running."
        raise PawError("\n".join(filter(None, run.failures.values())) + others)
    launched = [found for agent in agents if (found := project.agents.get(agent.id))]
    return Outcome("added", launched, warnings=list(dict.fromkeys(run.provisioner.notes)))


class _Run:
    """One call of `converge`: each agent starts as soon as its own worktree is ready."""

    def __init__(self, project: Project, here: Presence, progress: Progress) -> None:
        self.project, self.here, self.progress = project, here, progress
        self.session, self.opener = here.session, windows.Opener(project, here)
        self.provisioner = Provisioner(project)
        self.failures: dict[str, str] = {}

    def launch(self, agents: Sequence[Agent], atomic: bool) -> None:
        try:
            self._set_up(agents)
        except (PawError, OSError) as error:
            if not agents:
                raise
            self.failures = {agent.id: "" for agent in agents} | {agents[0].id: f"{agents[0].branch}: {error}"}
            return
        stages = [[self._furnish], [self._open]] if atomic else [[self._furnish, self._open]]
        for steps in stages:
            if not self.failures:
                in_parallel([partial(self._attempt, agent, steps) for agent in agents])

    def _set_up(self, agents: Sequence[Agent]) -> None:
        project = self.project
        helper_files.hide(project)
        self.session = services.announce(project, self.here)
        if self.session.broker and not broker_address.is_loopback(self.session.bind):
            self.provisioner.notes.append(f"the broker listens on {self.session.bind}, without encryption")
        if self.session.mode == "supervisor":
            from paw.agent import orchestrator

            self.provisioner.notes += orchestrator.export(project)
        for name in ("hook.sh", "_paw_common.sh"):
            files.write(project.folder / "scripts" / name, helper_files.helper(name), 0o755)
        files.write(project.folder / "scripts/git-paw", f'#!/bin/sh\nexec {shlex.join(own_command())} "$@"\n', 0o755)
        stash.install(project)
        if stale := [agent for agent in agents if agent.launch.id or agent.id in self.here.parts]:
            self._clear(stale)
        for agent in agents:
            if agent.phase == "queued":  # it starts from its base as that stands now
                ours = agent.created_branch and not project.git.tip(agent.branch)
                start = project.git.commit_of(project.base_ref(agent)) if ours else agent.start
                project.agents.update(
                    agent.id, phase="creating", after=[], start=start or agent.start, created_branch=ours
                )
        unmade = [found for agent in agents if (found := project.fresh(agent)).phase == "creating"]
        if unmade:
            self.progress(f"Checking out {counted(len(unmade), 'worktree')}…")
        worktrees.create_branches(project, unmade)

    def _clear(self, agents: Sequence[Agent]) -> None:
        """End what is left of earlier launches, without letting the tmux session go with its last pane."""
        old = [pane for agent in agents if (pane := self.here.parts.get(agent.id))]
        if self.here.home and len(old) == len(self.here.parts):
            self.opener.hold_open()
        windows.close(self.here.tmux, old, [agent.launch.id for agent in agents if agent.launch.id])
        for agent in agents:
            spool.absorb_hooks(self.project, agent)

    def _attempt(self, agent: Agent, steps: Sequence[Callable[[Agent, Task], None]]) -> None:
        try:
            for step in steps:
                step(self.project.fresh(agent), self.project.tasks.get(agent.id) or Task(agent.branch))
        except (PawError, OSError) as error:
            self.failures[agent.id] = f"{agent.branch}: {error}"

    def _furnish(self, agent: Agent, task: Task) -> None:
        prepare.worktree_for(self.project, agent, task, self.provisioner, self.progress)

    def _open(self, agent: Agent, task: Task) -> None:
        project, session = self.project, self.session
        helper_files.equip(project, agent.worktree, agent.id)
        if services.wanted(session):
            broker_address.advertise(project, session, agent.id)
        self.provisioner.notes += briefing.write_sidecar(project, session, agent, task)
        self.opener.open(command.prepare(project, session, agent, task))
        self.progress(f"  {agent.branch}: {agent.cli} in {agent.path}")
