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
    """A scenario's are named SCENARIO/NAME, and are disabled while it is not running."""
    found = list(project.config.trigger)
    for part in records.parts(project).all():
        for table in part.triggers:
            trigger = shape.build(Trigger, table, f"the scenario {part.name}")
            name, enabled = f"{part.name}/{trigger.name}", trigger.enabled and part.phase == "running"
            found.append(trigger._replace(name=name, enabled=enabled))
    return found


def find(project: Project, name: str) -> Trigger:
    if name not in (known := {trigger.name: trigger for trigger in every(project)}):
        hint = f"the triggers are: {', '.join(known)}" if known else "the config has no [[trigger]]"
        raise PawError(f"no trigger '{name}'; {hint}")
    return known[name]


def folder(project: Project, repo: str | None) -> Path:
    return (project.root / os.path.expanduser(repo or ".")).resolve()


def belongs(project: Project, trigger: Trigger) -> bool:
    """Every broker reads the global config, so only the one of the repository that a trigger names fires it."""
    repo = trigger.watch.repo if trigger.watch else trigger.action.repo
    return folder(project, repo).is_relative_to(project.root)


def watched(project: Project, trigger: Trigger) -> list[Agent]:
    """Never an agent that a trigger started, or one edit could set off a chain of them."""
    if not trigger.watch:
        return []
    agents = project.agents.all()
    if role := trigger.watch.role:
        scenario = trigger.name.rpartition("/")[0]
        parts = [part for part in records.parts(project).all() if scenario in ("", part.name)]
        team = [pair for part in parts for pair in records.team(project, part)]
        agents = list(
            {agent.id: agent for member, agent in team if agent and member.role.casefold() == role.casefold()}.values()
        )
    started = {agent.id for agent, _ in spawned.living(project)}
    return [agent for agent in agents if agent.phase == "ready" and agent.id not in started]
