"""Resolves what `--after` names into the agents and groups for which each new agent waits."""

import graphlib
from collections.abc import Sequence

from paw.errors import PawError
from paw.session import queue
from paw.state import groups, names
from paw.state.model import Agent, Task
from paw.state.project import Project


def resolved(project: Project, entries: list[tuple[Agent, Task]]) -> list[Agent]:
    """Return the new agents, each with the ids of the agents and the names of the groups that it must wait for."""
    everyone = project.agents.all() + [agent for agent, _ in entries]
    by_spec = {agent.spec_id: agent for agent in everyone}
    present_groups = {agent.group for agent in everyone}
    landed_groups = {agent.group for agent in everyone if agent.work.landed or groups.has_lost(project, agent)}
    landed_groups -= {task.group for agent, task in entries if agent.created_branch}  # a name may be used anew
    agents = []
    for agent, task in entries:
        after = []
        for name in task.after:
            awaited = names.find(everyone, name)
            if not awaited and name in by_spec:
                awaited = by_spec[name]
                name = awaited.group or name
            if name in present_groups:
                if name not in landed_groups:
                    after.append(name)
                    continue
                winners = [one for one in everyone if one.group == name and one.work.landed]
                after += queue.carriers(project, winners, agent)
                continue
            if not awaited:
                raise PawError(f"'{agent.branch}' waits for '{name}', which is not an agent of this session")
            if groups.has_lost(project, awaited):
                winner = groups.chosen(project, awaited.group)
                raise PawError(f"'{agent.branch}' would wait for ever: {awaited.branch} has lost to {winner}")
            if awaited.work.landed:
                after += queue.carriers(project, [awaited], agent)
            else:
                after.append(awaited.id)
        agents.append(agent._replace(after=after))
    _refuse_cycles(agents)
    return agents


def wait_again(project: Project, taken_back: Sequence[Agent]) -> None:
    """Have the queued agents wait once more for those whose landing has been taken back."""
    for waiter in project.agents.all():
        task = project.tasks.get(waiter.id)
        if waiter.phase != "queued" or not task:
            continue
        after = list(waiter.after)
        for agent in taken_back:
            if agent.group in task.after or agent.spec_id in task.after:
                after.append(agent.group or agent.id)
            elif any(names.find([agent], name) for name in task.after):
                after.append(agent.id)
        project.agents.update(waiter.id, after=list(dict.fromkeys(after)))


def _refuse_cycles(agents: Sequence[Agent]) -> None:
    waits = {agent.id: list(agent.after) for agent in agents}
    for agent in agents:
        if agent.group:
            waits.setdefault(agent.group, []).append(agent.id)
    try:
        graphlib.TopologicalSorter(waits).prepare()
    except graphlib.CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise PawError(f"these agents would wait for each other: {cycle}") from error
