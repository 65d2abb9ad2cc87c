"""The triggers of a repository: those of its config, and those of its running scenarios."""

import os
from pathlib import Path

from paw.automation.scenarios import records
from paw.automation.triggers import spawned
from paw.config import shape
from paw.config.automation import Trigger
from paw.errors import PawError
from paw.state.model import Agent
from paw.state.project import Project


def every(project: Project) -> list[Trigger]:
    """List the triggers. A scenario's are named SCENARIO/NAME, and are disabled while it is not running."""
    found = list(project.config.trigger)
    for part in records.parts(project).all():
        for table in part.triggers:
            trigger = shape.build(Trigger, table, f"the scenario {part.name}")
            enabled = trigger.enabled and part.phase == "running"
            found.append(trigger._replace(name=f"{part.name}/{trigger.name}", enabled=enabled))
    return found


def scenario_of(trigger: Trigger) -> str:
    """Return the name of the scenario that a trigger comes from, or "" for one of the config."""
    return trigger.name.rpartition("/")[0]


def find(project: Project, name: str) -> Trigger:
    known = {trigger.name: trigger for trigger in every(project)}
    if name not in known:
        hint = f"the triggers are: {', '.join(known)}" if known else "the config has no [[trigger]]"
        raise PawError(f"no trigger '{name}'; {hint}")
    return known[name]


def folder(project: Project, repo: str | None) -> Path:
    return (project.root / os.path.expanduser(repo or ".")).resolve()


def belongs(project: Project, trigger: Trigger) -> bool:
    """Say whether this repository's broker fires the trigger. Every broker reads those of the global config."""
    repo = trigger.watch.repo if trigger.watch else trigger.action.repo
    return folder(project, repo).is_relative_to(project.root)


def watched(project: Project, trigger: Trigger) -> list[Agent]:
    """List the agents whose files a trigger watches.

    Those that triggers started are left out, or one edit could set off a chain of them.
    """
    if not trigger.watch:
        return []
    if trigger.watch.role:
        agents = _with_role(project, scenario_of(trigger), trigger.watch.role)
    else:
        agents = project.agents.all()
    started = {agent.id for agent, _ in spawned.living(project)}
    return [agent for agent in agents if agent.phase == "ready" and agent.id not in started]


def _with_role(project: Project, scenario: str, role: str) -> list[Agent]:
    """List the members with this role in one scenario, or in all of them if none is named."""
    agents = {}
    for part in records.parts(project).all():
        if scenario and part.name != scenario:
            continue
        for member, agent in records.team(project, part):
            if agent and member.role.casefold() == role.casefold():
                agents[agent.id] = agent
    return list(agents.values())
