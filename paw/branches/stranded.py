"""Remembers the branch of an agent that was removed from under a stack before it had landed.

Nothing will carry that branch on, so work that landed on it would get no further.
"""

import shlex
from typing import NamedTuple

from paw.branches import history, merged, proposals
from paw.branches.remotes import Branches
from paw.state import groups, tables
from paw.state.database import Table
from paw.state.model import Agent
from paw.state.project import Project


class LeftBranch(NamedTuple):
    trunk: str  # where its stack was to end up


class WayOut(NamedTuple):
    """A side of the trunk that holds all that an agent has of a left branch, and so can be its base."""

    side: str
    head: str
    commit: str  # of the left branch, up to which it holds that


def table(project: Project) -> Table[LeftBranch]:
    """Return the records, by branch. One counts only while no agent has that branch."""
    return project.table(tables.LEFT_BRANCHES, LeftBranch)


def leave_stack(project: Project, lower: Agent) -> None:
    """Pass its base on to those that are built on an agent which is being removed, or note that they are stranded."""
    if not lower.work.landed and groups.attempts(project, lower.group):
        return  # it has lost to these, and what serves it is meant to get no further
    everyone = project.agents.all()
    if merged.Judge(project).is_merged(lower):
        for agent in everyone:
            if agent.base == lower.branch:
                change_base(project, agent, lower.base, project.base_ref(lower))
    else:
        table(project).put(lower.branch, LeftBranch(history.trunk(lower, everyone)))


def change_base(project: Project, agent: Agent, base: str, head: str) -> None:
    """Give an agent a new base, which stands at `head` and holds all that the agent has of its present one."""
    history.remember_dropped(project, agent, head)
    with project.db.transaction():
        proposal = proposals.table(project).get(agent.id)
        if proposal and proposal.base == agent.base:
            proposals.table(project).update(agent.id, outdated=True)
        project.agents.update(agent.id, base=base)


def agents(project: Project) -> list[tuple[Agent, LeftBranch]]:
    """List the agents whose base is a left branch."""
    records = table(project).items()
    if not records:
        return []
    everyone = project.agents.all()
    branches = {agent.branch for agent in everyone}
    return [(agent, records[agent.base]) for agent in everyone if agent.base in records.keys() - branches]


def way_out(project: Project, agent: Agent, left: LeftBranch) -> WayOut | None:
    branches = Branches(project)
    tip = branches.tip(agent.base) or branches.tip(f"origin/{agent.base}") or agent.start
    shared = project.git.ask("merge-base", tip, f"refs/heads/{agent.branch}") or tip
    for commit in dict.fromkeys([tip, shared]):
        for side in branches.both_sides(left.trunk):
            head = branches.tip(side)
            if head and merged.merged(project, commit, head):
                return WayOut(side, head, commit)
    return None


def trouble(project: Project, agent: Agent) -> str | None:
    """Say why the agent's work would get no further than a left branch, and what can be done."""
    for lowest, left in agents(project):
        stack = [agent, *history.stack_below(agent, project.agents.all())]
        if stack[-1].id == lowest.id and not way_out(project, lowest, left):
            return (
                f"it builds on {lowest.base}, which was removed before it landed; "
                f"`git paw undo {shlex.quote(lowest.base)}` brings that back, and "
                f"`git paw land {agent.argument} --into {shlex.quote(left.trunk)}` lands the work of both"
            )
    return None
