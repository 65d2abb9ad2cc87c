"""Operations that pause and end a whole session."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from paw.branches.merged import Judge
from paw.errors import PawError, UsageError
from paw.ops.operation import operation
from paw.panes import live
from paw.progress import Progress, quietly
from paw.session import leaving, machine, removal, stopping
from paw.session.removed import Report, together
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.run import parallel_map


class Paused(NamedTuple):
    session: str | None  # None if there is none
    was: str = ""  # its status before


class Stopped(NamedTuple):
    session: str | None
    outcome: Literal["stopped", "already_stopped", "no_session"]
    out_of_reach: Sequence[str] = ()  # hosts whose CLIs run on until they answer again


class Purged(NamedTuple):
    sessions: list[str]
    report: Report


class Foreseen(NamedTuple):
    """What a purge would keep of one agent."""

    agent: Agent
    branch_stays: str | None  # why, if it does
    unsaved: list[str]


@operation("person", "writes", "pause the whole session")
def pause(project: Project, caller: Caller) -> Paused:
    """Detach every terminal and close the broker. The CLIs keep running, and start_session resumes."""
    session = project.session
    if not session:
        return Paused(None)
    return Paused(session.name, stopping.pause(project))


@operation("person", "writes", "stop the whole session")
def stop(project: Project, caller: Caller, *, take_over: bool = False) -> Stopped:
    """End every CLI. Worktrees and conversations stay, and start_session recovers them."""
    session = project.session
    if not session:
        return Stopped(None, "no_session")
    was_running = stopping.stop_session(project, take_over=take_over)
    left = stopping.still_running(project)
    return Stopped(session.name, "stopped" if was_running or take_over else "already_stopped", left)


@operation("person", "destroys", "purge the whole session")
def purge(project: Project, caller: Caller, confirm: bool, *, progress: Progress = quietly) -> Purged:
    """End the session and remove its worktrees, after a checkpoint of each. Unmerged branches are retained."""
    if not confirm:
        raise UsageError("nothing was purged, since confirm is not true")
    session = project.session
    if not session:
        return Purged([], together([]))
    return Purged([session.name], removal.purge(project, progress))


@operation("person", "reads", "purge the whole session")
def foresee_purge(project: Project, caller: Caller) -> list[Foreseen]:
    """Say, for each agent that a purge would remove, what would be kept."""
    agents = [agent for agent in project.agents.all() if not agent.starred]
    judge = Judge(project)

    def foresee(agent: Agent) -> Foreseen:
        verdict = judge.verdict(agent)
        stays = verdict.detail if verdict and not verdict.delete else None
        return Foreseen(agent, stays, list(leaving.unsaved(project, agent)))

    return parallel_map(foresee, agents)


@operation("person", "destroys", "purge the whole session")
def purge_stale(project: Project | None, caller: Caller, everywhere: bool = False) -> Purged:
    """Purge this repository's session, or every repository's, if its tmux session has vanished."""
    candidates = Project.known() if everywhere else [project]
    stale = [candidate for candidate in candidates if candidate and _is_stale(candidate)]
    names = [one.require_session().name for one in stale]
    return Purged(names, together([removal.purge(one) for one in stale]))


def _is_stale(project: Project) -> bool:
    try:
        if not project.session or live.look(project).status != "stale":
            return False
        if any(agent.host for agent in project.agents.all()):  # they outlive this machine's tmux
            return False
        return not machine.elsewhere(project)
    except PawError:  # a session that cannot be shown to be gone is left alone
        return False
