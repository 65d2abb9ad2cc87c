"""Removing agents and purging sessions: stop them, checkpoint them (`leaving`), and take them away (`taking_away`)."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from paw.agent import helper_files
from paw.branches import stranded
from paw.errors import PawError
from paw.link import calls, snapshots
from paw.link.calls import Remote
from paw.panes import live, roster
from paw.progress import Progress, quietly
from paw.session import leaving, machine, stopping, taking_away
from paw.session.removed import Report, raise_failures
from paw.state import groups, trust
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import gate_runs
from paw.system.text import listed
from paw.worktree import gate_place, worktrees
from paw.worktree.setup import Provisioner

GATE_WAIT_SECONDS = 6 * 3600


def remove(
    project: Project, agents: Sequence[Agent], force: bool, keep_worktree: bool = False, progress: Progress = quietly
) -> Report:
    """Remove these agents, unless they are starred. Without `force`, uncommitted work refuses it."""
    trust.settings(project, "worktree")
    with project.lock():
        return _remove(project, agents, progress, force, keep_worktree)


def _remove(
    project: Project,
    agents: Sequence[Agent],
    progress: Progress,
    force: bool,
    keep_worktree: bool = False,
    with_branches: bool = False,
) -> Report:
    """Stop, save and take away these agents. The caller holds the session lock."""
    machine.require_ours(project)
    starred, going = _split_starred(project, agents)
    staying = leaving.reasons_to_stay(project, going, keep_worktree)
    leaving.check(project, going, staying, force)
    stopping.end_agents(project, live.look(project), going)
    leaving.save(project, going, "remove", staying, with_branches)
    report = taking_away.finish(project, progress)
    if project.session:
        roster.tidy(project, live.look(project).session_id)
    raise_failures(report)
    warnings = [*report.warnings, *_left_waiting(project, going), *_left_stranded(project, going)]
    return report._replace(starred=starred, warnings=warnings)


def remove_rivals(project: Project, picked: Agent, progress: Progress = quietly) -> Report:
    """Record the choice of an attempt, and remove its rivals with their branches. A repeat finishes the job."""
    trust.settings(project, "worktree")
    with project.lock():
        picked = project.fresh(picked)
        groups.pick(project, picked)
        rivals = [agent for agent in project.agents.all() if agent.is_rival_of(picked)]
        return _remove(project, rivals, progress, force=True, with_branches=True)


def evacuate(project: Project, host: str, progress: Progress = quietly) -> Report:
    """Remove all of a host's agents. If it does not answer, keep what the hub last saw of them, and give them up."""
    with project.lock():
        agents = [agent for agent in project.agents.all() if agent.host == host]
        for agent in agents:
            project.agents.update(agent.id, starred=False)
        try:
            Remote(project, host).run(snapshots.request, agents)
        except PawError:
            return _abandon(project, agents, progress)
        return _remove(project, agents, progress, force=True)


def _abandon(project: Project, agents: Sequence[Agent], progress: Progress) -> Report:
    """Remove remote agents without their host. Should it come back, it is told to remove them too."""
    leaving.save(project, agents, "remove", staying={})
    for agent in agents:
        leaving.table(project).update(agent.id, abandoned=True)
    return taking_away.finish(project, progress)


def roll_back_for_hub(project: Project, agents: list[Agent]) -> None:
    """On a host: take out agents whose launch has failed, or seemed to because the link was lost."""
    with project.lock():
        present = [agent for agent in project.agents.all() if agent.uid in {one.uid for one in agents}]
        launched = [agent for agent in present if agent.launch.id or agent.launch.prompted]
        if launched:  # they may have worked since
            _remove(project, launched, quietly, force=True)
        unlaunched = [agent for agent in present if agent not in launched]
        if unlaunched:
            roll_back(project, unlaunched)
    taking_away.close_if_empty(project)


def remove_strays(project: Project, uids: list[str]) -> None:
    """On a host: remove, with a checkpoint, agents that the hub has given up while it could not reach them."""
    strays = [agent for agent in project.agents.all() if agent.uid in uids]
    if strays:
        remove(project, strays, force=True)
    taking_away.close_if_empty(project)


def purge(project: Project, progress: Progress = quietly) -> Report:
    """Remove every agent that is not starred, and with none left, the session."""
    trust.settings(project, "worktree")
    with _after_landings(project, progress), project.lock():
        if not project.session:
            return Report([])
        machine.require_ours(project)
        starred, going = _split_starred(project, project.agents.all())
        staying = leaving.reasons_to_stay(project, going)
        leaving.check(project, going, staying, force=True)
        if starred:
            stopping.end_agents(project, live.look(project), going)
        else:
            stopping.end_session(project, live.look(project))
        progress("Saving each agent's work…")
        leaving.save(project, going, "purge", staying)
        report = taking_away.finish(project, progress)
        raise_failures(report)
        if starred:
            roster.tidy(project, live.look(project).session_id)
        elif project.session:
            report = report._replace(warnings=[*report.warnings, *taking_away.close_session(project)])
        return report._replace(starred=starred)


def roll_back(project: Project, agents: Sequence[Agent]) -> None:
    """Take out agents that can have no work, since this very command made them or nothing of them is left.

    The caller holds the session lock.
    """
    local = [agent for agent in agents if not agent.host or agent.phase == "queued"]
    stopping.end_agents(project, live.look(project), local)
    remote = itertools.chain(*calls.on_each_host(project, agents, _roll_back_on))
    for agent in [*local, *remote]:
        if agent.created_worktree and worktrees.is_marked(project, agent.worktree):
            Provisioner(project).dismantle(agent.worktree, agent.id, agent.slot)
            worktrees.discard(project, agent.worktree)
        elif worktrees.admin_folder(project, agent.worktree):
            helper_files.strip(project, agent.worktree)
        if agent.created_branch and worktrees.is_untouched_branch(project, project.fresh(agent)):
            project.git.run("branch", "-D", "--", agent.branch)
        taking_away.drop(project, agent)
    worktrees.empty_trash(project)
    if not project.agents.all() and not live.look(project).parts:
        taking_away.close_session(project)


def _roll_back_on(host: Remote, agents: list[Agent]) -> list[Agent]:
    """Return the agents that their host no longer has. If it cannot say, they may be running, and so they stay."""
    try:
        host.run(roll_back_for_hub, agents)
    except PawError:
        return []
    return agents


def _split_starred(project: Project, agents: Sequence[Agent]) -> tuple[list[Agent], list[Agent]]:
    """Read the agents again, and return the starred ones and the others. Another command may have removed some."""
    starred = []
    others = []
    for agent in agents:
        current = project.agents.get(agent.id)
        if not current or current.uid != agent.uid:
            continue
        if current.starred:
            starred.append(current)
        else:
            others.append(current)
    return starred, others


def _left_waiting(project: Project, gone: Sequence[Agent]) -> list[str]:
    """Warn of each agent that was to start after one that has gone."""
    ids = {word for agent in gone for word in agent.awaited_as}
    for agent in project.agents.all():
        ids -= agent.awaited_as
    warnings = []
    for agent in project.agents.all():
        awaited = [name for name in agent.after if name in ids]
        if awaited:
            remedy = f"`git paw restart {agent.argument}` starts it now"
            warnings.append(f"{agent.branch} still waits for {listed(awaited)}; {remedy}")
    return warnings


def _left_stranded(project: Project, gone: Sequence[Agent]) -> list[str]:
    """Warn of each agent that is built on one that has gone without landing."""
    branches = {agent.branch for agent in gone}
    warnings = []
    for agent in project.agents.all():
        trouble = stranded.trouble(project, agent) if agent.base in branches else None
        if trouble:
            warnings.append(f"{agent.branch} cannot land: {trouble}")
    return warnings


@contextmanager
def _after_landings(project: Project, progress: Progress) -> Iterator[None]:
    """Wait for a landing or a gate run that is under way, and keep the next from starting."""
    with ExitStack() as held:
        want = held.enter_context(gate_runs.claiming(project))
        want([])  # testing ahead ends at once
        for name in ("land", "ahead", *map(gate_place.lock_of, gate_place.NAMES)):
            holder = project.holder(name)
            if holder and name != "ahead":
                progress(f"Waiting for process {holder}, which is verifying or landing…")
            held.enter_context(project.lock(name, GATE_WAIT_SECONDS))
        yield
