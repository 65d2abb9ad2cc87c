"""Removing agents and purging sessions: stop, checkpoint, and move each worktree aside."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from paw.agent import broker_address, helper_files
from paw.branches.merged import Judge, Verdict
from paw.checkpoints import checkpoints, git_state, retention, saved, shelving
from paw.checkpoints.checkpoints import Checkpoint
from paw.checkpoints.shelving import Kept
from paw.errors import PawError
from paw.mail import board, deliveries
from paw.panes import live, roster
from paw.progress import Progress, quietly
from paw.session import machine, stopping
from paw.state import tables, trust
from paw.state.database import Table
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import builds
from paw.system.git import git_dir
from paw.system.run import in_parallel
from paw.system.text import counted
from paw.worktree import gate_place, worktrees
from paw.worktree.setup import Provisioner
from paw.worktree.snapshot import Snapshot

GATE_WAIT_SECONDS = 6 * 3600
MAX_SHOWN = 20  # of the uncommitted changes that keep an agent from being removed


class Removed(NamedTuple):
    agent: Agent
    checkpoint: str | None = None
    unsaved: Sequence[str] = ()  # uncommitted files, now in the checkpoint
    kept: Kept = Kept()
    off_branch: str | None = None  # the commit that the worktree was on, if that was not its branch's
    branch: Verdict | None = None
    stays: str | None = None  # why its worktree was left where it is


class Report(NamedTuple):
    removed: list[Removed]
    starred: Sequence[Agent] = ()  # left alone
    warnings: Sequence[str] = ()


class _Leaving(NamedTuple):
    """Recorded with the phase `removing`, once the checkpoint is stored."""

    checkpoint: str | None
    unsaved: Sequence[str]
    aside: Sequence[str]  # the paths that may hold an only copy
    off_branch: str | None
    purge: bool
    stays: str | None = None


def together(reports: Sequence[Report]) -> Report:
    """Join several reports into one."""
    return Report(
        removed=[removed for report in reports for removed in report.removed],
        starred=[agent for report in reports for agent in report.starred],
        warnings=[warning for report in reports for warning in report.warnings],
    )


def unsaved(project: Project, agent: Agent) -> list[str]:
    """List the uncommitted work in an agent's worktree."""
    if agent.phase == "removing" or not worktrees.checked_out(project, agent.worktree):
        return []
    if not (seen := shelving.look(project, agent)):
        return ["(all of it, since git cannot read the worktree)"]
    return [*_uncommitted(agent, seen), *seen.unheld, *shelving.busy_submodules(project, agent, seen)]


def remove(
    project: Project, agents: Sequence[Agent], force: bool, keep_worktree: bool = False, progress: Progress = quietly
) -> Report:
    """Remove these agents, unless they are starred. Without `force`, uncommitted work refuses it."""
    trust.settings(project, "worktree")
    with project.lock():
        machine.require_ours(project)
        agents = [found for agent in agents if (found := project.agents.get(agent.id))]
        starred = [agent for agent in agents if agent.starred]
        going = [agent for agent in agents if not agent.starred]
        staying = {agent.id: "you asked for that" for agent in going} if keep_worktree else _staying(project, going)
        _check(project, [agent for agent in going if agent.id not in staying], force)
        stopping.end_agents(project, live.look(project), going)
        _save(project, going, "remove", staying)
        report = finish(project, progress)
        if project.session:
            roster.tidy(project, live.look(project).session_id)
        gone = {agent.id for agent in going}
        stranded = [agent for agent in project.agents.all() if gone & set(agent.after)]
        notes = [
            f"{agent.branch} still waits for it; `git paw restart {agent.argument}` starts it now" for agent in stranded
        ]
        return report._replace(starred=starred, warnings=[*report.warnings, *notes])


def purge(project: Project, progress: Progress = quietly) -> Report:
    """Remove every agent that is not starred, and with none left, the session."""
    trust.settings(project, "worktree")
    with _after_landings(project, progress), project.lock():
        if not project.session:
            return Report([])
        machine.require_ours(project)
        agents = project.agents.all()
        starred = [agent for agent in agents if agent.starred]
        going = [agent for agent in agents if not agent.starred]
        staying = _staying(project, going)
        _check(project, [agent for agent in going if agent.id not in staying], force=True)
        if starred:
            stopping.end_agents(project, live.look(project), going)
        else:
            stopping.end_session(project, live.look(project))
        progress("Saving each agent's work…")
        _save(project, going, "purge", staying)
        report = finish(project, progress)
        if starred:
            roster.tidy(project, live.look(project).session_id)
        elif project.session:
            _close(project)
        return report._replace(starred=starred)


def finish(project: Project, progress: Progress) -> Report:
    """Take away the agents that are marked for removal. The caller holds the session lock."""
    going = [agent for agent in project.agents.all() if agent.phase == "removing"]
    leaving = _leaving(project).items()
    stored = {checkpoint.id: checkpoint for checkpoint in checkpoints.listed(project)}
    judge = Judge(project)
    provisioner = Provisioner(project)
    made: dict[str, Checkpoint] = {}
    verdicts: dict[str, Verdict] = {}

    def take_away(agent: Agent) -> None:
        record = leaving[agent.id]
        if record.stays:
            _hand_over(project, agent)
            return
        if worktrees.admin_folder(project, agent.worktree):
            provisioner.dismantle(agent.worktree, agent.id, agent.slot)
        checkpoint = stored.get(record.checkpoint or "") or shelving.checkpoint(project, agent, "remove", None)
        if checkpoint:
            shelving.move_aside(project, agent, checkpoint)
            made[agent.id] = checkpoint
        if agent.launch.prompted and agent.worktree.exists():
            provisioner.notes.append(f"{agent.path} is no longer a worktree of this repository, so it was left alone")
        if verdict := judge.verdict(agent):
            verdicts[agent.id] = verdict
        progress(f"  {agent.branch}: worktree removed")

    in_parallel([partial(take_away, agent) for agent in going])
    _delete_branches(project, verdicts, made)
    for agent in going:
        _drop(project, agent)
    if any(record.purge for record in leaving.values()) and not project.agents.all():
        _close(project)
    kept = _thin(project, made, leaving)
    retention.expire(project)
    removed = [
        Removed(
            agent=agent,
            checkpoint=made[agent.id].id if agent.id in made else None,
            unsaved=leaving[agent.id].unsaved,
            kept=kept.get(agent.id, Kept()),
            off_branch=leaving[agent.id].off_branch,
            branch=verdicts.get(agent.id),
            stays=leaving[agent.id].stays,
        )
        for agent in going
    ]
    return Report(removed, warnings=provisioner.notes)


def roll_back(project: Project, agents: Sequence[Agent]) -> None:
    """Take out agents that can have no work, since this very command made them or nothing of them is left.

    The caller holds the session lock.
    """
    stopping.end_agents(project, live.look(project), agents)
    for agent in agents:
        exists = worktrees.admin_folder(project, agent.worktree)
        if exists and agent.created_worktree and worktrees.is_marked(project, agent.worktree):
            Provisioner(project).dismantle(agent.worktree, agent.id, agent.slot)
            worktrees.discard(project, agent.worktree)
        elif exists:
            helper_files.strip(project, agent.worktree)
        if agent.created_branch and worktrees.is_untouched_branch(project, project.fresh(agent)):
            project.git.run("branch", "-D", "--", agent.branch)
        _drop(project, agent)
    worktrees.empty_trash(project)
    if not project.agents.all() and not live.look(project).parts:
        _close(project)


@contextmanager
def _after_landings(project: Project, progress: Progress) -> Iterator[None]:
    """Wait for a landing or a gate run that is under way, and keep the next from starting."""
    with ExitStack() as held:
        for name in ("land", "scratch"):
            if holder := project.holder(name):
                progress(f"Waiting for process {holder}, which is verifying or landing…")
            held.enter_context(project.lock(name, GATE_WAIT_SECONDS))
        yield


def _leaving(project: Project) -> Table[_Leaving]:
    return project.table(tables.LEAVING, _Leaving)


def _uncommitted(agent: Agent, seen: Snapshot) -> list[str]:
    autostashes = git_state.autostashes(git_dir(agent.worktree))
    return [*seen.changed, *(f"(the autostash {commit[:7]})" for commit in autostashes)]


def _staying(project: Project, agents: Sequence[Agent]) -> dict[str, str]:
    """Say, by agent id, why a worktree is not git-paw's to take away."""
    holders: dict[Path, Path] = {}
    for tree in project.git.worktrees():
        if tree.path.exists():
            holders |= dict.fromkeys(tree.path.parents, tree.path)
    reasons = {}
    for agent in agents:
        if not worktrees.admin_folder(project, agent.worktree):
            continue
        if not agent.created_worktree and not worktrees.is_marked(project, agent.worktree):
            reasons[agent.id] = "git-paw did not make it"
        elif agent.worktree in holders:
            reasons[agent.id] = f"the worktree {holders[agent.worktree]} is inside it"
    return reasons


def _check(project: Project, agents: Sequence[Agent], force: bool) -> None:
    for agent in agents:
        if worktrees.checked_out(project, agent.worktree):
            worktrees.check_removable(project, agent.worktree)
        if force or not (names := unsaved(project, agent)):
            continue
        lines = [f"{agent.branch} has {counted(len(names), 'uncommitted change')}:"]
        lines += [f"  {name}" for name in names[:MAX_SHOWN]]
        if len(names) > MAX_SHOWN:
            lines.append(f"  …and {len(names) - MAX_SHOWN} more")
        lines.append("Commit them, or use --keep-worktree, or --force to remove it after a checkpoint.")
        raise PawError("\n".join(lines))


def _save(project: Project, agents: Sequence[Agent], reason: str, staying: dict[str, str]) -> None:
    """Checkpoint them all. Only if that works for every one are they marked for removal."""
    records: dict[str, _Leaving] = {}

    def save(agent: Agent) -> None:
        record = _Leaving(None, [], [], None, reason == "purge", staying.get(agent.id))
        records[agent.id] = record
        if record.stays:
            return
        try:
            seen = shelving.look(project, agent)
            made = shelving.checkpoint(project, agent, reason, seen)
        except (PawError, OSError) as error:
            raise PawError(f"could not save the work of {agent.branch}, so nothing was removed: {error}") from error
        if made:
            record = record._replace(checkpoint=made.id, off_branch=made.head if made.head != made.tip else None)
        if made and seen:
            record = record._replace(unsaved=_uncommitted(agent, seen), aside=shelving.suspects(seen, made))
        records[agent.id] = record

    in_parallel([partial(save, agent) for agent in agents if agent.phase != "removing"])
    with project.db.transaction():
        for agent_id, record in records.items():
            _leaving(project).put(agent_id, record)
            project.agents.update(agent_id, phase="removing")


def _hand_over(project: Project, agent: Agent) -> None:
    """Leave a worktree to the person, without git-paw's own files."""
    helper_files.strip(project, agent.worktree)
    worktrees.unmark(project, agent.worktree)


def _delete_branches(project: Project, verdicts: dict[str, Verdict], made: dict[str, Checkpoint]) -> None:
    doomed = {agent_id: verdict for agent_id, verdict in verdicts.items() if verdict.delete}
    if not doomed:
        return
    # git spares one that is checked out elsewhere.
    project.git.run("branch", "-D", "--", *(verdict.branch for verdict in doomed.values()))
    left = project.git.refs("refs/heads")
    tips = "".join(f"{verdict.tip}\n" for verdict in doomed.values())
    squashed = set(project.git("rev-list", "--stdin", "--not", "--branches", input=tips).split())
    for agent_id, verdict in doomed.items():
        if f"refs/heads/{verdict.branch}" in left:
            verdicts[agent_id] = verdict._replace(delete=False, detail="git would not delete it")
        elif verdict.tip in squashed and agent_id in made and made[agent_id].tip == verdict.tip:
            checkpoints.amend(project, made[agent_id], merged=True)


def _thin(project: Project, made: dict[str, Checkpoint], leaving: dict[str, _Leaving]) -> dict[str, Kept]:
    """Delete what is held elsewhere, and say by agent id what is kept."""
    at_once = saved.is_small([saved.folder(project, checkpoint) for checkpoint in made.values()])
    kept = {}

    def settle(agent_id: str, checkpoint: Checkpoint) -> None:
        with saved.lock(project, checkpoint):
            if at_once:
                saved.thin(project, checkpoint)
            kept[agent_id] = shelving.kept(project, checkpoint, leaving[agent_id].aside)

    in_parallel([partial(settle, agent_id, checkpoint) for agent_id, checkpoint in made.items()])
    saved.thin_in_background(project)
    return kept


def _drop(project: Project, agent: Agent) -> None:
    from paw.status import tokens

    tokens.before_removal(project, agent)
    if project.governed:
        from paw.caws import binding

        binding.release(project, agent)
    with project.db.transaction():
        for child in project.agents.all():
            if child.parent == agent.id:
                project.agents.update(child.id, parent=agent.parent)
        project.db.forget_agent(agent.id)
        deliveries.withdraw(project, agent.id)
        board.close_questions(project, agent.id)
    shutil.rmtree(project.agent_folder(agent.id), ignore_errors=True)


def _close(project: Project) -> None:
    """Forget the session, and take out all that it installed. Checkpoints and the store stay."""
    session = project.require_session()
    broker_address.release_port(project, session)
    gate_place.remove(project)
    helper_files.strip(project, project.root)
    helper_files.unhide(project)
    project.db.forget_session()
    for name in ("agents", "git-hooks", "scripts", "logs"):
        shutil.rmtree(project.folder / name, ignore_errors=True)
    with suppress(OSError):
        saved.home(project).rmdir()
    worktrees.empty_trash(project)
    builds.prune()
