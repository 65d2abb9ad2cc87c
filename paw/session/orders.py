"""How the hub has a host take on agents: what it sends, and how the host records them for its own launcher."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from paw.link import shared, wire
from paw.session import command, host_keeping, host_setup, plan, removal
from paw.session.host_setup import Setup
from paw.state.model import Activity, Agent, Launch, Task
from paw.state.project import Project
from paw.system.git import NO_HOOKS
from paw.worktree import naming, worktrees


class Order(NamedTuple):
    agent: dict[str, Any]  # whole, since the host may not have it yet
    task: Task
    tip: str  # of its branch on the hub
    env: Mapping[str, str]


class Orders(NamedTuple):
    setup: Setup
    options: plan.Options
    checkout: str  # the commit for the clone's main checkout
    orders: Sequence[Order]

    @property
    def commits(self) -> list[str]:
        """List what the host must have first."""
        starts = [order.agent["start"] for order in self.orders]
        return [self.checkout, *starts, *(order.tip for order in self.orders)]


def of(project: Project, host: str, agents: Sequence[Agent]) -> Orders:
    """On the hub: describe these agents for their host, once they have their specs."""
    _bind_specs(project, agents)
    setup = host_setup.of(project, host)
    session = project.require_session()
    refs = shared.branches(project, agents)
    orders = []
    for agent in agents:
        task = project.tasks.get(agent.id) or Task(agent.branch)
        tip = refs.get(f"refs/heads/{agent.branch}", agent.start)
        env = host_setup.variables(project.config.hosts[host], command.callers_environment(project, agent))
        orders.append(Order(wire.encode(agent), task, tip, env))
    checkout = shared.checkout(project, host, [order.tip for order in orders])
    return Orders(setup, plan.Options(session.mode, session.unattended), checkout, orders)


def _bind_specs(project: Project, agents: Sequence[Agent]) -> None:
    """Claim each agent's CAWS spec on the hub, which judges its work and hands the specs out."""
    for agent in agents:
        task = project.tasks.get(agent.id)
        if task and task.spec_format == "caws":
            from paw.caws import binding

            binding.bind(project, agent)


def admit(project: Project, given: Orders) -> list[Agent]:
    """On a host: record those of the agents that are new here, and return them all. The caller holds the lock."""
    host_setup.check_out(project, given.checkout, given.setup)
    if not project.session:
        project.open_session(plan.new_session(project, [], given.options))
    agents = []
    for order in given.orders:
        wanted = wire.decode(Agent, order.agent)
        agent = project.agents.get(wanted.id) or _record(project, wanted, order)
        if not agent.worktree.exists() and not project.git.tip(agent.branch):  # the hub has the branch that counts
            _make_branch(project, agent.branch, order.tip)
        command.hold_environment(project, agent, order.env)
        agents.append(agent)
    return agents


def make_way(project: Project, given: Orders) -> None:
    """On a host: remove, with a checkpoint, each agent whose id is wanted and that is half removed or given up."""
    uids = {order.agent["id"]: order.agent["uid"] for order in given.orders}
    namesakes = [agent for agent in project.agents.all() if agent.id in uids]
    former = [agent for agent in namesakes if agent.uid != uids[agent.id] or agent.phase == "removing"]
    if former:
        removal.remove(project, former, force=True)


def _make_branch(project: Project, branch: str, tip: str) -> None:
    project.git(*NO_HOOKS, "update-ref", "--create-reflog", "-m", worktrees.BRANCH_MADE, f"refs/heads/{branch}", tip)


def _record(project: Project, wanted: Agent, order: Order) -> Agent:
    trees = [tree for tree in project.git.worktrees() if tree.path.exists()]
    restored = [tree.path for tree in trees if tree.branch == wanted.branch]  # as `undo` leaves one
    if restored:
        path = str(restored[0])
    else:
        taken = {*(str(tree.path) for tree in trees), *(agent.path for agent in project.agents.all())}
        taken.update(str(folder) for folder in host_keeping.orphans(project))
        path = naming.unused(str(naming.worktree_paths(project, wanted.branch)[0]), taken)
        ref = f"refs/heads/{wanted.branch}"
        if project.git.tip(wanted.branch) not in (None, order.tip):
            host_keeping.before_moving(project, ref)
        _make_branch(project, wanted.branch, order.tip)
    agent = wanted._replace(
        host=None,
        path=path,
        phase="creating",
        created_branch=True,  # the hub has the branch that counts
        created_worktree=not restored,
        upstream=None,
        first_seq=0,
        secret=os.urandom(16).hex(),
        starred=False,
        launch=Launch(),
        activity=Activity(),
    )
    with project.db.transaction():
        project.agents.put(agent.id, agent)
        project.tasks.put(agent.id, order.task)
    return agent
