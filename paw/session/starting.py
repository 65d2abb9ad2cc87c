"""Starting, adding, recovering and restarting. Each records what should be true, and has the launcher make it so."""

from collections.abc import Sequence
from typing import Literal

from paw.errors import PawError
from paw.panes import live
from paw.panes.live import Presence
from paw.progress import Progress, quietly
from paw.session import command, machine, plan
from paw.session.launch import Outcome, converge
from paw.session.plan import Options
from paw.state import tables
from paw.state.model import Agent, Task
from paw.state.project import Project
from paw.worktree import worktrees


def start(project: Project, tasks: Sequence[Task], options: Options, progress: Progress = quietly) -> Outcome:
    """Launch the tasks as a new session; or, if there is one, bring that back and leave the tasks alone."""
    plan.check_machine(project)
    with project.lock():
        _take_up(project, progress)
        _forget_vanished(project, progress)
        if not project.session:
            if not tasks:
                raise PawError("no session to return to; name the branches, as in `git paw start --branches a,b`")
            return _extend(project, tasks, options, progress)
        if tasks and not project.agents.all():
            return _extend(project, tasks, options, progress)
        here = live.look(project)
        action: Literal["attached", "resumed", "recovered"] = "resumed" if here.status == "paused" else "attached"
        if here.status in ("stopped", "stale") or not any(view.running for view in here.views):
            action = "recovered"
        # Running the same command again after a crash is not a request for anything new.
        known = {(task.branch, task.prompt) for task in project.tasks.all()}
        known |= {(branch, "") for branch, _ in known}
        project.update_session(status="active", broker_stopped=False)
        outcome = converge(project, _to_revive(here), progress)
        return outcome._replace(action=action, unapplied=[t for t in tasks if (t.branch, t.prompt) not in known])


def add(project: Project, tasks: Sequence[Task], options: Options, progress: Progress = quietly) -> Outcome:
    """Add agents to the session, starting or recovering it if need be."""
    plan.check_machine(project)
    with project.lock():
        _take_up(project, progress)
        return _extend(project, tasks, options, progress)


def restart(project: Project, agents: Sequence[Agent]) -> Outcome:
    """End these agents' CLIs if they run, and launch them again. A queued one stops waiting."""
    plan.check_machine(project)
    with project.lock():
        _take_up(project, quietly)
        return converge(project, [project.fresh(agent) for agent in agents], quietly)


def _extend(project: Project, tasks: Sequence[Task], options: Options, progress: Progress) -> Outcome:
    if project.config.fetch_on_create and project.git("remote"):
        progress("Fetching…")
        project.git("fetch", "--quiet")
    made, fresh = plan.make(project, tasks, options), not project.session
    revived = []
    if not fresh:
        here = live.look(project)
        interrupted = [
            view.agent for view in here.views if view.agent.phase == "creating" and not view.agent.launch.failure
        ]
        revived = interrupted if here.home else _to_revive(here, insist=False)
    with project.db.transaction():
        project.open_session(made.session)
        for agent, task in made.entries:
            project.agents.put(agent.id, agent)
            project.tasks.put(agent.id, task)
            project.table(tables.BASES, plan.Base).put(agent.branch, plan.Base(agent.base))
    queued = [agent for agent, _ in made.entries if agent.phase == "queued"]
    for agent in queued:
        command.hold_environment(project, agent)
    starting = [agent for agent, _ in made.entries if agent.phase != "queued"]
    outcome = converge(project, revived + starting, progress, starting + queued, options.atomic)
    return outcome._replace(action="started" if fresh else "added", agents=outcome.agents + queued)


def _to_revive(here: Presence, insist: bool = True) -> list[Agent]:
    """Those that lost their pane. If that leaves nothing running, also those stopped or exited on purpose."""
    idle = [view for view in here.views if not view.running and view.state != "queued"]
    idle = [view for view in idle if not (view.agent.headless and view.agent.activity.turns)]
    lost = [view for view in idle if view.agent.phase != "stopped" and not view.agent.work.landed]
    if any(view.running for view in here.views):
        return [view.agent for view in lost if not view.pane and not view.agent.launch.failure]
    return [view.agent for view in lost or (idle if insist else [])]


def _forget_vanished(project: Project, progress: Progress) -> None:
    """Drop agents with neither a branch nor a worktree, as when the repository was cloned anew at this path."""
    launched = [agent for agent in project.agents.all() if agent.phase in ("ready", "stopped")]
    homeless = [agent for agent in launched if not worktrees.admin_folder(project, agent.worktree)]
    if gone := [agent for agent in homeless if not project.git.tip(agent.branch)]:
        from paw.session import removal

        progress(f"Forgetting {', '.join(agent.branch for agent in gone)}, of which this repository has nothing left.")
        removal.roll_back(project, gone)


def _take_up(project: Project, progress: Progress) -> None:
    """Take up the session on this machine, and finish what a crash left half done."""
    machine.require_ours(project)
    if project.session:
        machine.claim(project)
    if any(agent.phase == "removing" for agent in project.agents.all()):
        from paw.session import removal

        progress("Finishing an interrupted removal…")
        for failure in removal.finish(project, progress).failures:
            progress(failure)
    if project.db.holds(tables.MIGRATIONS):
        from paw.session import migrate

        migrate.recover(project, progress)
