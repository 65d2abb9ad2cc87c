"""Starting, adding, recovering and restarting. Each records what should be true, and has the launcher make it so."""

from collections.abc import Sequence
from typing import Literal

from paw.ai_clis import registry
from paw.branches import remotes
from paw.errors import PawError
from paw.link import calls, snapshots
from paw.link.calls import Remote
from paw.panes import live
from paw.panes.live import AgentView, Presence
from paw.progress import Progress, quietly
from paw.session import command, handed_out, machine, origins, plan, preflight
from paw.session.launch import Outcome, converge
from paw.session.plan import Options
from paw.state import groups, tables
from paw.state.model import Agent, Task
from paw.state.project import Project
from paw.worktree import worktrees


def start(project: Project, tasks: Sequence[Task], options: Options, progress: Progress = quietly) -> Outcome:
    """Launch the tasks as a new session; or, if there is one, bring that back and leave the tasks alone."""
    preflight.check_machine(project)
    with project.lock():
        _take_up(project, progress)
        _forget_vanished(project, progress)
        if not project.session and not tasks:
            raise PawError("no session to return to; name the branches, as in `git paw start --branches a,b`")
        if not project.session or (tasks and not project.agents.all()):
            return _extend(project, tasks, options, progress)

        out_of_reach = _reach_hosts(project)
        here = live.look(project)
        action = _way_back(here)
        unapplied = _not_yet_given(project, tasks)
        project.update_session(status="active", broker_stopped=False)
        outcome = converge(project, _to_revive(project, here), progress)
        return outcome._replace(action=action, unapplied=unapplied, warnings=[*out_of_reach, *outcome.warnings])


def add(project: Project, tasks: Sequence[Task], options: Options, progress: Progress = quietly) -> Outcome:
    """Add agents to the session, starting or recovering it if need be."""
    preflight.check_machine(project)
    with project.lock():
        _take_up(project, progress)
        new, skipped = handed_out.sift(project, tasks)
        if skipped and not new:
            return Outcome("added", [], skipped=skipped)
        return _extend(project, new, options, progress)._replace(skipped=skipped)


def restart(project: Project, agents: Sequence[Agent]) -> Outcome:
    """End these agents' CLIs if they run, and launch them again. A queued one stops waiting."""
    preflight.check_machine(project)
    with project.lock():
        _take_up(project, quietly)
        return converge(project, [project.fresh(agent) for agent in agents], quietly)


def _reach_hosts(project: Project) -> list[str]:
    """Find out how things stand on each host. Return a warning for each that does not answer."""

    def reach(host: Remote, agents: list[Agent]) -> str:
        try:
            host.run(snapshots.request, agents)
        except PawError as error:
            return f"{error}. Its agents are left as they are"
        return ""

    return [warning for warning in calls.on_each_host(project, project.agents.all(), reach) if warning]


def _way_back(here: Presence) -> Literal["attached", "resumed", "recovered"]:
    """Name what `start` does to a session in this state."""
    if here.status in ("stopped", "stale") or not any(view.running for view in here.views):
        return "recovered"
    if here.status == "paused":
        return "resumed"
    return "attached"


def _not_yet_given(project: Project, tasks: Sequence[Task]) -> list[Task]:
    """List the tasks that the session does not have. The same command, run again after a crash, asks nothing new."""
    given = project.tasks.all()
    prompts = {task.group: task.prompt for task in given if task.group}
    prompts |= {task.branch: task.prompt for task in given}
    new = []
    for task in tasks:
        if task.branch not in prompts or task.prompt not in ("", prompts[task.branch]):
            new.append(task)
    return new


def _extend(project: Project, tasks: Sequence[Task], options: Options, progress: Progress) -> Outcome:
    """Plan the tasks, record the plan, and launch the agents that need not wait."""
    unreachable = _fetch(project, tasks, progress) if project.config.fetch_on_create else []
    planned = plan.make(project, tasks, options)
    is_new_session = not project.session
    revived = []
    if not is_new_session:
        revived = _left_unlaunched(project, live.look(project))
    _record(project, planned)

    starting = []
    queued = []
    for agent, _ in planned.entries:
        if agent.phase == "queued":
            command.hold_environment(project, agent)
            queued.append(agent)
        else:
            starting.append(agent)
    outcome = converge(project, revived + starting, progress, new=starting + queued, atomic=options.atomic)
    return outcome._replace(
        action="started" if is_new_session else "added",
        agents=outcome.agents + queued,
        warnings=[*unreachable, *planned.warnings, *outcome.warnings],
    )


def _fetch(project: Project, tasks: Sequence[Task], progress: Progress) -> list[str]:
    """Fetch the remotes that have the tasks' bases, and origin. Return a warning for each that is out of reach."""
    branches = remotes.Branches(project)
    usual = project.config.base or project.git.current_branch() or "HEAD"
    bases = {task.base or usual for task in tasks}
    named = {base.partition("/")[0] for base in bases if "/" in base}  # a base may be new on its remote
    wanted = {"origin", *named, *remotes.of_bases(branches, bases)}
    names = [remote for remote in branches.remotes if remote in wanted]
    if names:
        progress("Fetching…")
    return [failure.text for failure in remotes.fetch(project, names)]


def _record(project: Project, planned: plan.Plan) -> None:
    """Store a plan's session, agents and tasks, all or none."""
    bases = project.table(tables.BASES, origins.Base)
    with project.db.transaction():
        project.open_session(planned.session)
        for agent, task in planned.entries:
            groups.enrol(project, agent)
            project.agents.put(agent.id, agent)
            project.tasks.put(agent.id, task)
            bases.put(agent.branch, origins.Base(agent.base))
    for agent, task in planned.entries:
        if task.fork_of:
            from paw.session import forks

            forks.note_commits(project, agent, task.fork_of)


def _left_unlaunched(project: Project, here: Presence) -> list[Agent]:
    """List the agents to launch along with new ones: those that lost the tmux session, or that a crash cut short."""
    if not here.home:
        return _to_revive(project, here, insist=False)
    agents = [view.agent for view in here.views if not view.trouble]
    return [agent for agent in agents if agent.phase == "creating" and not agent.launch.failure]


def _to_revive(project: Project, here: Presence, insist: bool = True) -> list[Agent]:
    """List the agents that lost their pane. With nothing running, those whose CLIs have exited count too.

    If there is none of either, `insist` takes the ones that were stopped on purpose or have landed.
    """
    busy_machines = {view.agent.host for view in here.views if view.running}
    lost = []
    at_rest = []
    for view in here.views:
        agent = view.agent
        something_runs = agent.host in busy_machines
        has_run_headless = registry.runs_once(project.config, agent) and agent.activity.turns
        if view.running or view.state in ("queued", live.UNREACHABLE) or has_run_headless:
            continue
        if agent.phase == "stopped" or agent.work.landed:
            at_rest.append(agent)
        elif not something_runs or not (_has_pane(view) or agent.launch.failure):
            lost.append(agent)
    if insist and not lost and not busy_machines:
        return at_rest
    return lost


def _has_pane(view: AgentView) -> bool:
    return bool(view.pane or (view.hosted and view.exit_code is not None))


def _forget_vanished(project: Project, progress: Progress) -> None:
    """Drop agents with neither a branch nor a worktree, as when the repository was cloned anew at this path."""
    gone = [agent for agent in project.agents.all() if _has_vanished(project, agent)]
    if not gone:
        return
    from paw.session import removal

    branches = ", ".join(agent.branch for agent in gone)
    progress(f"Forgetting {branches}, of which this repository has nothing left.")
    removal.roll_back(project, gone)


def _has_vanished(project: Project, agent: Agent) -> bool:
    if agent.host or agent.phase not in ("ready", "stopped"):
        return False
    return not worktrees.admin_folder(project, agent.worktree) and not project.git.tip(agent.branch)


def _take_up(project: Project, progress: Progress) -> None:
    """Take up the session on this machine, and finish what a crash left half done."""
    machine.require_ours(project)
    if project.session:
        machine.claim(project)
    if any(agent.phase == "removing" for agent in project.agents.all()):
        from paw.session import taking_away

        progress("Finishing an interrupted removal…")
        for failure in taking_away.finish(project, progress).failures:
            progress(failure)
    if project.db.holds(tables.MIGRATIONS):
        from paw.session import migrate

        migrate.recover(project, progress)
