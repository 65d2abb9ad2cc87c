"""The agents that triggers start, and stopping or removing them once their work is over."""

import logging
import time
from typing import NamedTuple

from paw.automation import notices
from paw.config.automation import Action, Trigger, seconds
from paw.errors import PawError
from paw.hosts import host
from paw.hosts.observed import ObservedAgent
from paw.session import plan, starting, stopping
from paw.state import tables
from paw.state.database import Table
from paw.state.model import Agent, Task
from paw.state.project import Project
from paw.worktree import naming

CLEANUP_IDLE = "1m"
LOOK_SECONDS = 30


class Spawn(NamedTuple):
    uid: str  # its agent's
    trigger: str
    watched: str  # the id of the agent whose changes it answers
    cleanup: str  # always, on_success or nothing
    idle_seconds: float | None


def living(project: Project) -> list[tuple[Agent, Spawn]]:
    """List the agents that triggers started and that still exist."""
    found = []
    for agent_id, spawn in _table(project).items().items():
        agent = project.agents.get(agent_id)
        if agent and agent.uid == spawn.uid:
            found.append((agent, spawn))
    return found


def start(project: Project, home: Project, trigger: Trigger, prompt: str, watched: Agent | None) -> str:
    """Start an agent in `home`, or with `ensure` hand the prompt to the one started before. Says which."""
    action = trigger.action
    watched_key = f"{project.key}/{watched.id}" if watched else ""
    if action.ensure:
        for agent, spawn in living(home):
            if spawn.trigger == trigger.name and spawn.watched == watched_key:
                notices.post(home, f"trigger:{trigger.name}", agent.id, prompt)
                notices.deliver(home, [agent.id], resume=True)
                return f"told {agent.branch}"
    base = watched.branch if watched and home is project else None
    with home.lock("spawn"):
        task = Task(_new_branch(home, trigger), action.agent, prompt, base, action.model, host=action.host)
        starting.add(home, [task], plan.Options(atomic=True))
        agent = home.agent(task.branch)
        spawn = Spawn(agent.uid, trigger.name, watched_key, _cleanup(action), _idle_seconds(action))
        _table(home).put(agent.id, spawn)
    return f"started {agent.branch}"


def clean_up(project: Project, now: float) -> float | None:
    """Stop or remove the agents whose work is over. Returns the seconds until the next look, if one is needed."""
    for agent_id in _table(project).items():
        if not project.agents.get(agent_id):
            _table(project).delete(agent_id)
    temporary = []
    for agent, spawn in living(project):
        if agent.phase == "ready" and (spawn.cleanup or spawn.idle_seconds):
            temporary.append((agent, spawn))
    if not temporary:
        return None
    if project.holder():  # waiting for the lock would hold up the schedules
        return 1

    observed = host.observe(project)
    wait = float(LOOK_SECONDS)
    for agent, spawn in temporary:
        one = observed.get(agent.id)
        if not one:  # it has just been removed
            continue
        timed_out = False
        if spawn.idle_seconds and one.seen.state == "idle":
            seconds_left = agent.activity.since + spawn.idle_seconds - now
            timed_out = seconds_left <= 0
            if not timed_out:
                wait = min(wait, seconds_left)
        try:
            _end_if_over(project, one, spawn, timed_out)
        except PawError as error:
            logging.warning("%s was not cleaned up: %s", agent.branch, error)
            _table(project).update(agent.id, cleanup="", idle_seconds=None)
    return wait


def _new_branch(project: Project, trigger: Trigger) -> str:
    name = trigger.name.replace("/", "-")[:100]
    taken = [ref.removeprefix("refs/heads/") for ref in project.git.refs("refs/heads/trigger")]
    return naming.unused(f"trigger/{name}-{time.strftime('%Y%m%d-%H%M%S')}", taken)


def _cleanup(action: Action) -> str:
    if action.auto_cleanup is True:
        return "always"
    return action.auto_cleanup or ""


def _idle_seconds(action: Action) -> float | None:
    if action.idle_timeout:
        return seconds(action.idle_timeout)
    return seconds(CLEANUP_IDLE) if _cleanup(action) == "always" else None


def _end_if_over(project: Project, one: ObservedAgent, spawn: Spawn, timed_out: bool) -> None:
    exited = one.seen.state == "exited"
    succeeded = exited and one.seen.exit_code == 0
    should_remove = {"always": exited or timed_out, "on_success": succeeded}
    if should_remove.get(spawn.cleanup):
        _remove(project, one.agent)
    elif timed_out:
        stopping.stop_agents(project, [one.agent])


def _remove(project: Project, agent: Agent) -> None:
    from paw.session import removal

    if removal.remove(project, [agent], force=True).starred:
        raise PawError("it is starred")


def _table(project: Project) -> Table[Spawn]:
    return project.table(tables.TRIGGERS_SPAWNED, Spawn)
