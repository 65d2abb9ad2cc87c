"""Removing agents and purging sessions: stop, save, and only then delete."""

import shutil
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from paw.errors import PawError
from paw.mail import board, deliveries
from paw.progress import Progress, quietly
from paw.session import address, checkpoints, equipment, halt, launch, presence, snapshot, worktree
from paw.session.branches import Judge, Verdict
from paw.session.provision import Provisioner
from paw.state import trust
from paw.state.model import MAX_AGENTS, Agent
from paw.state.project import Project
from paw.system import builds
from paw.system.run import in_parallel
from paw.system.text import counted


class Removed(NamedTuple):
    agent: Agent
    checkpoint: str | None = None
    unsaved: Sequence[str] = ()  # uncommitted files, now in the checkpoint
    aside: Sequence[str] = ()  # the new paths of what a checkpoint cannot hold
    off_branch: str | None = None  # the commit that the worktree was on, if that was not its branch's
    branch: Verdict | None = None


class Report(NamedTuple):
    removed: list[Removed]
    starred: Sequence[Agent] = ()  # left alone
    warnings: Sequence[str] = ()


def together(reports: Sequence[Report]) -> Report:
    return Report._make([item for report in reports for item in report[at]] for at in range(len(Report._fields)))


class _Leaving(NamedTuple):
    """Recorded with the phase `removing`, once the work is safe."""

    checkpoint: str | None
    unsaved: Sequence[str]
    aside: Sequence[str]
    off_branch: str | None
    purge: bool


def unsaved(project: Project, agent: Agent) -> list[str]:
    """The uncommitted work in an agent's worktree."""
    if agent.phase == "removing" or not worktree.checked_out(project, agent.worktree):
        return []
    seen = snapshot.of(project, agent)
    return [*_uncommitted(agent, seen), *checkpoints.unholdable(project, agent, seen)]


def remove(
    project: Project, agents: Sequence[Agent], force: bool, keep_worktree: bool = False, progress: Progress = quietly
) -> Report:
    trust.settings(project, "worktree")
    with project.lock():
        agents = [found for agent in agents if (found := project.agents.get(agent.id))]
        starred, going = _by_star(agents)
        for agent in [] if keep_worktree else going:
            _check(project, agent, force)
        halt.end_agents(project, presence.look(project), going)
        if keep_worktree:
            for agent in going:
                equipment.strip(project, agent.worktree)
                _drop(project, agent)
            report = Report([Removed(agent) for agent in going])
        else:
            _save(project, going, "remove")
            report = finish(project, progress)
        if project.session:
            launch.tidy(project, presence.look(project).session_id)
        gone = {agent.id for agent in going}
        stranded = [agent for agent in project.agents.all() if gone & set(agent.after)]
        notes = [
            f"{agent.branch} still waits for it; `git paw restart {agent.argument}` starts it now" for agent in stranded
        ]
        return report._replace(starred=starred, warnings=[*report.warnings, *notes])


def purge(project: Project, progress: Progress = quietly) -> Report:
    trust.settings(project, "worktree")
    with project.lock():
        if not project.session:
            return Report([])
        agents = project.agents.all()
        starred, going = _by_star(agents)
        for agent in going:
            _check(project, agent, force=True)
        (partial(halt.end_agents, agents=going) if starred else halt.end_session)(project, presence.look(project))
        progress("Saving each agent's work…")
        _save(project, going, "purge")
        report = finish(project, progress)
        if starred:
            launch.tidy(project, presence.look(project).session_id)
        elif project.session:
            _close(project)
        return report._replace(starred=starred)


def finish(project: Project, progress: Progress) -> Report:
    """Delete what is marked for removal, its work being safe. The caller holds the session lock."""
    going = [agent for agent in project.agents.all() if agent.phase == "removing"]
    leaving, judge, provisioner = (project.table("leaving", _Leaving).items(), Judge(project), Provisioner(project))
    verdicts = dict[str, Verdict | None]()

    def clear(agent: Agent) -> None:
        if worktree.admin_folder(project, agent.worktree):
            provisioner.dismantle(agent.worktree, agent.id, agent.slot)
        worktree.discard(project, agent.worktree)
        if agent.prompted and agent.worktree.exists():
            provisioner.notes.append(f"{agent.path} is no longer a worktree of this repository, so it was left alone")
        verdicts[agent.id] = judge.verdict(agent)
        progress(f"  {agent.branch}: worktree removed")

    in_parallel([partial(clear, agent) for agent in going])
    _delete_branches(project, verdicts)
    for agent in going:
        _drop(project, agent)
    if any(record.purge for record in leaving.values()) and not project.agents.all():
        _close(project)
    checkpoints.expire(project)
    worktree.empty_trash(project)
    removed = [Removed(agent, *leaving[agent.id][:4], verdicts[agent.id]) for agent in going]
    return Report(removed, warnings=provisioner.notes)


def roll_back(project: Project, agents: Sequence[Agent]) -> None:
    """Take out agents that can have no work, since this very command made them or nothing of them is left.

    The caller holds the session lock.
    """
    halt.end_agents(project, presence.look(project), agents)
    for agent in agents:
        if worktree.admin_folder(project, agent.worktree) and agent.created_worktree:
            Provisioner(project).dismantle(agent.worktree, agent.id, agent.slot)
            worktree.discard(project, agent.worktree)
        elif worktree.admin_folder(project, agent.worktree):
            equipment.strip(project, agent.worktree)
        if agent.created_branch and project.git.tip(agent.branch) == project.fresh(agent).start:
            project.git.run("branch", "-D", "--", agent.branch)
        _drop(project, agent)
    worktree.empty_trash(project)
    if not project.agents.all() and not presence.look(project).parts:
        _close(project)


def _by_star(agents: Sequence[Agent]) -> tuple[list[Agent], list[Agent]]:
    return [agent for agent in agents if agent.starred], [agent for agent in agents if not agent.starred]


def _uncommitted(agent: Agent, seen: snapshot.Snapshot) -> list[str]:
    return [*seen.changed, *(f"(the autostash {commit[:7]})" for commit in checkpoints.autostashes(agent))]


def _check(project: Project, agent: Agent, force: bool) -> None:
    if worktree.checked_out(project, agent.worktree):
        worktree.check_removable(project, agent.worktree)
    if not force and (names := unsaved(project, agent)):
        more = f"\n  …and {len(names) - 20} more" if len(names) > 20 else ""
        raise PawError(
            f"{agent.branch} has {counted(len(names), 'uncommitted change')}:\n  "
            + "\n  ".join(names[:20])
            + more
            + "\n"
            "Commit them, or use --keep-worktree, or --force to remove it after a checkpoint."
        )


def _save(project: Project, agents: Sequence[Agent], reason: str) -> None:
    """Checkpoint them all. Only if that works for every one are they marked for removal."""
    records: dict[str, _Leaving] = {}
    moves = []

    def save(agent: Agent) -> None:
        admin = worktree.admin_folder(project, agent.worktree)
        try:
            seen = snapshot.of(project, agent) if worktree.checked_out(project, agent.worktree) else None
            made = checkpoints.save(project, agent, reason, seen) if seen or not admin else None
        except (PawError, OSError) as error:
            raise PawError(f"could not save the work of {agent.branch}, so nothing was removed: {error}") from error
        names = checkpoints.unholdable(project, agent, seen) if seen else []
        aside = [str(checkpoints.folder(project, made) / "aside" / name) for name in names if made]
        off_branch = made.head if made and made.head != made.tip else None
        changed = _uncommitted(agent, seen) if seen else []
        records[agent.id] = _Leaving(made and made.id, changed, aside, off_branch, reason == "purge")
        if made and names:
            moves.append(partial(checkpoints.move_aside, project, agent, made, names, leaving=True))

    in_parallel([partial(save, agent) for agent in agents if agent.phase != "removing"])
    in_parallel(moves)
    with project.db.transaction():
        for agent_id, record in records.items():
            project.table("leaving", _Leaving).put(agent_id, record)
            project.agents.update(agent_id, phase="removing")


def _delete_branches(project: Project, verdicts: dict[str, Verdict | None]) -> None:
    if doomed := [verdict.branch for verdict in verdicts.values() if verdict and verdict.delete]:
        project.git.run("branch", "-D", "--", *doomed)  # git spares one that is checked out elsewhere
        left = project.git.refs("refs/heads")
        for agent_id, verdict in verdicts.items():
            if verdict and verdict.delete and f"refs/heads/{verdict.branch}" in left:
                verdicts[agent_id] = verdict._replace(delete=False, detail="git would not delete it")


def _drop(project: Project, agent: Agent) -> None:
    from paw.session import tokens

    tokens.before_removal(project, agent)
    if project.governed:
        from paw.governance import binding

        binding.release(project, agent)
    with project.db.transaction():
        for child in project.agents.all():
            if child.parent == agent.id:
                project.agents.update(child.id, parent=agent.parent)
        for table in (project.agents, project.tasks, project.table("leaving", _Leaving)):
            table.delete(agent.id)
        deliveries.withdraw(project, agent.id)
        board.forget(project, agent.id)
    shutil.rmtree(project.agent_folder(agent.id), ignore_errors=True)


def _close(project: Project) -> None:
    """Forget the session, and take out all that it installed. Checkpoints and the store stay."""
    session = project.require_session()
    address.release_port(project, session)
    for scratch in project.folder.glob("scratch/*/.git"):
        Provisioner(project).dismantle(scratch.parent, scratch.parent.name, MAX_AGENTS)
        worktree.discard(project, scratch.parent)
    equipment.strip(project, project.root)
    equipment.unhide(project)
    with project.db.transaction():
        project.db.execute("DELETE FROM records WHERE space NOT LIKE 'kept.%'")
        project.db.execute("DELETE FROM messages")
        project.db.execute("DELETE FROM calls")
    for name in ("agents", "git-hooks", "scripts", "logs"):
        shutil.rmtree(project.folder / name, ignore_errors=True)
    worktree.empty_trash(project)
    builds.prune()
