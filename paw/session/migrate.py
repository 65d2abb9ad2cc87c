"""Hands an agent's conversation to another CLI, in the same worktree.

What the agent was is recorded along with the change, and kept until the new CLI is seen to run. So
whoever finds that record, after a crash too, can finish the job or put the old CLI back.
"""

import os
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from paw.agent import conversation
from paw.agent.helper_files import SIDECAR
from paw.ai_clis import registry, resuming
from paw.ai_clis.transcripts import history, readers
from paw.delivery import spool
from paw.errors import PawError
from paw.mail import deliveries
from paw.panes import live, windows
from paw.progress import Progress, quietly
from paw.session import launch, machine, plan, stopping
from paw.state import tables
from paw.state.database import Table
from paw.state.model import Agent, Task
from paw.state.project import Project
from paw.status import overview, tokens
from paw.system import checkouts
from paw.system.text import one_line

START_SECONDS = 15  # a CLI that runs this long has started, whatever its screen shows
_PROMPT = (
    "You are taking over this work from {source}. Read all of {file}, which records the conversation so far; "
    f"{SIDECAR} has the assignment. The worktree is as it was left. Carry on with whatever is unfinished, "
    "and do not repeat what is done."
)


class _Replaced(NamedTuple):
    """The fields of an agent that a migration replaces."""

    cli: str
    model: str | None
    conversation: str | None = None
    turns: int = 0
    prompted: bool = False
    headless: bool = False


class Before(NamedTuple):
    agent: Mapping[str, Any]
    task: Mapping[str, Any]
    running: bool
    uid: str  # tells this agent from a later one with its id


def pending(project: Project) -> Table[Before]:
    return project.table(tables.MIGRATIONS, Before)


def migrate(project: Project, agent: Agent, cli: str, model: str | None, progress: Progress = quietly) -> Agent:
    """Raises, with the agent as it was, if the new CLI does not start."""
    plan.check_machine(project)
    registry.require(project.config, cli).check_model(model)
    with project.lock():
        machine.require_ours(project)
        recover(project, progress)
        spool.absorb_hooks(project, project.fresh(agent))
        agent = project.fresh(agent)
        if agent.cli == cli:
            raise PawError(f"{agent.label} already runs {cli}; name another CLI")
        agent, prompt = _write_history(project, agent)
        _switch(project, agent, cli, model, prompt)
        try:
            launch.converge(project, [project.fresh(agent)], progress)
            failure = _failure(project, agent.id)
        except (PawError, OSError) as error:
            failure = str(error)
        except KeyboardInterrupt:
            _restore(project, agent.id, progress)
            raise
        if failure:
            _restore(project, agent.id, progress)
            raise PawError(
                f"{cli} did not start ({failure}); {agent.label} is back on {agent.cli}, in its conversation"
            )
        pending(project).delete(agent.id)
        return project.fresh(agent)


def recover(project: Project, progress: Progress = quietly) -> None:
    """Settle the migrations that a crash cut short. The caller holds the session lock."""
    for agent_id, before in pending(project).items().items():
        agent = project.agents.get(agent_id)
        untried = agent and agent.uid == before.uid and agent.phase != "removing" and not agent.activity.turns
        if untried and _failure(project, agent_id):
            progress(f"Taking back the interrupted migration of {agent_id}…")
            _restore(project, agent_id, progress)
        pending(project).delete(agent_id)


def _write_history(project: Project, agent: Agent) -> tuple[Agent, str]:
    """Returns the agent, with its conversation known, and the prompt that points the new CLI to that."""
    profile, env = registry.profile(project.config, agent.cli), agent.environment
    if not (reader := readers.of(profile)):
        raise PawError(f"git-paw cannot read {agent.cli}'s conversations, so there is nothing to hand over")
    if agent.phase not in ("ready", "stopped") or not (agent.worktree / ".git").exists():
        raise PawError(f"{agent.label} has no worktree; `git paw restart {agent.argument}` gives it one")
    if not (saved := resuming.resumable(agent, profile, env)):
        raise PawError(f"{agent.label} has no conversation yet, so there is nothing to hand over")
    name = f".git-paw/messages/history-{os.urandom(4).hex()}.md"
    text = history.render(reader.transcripts.turns(saved, env), profile.display_name)
    checkouts.write(agent.worktree, name, text, 0o600)
    noted = conversation.note(project, agent, saved)
    return noted or agent, _PROMPT.format(source=profile.display_name, file=name)


def _switch(project: Project, agent: Agent, cli: str, model: str | None, prompt: str) -> None:
    """Record an agent of the new CLI that is owed its first prompt."""
    task, here = project.tasks.get(agent.id) or Task(agent.branch), live.look(project)
    if task.fork_of:
        tokens.before_removal(project, project.agents.get(task.fork_of) or agent)
    if agent.launch.id and not here.of(agent).pane:  # the launcher finds an old launch by its pane
        windows.close(here.tmux, [], [agent.launch.id])
    unsent = (item.text for item in deliveries.waiting(project, agent.id) if item.tag == "follow-up")
    launched = agent.launch
    old = _Replaced(
        agent.cli, agent.model, launched.conversation, agent.activity.turns, launched.prompted, agent.headless
    )
    before = Before(old._asdict(), task._asdict(), here.of(agent).running, agent.uid)
    new = {"cli": cli, "model": model, "headless": False}
    with project.db.transaction():
        pending(project).put(agent.id, before)
        _become(project, agent.id, _Replaced(cli, model))
        project.tasks.update(
            agent.id,
            **new,
            prompt=prompt,
            spec_text=task.spec_text or task.prompt,
            follow_up=next(unsent, ""),
            fork_of=None,
        )


def _become(project: Project, agent_id: str, fields: _Replaced) -> None:
    project.agents.update(agent_id, cli=fields.cli, model=fields.model, headless=fields.headless)
    # With no launch, what the other CLI's hooks still report is not taken for this one's.
    project.agents.update_launch(agent_id, id=None, at=0.0, conversation=fields.conversation, prompted=fields.prompted)
    project.agents.update_activity(agent_id, turns=fields.turns, hooked=False)


def _failure(project: Project, agent_id: str) -> str | None:
    """Wait until the new CLI shows what it is doing. Returns the reason if it ends first, or never ran."""
    deadline = time.monotonic() + START_SECONDS
    with project.db.listen() as bell:
        while True:
            here = overview.current(project)
            view = next(view for view in here.views if view.agent.id == agent_id)
            if not view.pane or view.pane.launch != view.agent.launch.id:
                return "its pane is gone"
            if not view.running:
                screen = here.tmux.run("capture-pane", "-p", "-J", "-t", view.pane.id).out
                said = one_line(screen.partition("[git-paw] The CLI exited")[0].strip()[-300:], 300)
                return f"exit status {view.pane.exit}{f': {said}' if said else ''}"
            if view.agent.activity.state != "starting" or time.monotonic() > deadline:
                return None
            bell.wait(0.2)


def _restore(project: Project, agent_id: str, progress: Progress) -> None:
    if not (before := pending(project).get(agent_id)):
        return
    (project.agent_folder(agent_id) / conversation.FIRST_SCRIPT).unlink(missing_ok=True)
    with project.db.transaction():
        deliveries.withdraw(project, agent_id, conversation.FIRST)
        _become(project, agent_id, _Replaced(**before.agent))
        project.tasks.put(agent_id, Task(**before.task))
        pending(project).delete(agent_id)
    agent = project.agent(agent_id)
    if before.running and agent.phase == "ready" and project.require_session().status != "stopped":
        launch.converge(project, [agent], progress)
    else:
        stopping.end_agents(project, live.look(project), [agent])
