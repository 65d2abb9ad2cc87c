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
from paw.session import command, launch, machine, preflight, stopping
from paw.state import tables
from paw.state.database import Table
from paw.state.model import Agent, Task
from paw.state.project import Project
from paw.status import overview, tokens
from paw.system import checkouts
from paw.system.text import one_line
from paw.system.tmux import Pane, Tmux

START_SECONDS = 15  # a CLI that runs this long has started, whatever its screen shows
_MAX_QUOTED = 300  # characters, of what a CLI that failed has printed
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
    """Return the table of the migrations that are not settled, by agent id."""
    return project.table(tables.MIGRATIONS, Before)


def migrate(project: Project, agent: Agent, cli: str, model: str | None, progress: Progress = quietly) -> Agent:
    """Move the agent to another CLI. Raise, with the agent as it was, if that does not start."""
    preflight.check_machine(project)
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
        is_same_agent = agent and agent.uid == before.uid and agent.phase != "removing"
        has_worked = agent and agent.activity.turns
        if is_same_agent and not has_worked and _failure(project, agent_id):
            progress(f"Taking back the interrupted migration of {agent_id}…")
            _restore(project, agent_id, progress)
        pending(project).delete(agent_id)


def _write_history(project: Project, agent: Agent) -> tuple[Agent, str]:
    """Write the conversation to a file. Return the agent, with that conversation noted, and the new CLI's prompt."""
    profile = registry.profile(project.config, agent.cli)
    env = agent.environment
    reader = readers.of(profile)
    if not reader:
        raise PawError(f"git-paw cannot read {agent.cli}'s conversations, so there is nothing to hand over")
    if agent.phase not in ("ready", "stopped") or not (agent.worktree / ".git").exists():
        raise PawError(f"{agent.label} has no worktree; `git paw restart {agent.argument}` gives it one")
    saved = resuming.resumable(agent, profile, env)
    if not saved:
        raise PawError(f"{agent.label} has no conversation yet, so there is nothing to hand over")
    name = f".git-paw/messages/history-{os.urandom(4).hex()}.md"
    text = history.render(reader.transcripts.turns(saved, env), profile.display_name)
    checkouts.write(agent.worktree, name, text, 0o600)
    noted = conversation.note(project, agent, saved)
    return noted or agent, _PROMPT.format(source=profile.display_name, file=name)


def _switch(project: Project, agent: Agent, cli: str, model: str | None, prompt: str) -> None:
    """Record an agent of the new CLI that is owed its first prompt."""
    task = project.tasks.get(agent.id) or Task(agent.branch)
    here = live.look(project)
    view = here.of(agent)
    if task.fork_of:
        tokens.before_removal(project, project.agents.get(task.fork_of) or agent)
    if agent.launch.id and not view.pane:  # the launcher finds an old launch by its pane
        windows.close(here.tmux, [], [agent.launch.id])

    old = _Replaced(
        cli=agent.cli,
        model=agent.model,
        conversation=agent.launch.conversation,
        turns=agent.activity.turns,
        prompted=agent.launch.prompted,
        headless=agent.headless,
    )
    before = Before(old._asdict(), task._asdict(), view.running, agent.uid)
    with project.db.transaction():
        pending(project).put(agent.id, before)
        _become(project, agent.id, _Replaced(cli, model))
        project.tasks.update(
            agent.id,
            cli=cli,
            model=model,
            headless=False,
            prompt=prompt,
            spec_text=task.spec_text or task.prompt,
            follow_up=_unsent_follow_up(project, agent),
            fork_of=None,
        )


def _unsent_follow_up(project: Project, agent: Agent) -> str:
    for delivery in deliveries.waiting(project, agent.id):
        if delivery.tag == "follow-up":
            return delivery.text
    return ""


def _become(project: Project, agent_id: str, fields: _Replaced) -> None:
    """Give the agent these fields."""
    project.agents.update(agent_id, cli=fields.cli, model=fields.model, headless=fields.headless)
    # With no launch, what the other CLI's hooks still report is not taken for this one's.
    project.agents.update_launch(agent_id, id=None, at=0.0, conversation=fields.conversation, prompted=fields.prompted)
    project.agents.update_activity(agent_id, turns=fields.turns, hooked=False)


def _failure(project: Project, agent_id: str) -> str | None:
    """Wait until the new CLI shows what it is doing. Return the reason if it ends first, or never ran."""
    deadline = time.monotonic() + START_SECONDS
    with project.db.listen() as bell:
        while True:
            here = overview.current(project)
            view = next(view for view in here.views if view.agent.id == agent_id)
            if not view.pane or view.pane.launch != view.agent.launch.id:
                return "its pane is gone"
            if not view.running:
                return _last_words(here.tmux, view.pane)
            if view.agent.activity.state != "starting" or time.monotonic() > deadline:
                return None
            bell.wait(0.2)


def _last_words(tmux: Tmux, pane: Pane) -> str:
    """Say how a CLI ended, with the last that it printed."""
    screen = tmux.run("capture-pane", "-p", "-J", "-t", pane.id).out
    output = screen.partition(command.EXIT_NOTICE)[0].strip()
    said = one_line(output[-_MAX_QUOTED:], _MAX_QUOTED)
    if said:
        return f"exit status {pane.exit}: {said}"
    return f"exit status {pane.exit}"


def _restore(project: Project, agent_id: str, progress: Progress) -> None:
    """Put the old CLI back, and launch it if it was running."""
    before = pending(project).get(agent_id)
    if not before:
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
