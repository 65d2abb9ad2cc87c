"""The agents that triggers start, and stopping or removing them once their work is over."""

import logging
import time
from typing import NamedTuple

from paw.automation import notices
from paw.config.automation import Trigger, seconds
from paw.errors import PawError
from paw.session import halt, launch, naming, plan, presence
from paw.state.database import Table
from paw.state.model import Agent, Task
from paw.state.project import Project

CLEANUP_IDLE = "1m"
LOOK_SECONDS = 30


class Spawn(NamedTuple):
    uid: str  # its agent's
    trigger: str
    watched: str  # the id of the agent whose changes it answers
    cleanup: str  # always, on_success or nothing
    idle_seconds: float | None


def living(project: Project) -> list[tuple[Agent, Spawn]]:
    found = ((project.agents.get(agent_id), spawn) for agent_id, spawn in _table(project).items().items())
    return [(agent, spawn) for agent, spawn in found if agent and agent.uid == spawn.uid]


def start(project: Project, home: Project, trigger: Trigger, prompt: str, watched: Agent | None) -> str:
    """Start an agent in `home`, or with `ensure` hand the prompt to the one started before. Says which."""
    action, source = trigger.action, f"{project.key}/{watched.id}" if watched else ""
    for agent, spawn in living(home) if action.ensure else []:
        if (spawn.trigger, spawn.watched) == (trigger.name, source):
            notices.post(home, f"trigger:{trigger.name}", agent.id, prompt)
            notices.rouse(home, [agent.id], resume=True)
            return f"told {agent.branch}"
    cleanup = "always" if action.auto_cleanup is True else action.auto_cleanup or ""
    idle = action.idle_timeout or (CLEANUP_IDLE if cleanup == "always" else None)
    base = watched.branch if watched and home is project else None
    with home.lock("spawn"):
        stem = f"trigger/{trigger.name.replace('/', '-')[:100]}-{time.strftime('%Y%m%d-%H%M%S')}"
        taken = [ref.removeprefix("refs/heads/") for ref in home.git.refs("refs/heads/trigger")]
        task = Task(naming.unused(stem, taken), action.agent, prompt, base, action.model)
        launch.add(home, [task], plan.Options(atomic=True))
        agent = home.agent(task.branch)
        _table(home).put(agent.id, Spawn(agent.uid, trigger.name, source, cleanup, seconds(idle) if idle else None))
    return f"started {agent.branch}"


def tend(project: Project, now: float) -> float | None:
    """Returns the seconds until it should be called again, if nothing changes before."""
    alive = living(project)
    for agent_id in _table(project).items().keys() - {agent.id for agent, _ in alive}:
        if not project.agents.get(agent_id):
            _table(project).delete(agent_id)
    tended = [
        (agent, spawn) for agent, spawn in alive if agent.phase == "ready" and (spawn.cleanup or spawn.idle_seconds)
    ]
    if not tended:
        return None
    if project.holder():  # waiting for it would hold up the schedules
        return 1
    here, pause = presence.look(project), float(LOOK_SECONDS)
    for agent, spawn in tended:
        view = here.of(agent)
        left = agent.activity_at + spawn.idle_seconds - now if spawn.idle_seconds and view.state == "idle" else None
        timed_out = left is not None and left <= 0
        pause = min(pause, left) if left and left > 0 else pause
        succeeded = view.state == "exited" and bool(view.pane and view.pane.exit == "0")
        try:
            if (spawn.cleanup and succeeded) or (spawn.cleanup == "always" and (timed_out or view.state == "exited")):
                _remove(project, agent)
            elif timed_out:
                halt.stop_agents(project, [agent])
        except PawError as error:
            logging.warning("%s was not cleaned up: %s", agent.branch, error)
            _table(project).update(agent.id, cleanup="", idle_seconds=None)
    return pause


def _remove(project: Project, agent: Agent) -> None:
    from paw.session import teardown

    if teardown.remove(project, [agent], force=True).starred:
        raise PawError("it is starred")


def _table(project: Project) -> Table[Spawn]:
    return project.table("triggers.spawned", Spawn)
