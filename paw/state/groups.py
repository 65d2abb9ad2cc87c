"""Groups of rival attempts at one task, and which attempt of each is the one to land.

Whatever lands, pushes or removes work asks here, so all of them agree on the choice.
"""

from collections.abc import Sequence
from typing import NamedTuple

from paw.errors import PawError
from paw.state import names, tables
from paw.state.database import Table
from paw.state.model import Agent, agent_id
from paw.state.project import Project


class Group(NamedTuple):
    branches: Sequence[str] = ()  # of every attempt that it has had, so that one which is brought back rejoins it
    picked: str | None = None  # a branch
    landed: bool = False  # the picked attempt has, so the choice is final


def table(project: Project) -> Table[Group]:
    """Return the groups by their names."""
    return project.table(tables.GROUPS, Group)


def record(project: Project, name: str | None) -> Group:
    return table(project).get(name or "") or Group()


def attempts(project: Project, name: str | None) -> list[Agent]:
    """List the agents of a group, oldest first."""
    if name is None:
        return []
    return [agent for agent in project.agents.all() if agent.group == name and agent.phase != "removing"]


def require(project: Project, name: str | None) -> str:
    """Return the group that has this name, or an attempt of this name. With None, there must be only one group."""
    agents = project.agents.all()
    known = list(dict.fromkeys(agent.group for agent in agents if agent.group))
    if not known:
        raise PawError("this session has no rival attempts; start some with `git paw add BRANCH --attempts 3`")
    if name is None and len(known) > 1:
        raise PawError(f"name one of the groups: {', '.join(known)}")
    if name is None:
        return known[0]
    if name in known:
        return name
    agent = names.find(agents, name)
    if agent and agent.group:
        return agent.group
    raise PawError(f"no group of attempts '{name}'; the groups are: {', '.join(known)}")


def chosen(project: Project, name: str | None) -> str | None:
    """Return the branch of the attempt that is to land: the picked one, or else the only one left."""
    group = record(project, name)
    present = [agent.branch for agent in attempts(project, name)]
    if group.landed or group.picked in present:
        return group.picked
    if len(present) == 1:
        return present[0]
    return None


def is_unpicked(project: Project, agent: Agent) -> bool:
    """Say whether this is an attempt that may not land, since no choice has been made or another was chosen."""
    return agent.group is not None and chosen(project, agent.group) != agent.branch


def rival_is_chosen(project: Project, agent: Agent) -> bool:
    """Say whether another attempt of this agent's group is the one to land."""
    return agent.group is not None and chosen(project, agent.group) not in (None, agent.branch)


def has_lost(project: Project, agent: Agent) -> bool:
    """Say whether a rival of this agent has landed."""
    if agent.group is None:
        return False
    group = record(project, agent.group)
    return group.landed and group.picked != agent.branch


def chosen_over(project: Project, branch: str) -> str | None:
    """Return the attempt that was chosen in place of the one on this branch, which may have been removed since."""
    for name, group in table(project).items().items():
        if branch in group.branches:
            winner = chosen(project, name)
            return None if winner == branch else winner
    return None


def wait_in_vain(project: Project, waiter: Agent) -> str | None:
    """Say which attempt a queued agent waits for although a rival of that has landed, and what can be done."""
    if not waiter.after:
        return None
    for group in table(project).all():
        for branch in group.branches:
            if group.landed and branch != group.picked and agent_id(branch) in waiter.after:
                remedy = f"`git paw restart {waiter.argument}` starts it now"
                return f"waits for {branch}, which has lost to {group.picked}; {remedy}"
    return None


def rival_ids(project: Project, member: str) -> frozenset[str]:
    """Return the ids of a member's rivals, with those that have been removed."""
    agent = project.agents.get(member)
    if not agent or agent.group is None:
        return frozenset()
    ids = {agent_id(branch) for branch in record(project, agent.group).branches}
    for other in project.agents.all():
        if other.is_rival_of(agent):
            ids.add(other.id)
        else:
            ids.discard(other.id)
    return frozenset(ids)


def enrol(project: Project, agent: Agent) -> None:
    """Note a new agent in its group, before it is stored. It leaves any group that had a branch of that name."""
    for name, group in table(project).items().items():
        if name != agent.group and agent.branch in group.branches:
            table(project).update(name, branches=[branch for branch in group.branches if branch != agent.branch])
    if agent.group is None:
        return
    group = record(project, agent.group)
    if agent.created_branch and not attempts(project, agent.group):  # the name is being used anew
        group = Group()
    branches = list(dict.fromkeys([*group.branches, agent.branch]))
    table(project).put(agent.group, group._replace(branches=branches))


def pick(project: Project, agent: Agent) -> None:
    """Record the choice of this attempt, unless a rival has landed."""
    with project.db.transaction():
        if agent.group and not has_lost(project, agent):
            table(project).put(agent.group, record(project, agent.group)._replace(picked=agent.branch))


def mark_landed(project: Project, agent: Agent) -> None:
    """Make this attempt its group's final choice, unless a rival has landed before it."""
    if agent.group is None or has_lost(project, agent):
        return
    # One that finished with no commit has left no landing to take back, so the choice stays open.
    is_empty = agent.created_branch and project.git.tip(agent.branch) == agent.start
    group = record(project, agent.group)
    table(project).put(agent.group, group._replace(picked=agent.branch, landed=not is_empty))


def reopen(project: Project, branches: Sequence[str]) -> None:
    """Allow another choice in the groups of these branches, whose landing has been taken back."""
    for name, group in table(project).items().items():
        if group.picked in branches:
            table(project).update(name, landed=False)
