"""Removing agents and purging sessions: stop, checkpoint, and move each worktree aside."""

import itertools
import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from paw.agent import broker_address, helper_files
from paw.branches.merged import Judge, Verdict
from paw.checkpoints import checkpoints, git_state, of_hosts, retention, saved, shelving
from paw.checkpoints.checkpoints import Checkpoint
from paw.checkpoints.shelving import Kept
from paw.errors import PawError, Unreachable
from paw.link import calls, records, snapshots
from paw.link.calls import Remote, beside_agent
from paw.mail import board, deliveries
from paw.panes import live, roster
from paw.progress import Progress, quietly
from paw.session import handed_out, machine, stopping
from paw.state import groups, tables, trust
from paw.state.database import Table
from paw.state.model import Agent
from paw.state.project import Project
from paw.status import gate_runs
from paw.system import builds
from paw.system.git import git_dir
from paw.system.run import parallel_map
from paw.system.text import byte_size, counted, listed
from paw.worktree import gate_place, installs, worktrees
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
    discarded: bool = False  # its branch was not merged, and only the checkpoint is to keep it


class Report(NamedTuple):
    removed: list[Removed]
    starred: Sequence[Agent] = ()  # left alone
    warnings: Sequence[str] = ()
    failures: Sequence[str] = ()  # why some agents are still there


class _Leaving(NamedTuple):
    """Recorded with the phase `removing`, once the checkpoint is stored."""

    checkpoint: str | None
    unsaved: Sequence[str]
    aside: Sequence[str]  # the paths that may hold an only copy
    off_branch: str | None
    purge: bool
    stays: str | None = None
    abandoned: bool = False  # its host is gone for good
    with_branch: bool = False  # it is an attempt that lost, so its branch goes too, merged or not


def together(reports: Sequence[Report]) -> Report:
    """Join several reports into one."""
    return Report(
        removed=[removed for report in reports for removed in report.removed],
        starred=[agent for report in reports for agent in report.starred],
        warnings=[warning for report in reports for warning in report.warnings],
    )


def kept_notes(report: Report) -> list[str]:
    """Say in a line each what was kept, for a command that removes agents as a side effect."""
    notes = []
    for removed in report.removed:
        agent = removed.agent
        kept = removed.kept
        if removed.stays:
            notes.append(f"the worktree of {agent.branch} stays at {agent.place}: {removed.stays}")
        elif kept.names or kept.git_state:
            what = listed([*kept.git_state, *kept.names], 5)
            name = shlex.quote(agent.branch)
            notes.append(
                f"kept {byte_size(kept.bytes)} that only the worktree of {agent.branch} had: {what}; "
                f"`git paw undo {name}` brings it back, and `git paw forget {name}` deletes it"
            )
    return notes


@beside_agent
def unsaved(project: Project, agent: Agent) -> list[str]:
    """List the uncommitted work in an agent's worktree."""
    if agent.phase == "removing" or not worktrees.checked_out(project, agent.worktree):
        return []
    seen = shelving.look(project, agent)
    if not seen:
        return ["(all of it, since git cannot read the worktree)"]
    return [*_uncommitted(agent, seen), *seen.unheld, *shelving.busy_submodules(project, agent, seen)]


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
    staying = _staying(project, going, keep_worktree)
    _check(project, going, staying, force)
    stopping.end_agents(project, live.look(project), going)
    _save(project, going, "remove", staying, with_branches)
    report = finish(project, progress)
    if project.session:
        roster.tidy(project, live.look(project).session_id)
    _raise_failures(report)
    warnings = [*report.warnings, *_left_waiting(project, going)]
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
        except Unreachable:
            _save(project, agents, "remove", staying={})
            for agent in agents:
                _leaving(project).update(agent.id, abandoned=True)
            return finish(project, progress)
        return _remove(project, agents, progress, force=True)


def check_for_hub(project: Project, agents: list[Agent], force: bool, keep_worktree: bool) -> None:
    """On a host: refuse as `remove` would, and have the hub sent the present state of these worktrees."""
    _check(project, agents, _staying(project, agents, keep_worktree), force)
    snapshots.request(project, agents)


def remove_for_hub(project: Project, agents: list[Agent], keep_worktree: bool) -> Report:
    """On a host: remove these agents, and with the last of them the session."""
    report = remove(project, agents, force=True, keep_worktree=keep_worktree) if agents else Report([])
    if not project.agents.all():
        purge(project)
    return report


def roll_back_for_hub(project: Project, agents: list[Agent]) -> None:
    """On a host: take out agents whose launch has failed."""
    if agents:
        with project.lock():
            roll_back(project, agents)
    if not project.agents.all():
        purge(project)


def purge(project: Project, progress: Progress = quietly) -> Report:
    """Remove every agent that is not starred, and with none left, the session."""
    trust.settings(project, "worktree")
    with _after_landings(project, progress), project.lock():
        if not project.session:
            return Report([])
        machine.require_ours(project)
        starred, going = _split_starred(project, project.agents.all())
        staying = _staying(project, going)
        _check(project, going, staying, force=True)
        if starred:
            stopping.end_agents(project, live.look(project), going)
        else:
            stopping.end_session(project, live.look(project))
        progress("Saving each agent's work…")
        _save(project, going, "purge", staying)
        report = finish(project, progress)
        _raise_failures(report)
        if starred:
            roster.tidy(project, live.look(project).session_id)
        elif project.session:
            _close(project)
        return report._replace(starred=starred)


def finish(project: Project, progress: Progress) -> Report:
    """Take away the agents that are marked for removal. The caller holds the session lock."""
    return _Removal(project, progress).run()


def roll_back(project: Project, agents: Sequence[Agent]) -> None:
    """Take out agents that can have no work, since this very command made them or nothing of them is left.

    The caller holds the session lock.
    """
    local = [agent for agent in agents if not agent.host or agent.phase == "queued"]
    stopping.end_agents(project, live.look(project), local)
    for agent in [*local, *itertools.chain(*calls.on_each_host(project, agents, _roll_back_on))]:
        if agent.created_worktree and worktrees.is_marked(project, agent.worktree):
            Provisioner(project).dismantle(agent.worktree, agent.id, agent.slot)
            worktrees.discard(project, agent.worktree)
        elif worktrees.admin_folder(project, agent.worktree):
            helper_files.strip(project, agent.worktree)
        if agent.created_branch and worktrees.is_untouched_branch(project, project.fresh(agent)):
            project.git.run("branch", "-D", "--", agent.branch)
        _drop(project, agent)
    worktrees.empty_trash(project)
    if not project.agents.all() and not live.look(project).parts:
        _close(project)


def _roll_back_on(host: Remote, agents: list[Agent]) -> list[Agent]:
    """Return the agents that their host no longer has. If it cannot say, they may be running, and so they stay."""
    try:
        host.run(roll_back_for_hub, agents)
    except PawError:
        return []
    return agents


class _Removal:
    """The second half of removing agents, which begins once their checkpoints are stored. It may be repeated."""

    def __init__(self, project: Project, progress: Progress) -> None:
        self._project = project
        self._progress = progress
        self._judge = Judge(project)
        self._provisioner = Provisioner(project)
        self._stored = {checkpoint.id: checkpoint for checkpoint in checkpoints.listed(project)}
        # These are by agent id.
        self._records = _leaving(project).items()
        self._checkpoints: dict[str, Checkpoint] = {}
        self._verdicts: dict[str, Verdict] = {}
        self._kept: dict[str, Kept] = {}
        self._failures: dict[str, str] = {}
        self._on_hosts: dict[str, Removed] = {}  # what their hosts have done
        self._discarded: set[str] = set()  # those whose branches go although they are not merged

    def run(self) -> Report:
        project = self._project
        marked = [agent for agent in project.agents.all() if agent.phase == "removing"]
        parallel_map(self._take_away, [agent for agent in marked if not agent.host])
        calls.on_each_host(project, marked, self._take_from_host)
        gone = [agent for agent in marked if agent.id not in self._failures]
        self._delete_branches()
        for agent in gone:
            _drop(project, agent)
        is_purge = any(record.purge for record in self._records.values())
        if is_purge and not project.agents.all():
            _close(project)
        self._thin()
        retention.expire(project)
        return Report(
            removed=[self._describe(agent) for agent in gone],
            warnings=self._provisioner.notes,
            failures=list(self._failures.values()),
        )

    def _take_away(self, agent: Agent) -> None:
        """Move one agent's worktree aside, and decide about its branch."""
        project = self._project
        record = self._records[agent.id]
        if record.stays:
            _hand_over(project, agent)
            return
        if worktrees.admin_folder(project, agent.worktree):
            self._provisioner.dismantle(agent.worktree, agent.id, agent.slot)

        checkpoint = self._stored.get(record.checkpoint or "")
        if not checkpoint:
            checkpoint = shelving.checkpoint(project, agent, "remove", None)
        if checkpoint:
            try:
                shelving.move_aside(project, agent, checkpoint)
            except (PawError, OSError) as error:
                if not worktrees.admin_folder(project, agent.worktree):
                    raise
                self._call_off(agent, checkpoint, error)
                return
            self._checkpoints[agent.id] = checkpoint

        if agent.launch.prompted and agent.worktree.exists():
            note = f"{agent.path} is no longer a worktree of this repository, so it was left alone"
            self._provisioner.notes.append(note)
        self._judge_branch(agent, checkpoint)

    def _take_from_host(self, host: Remote, agents: list[Agent]) -> None:
        """Have a host move its agents' worktrees aside. The hub has a checkpoint of each already."""
        for keep in (False, True):
            going = [agent for agent in agents if bool(self._records[agent.id].stays) == keep]
            asked = [agent for agent in going if not self._records[agent.id].abandoned and agent.path]
            try:
                report = host.run(remove_for_hub, asked, keep) if asked else Report([])
            except PawError as error:
                for agent in going:
                    self._call_off(agent, self._stored.get(self._records[agent.id].checkpoint or ""), error)
                continue
            self._provisioner.notes += [f"on {host.host}: {warning}" for warning in report.warnings]
            self._on_hosts |= {removed.agent.id: removed for removed in report.removed}
            for agent in going:
                checkpoint = self._stored.get(self._records[agent.id].checkpoint or "")
                if checkpoint:
                    self._checkpoints[agent.id] = checkpoint
                if not keep:
                    self._judge_branch(of_hosts.as_local(self._project, agent), checkpoint)

    def _judge_branch(self, agent: Agent, checkpoint: Checkpoint | None) -> None:
        record = self._records[agent.id]
        verdict = self._judge.verdict(agent)
        if verdict and record.with_branch and not verdict.delete:
            verdict = self._discard(agent, verdict, checkpoint)
        if verdict:
            self._verdicts[agent.id] = verdict
        self._progress(f"  {agent.branch}: worktree removed")

    def _discard(self, agent: Agent, verdict: Verdict, checkpoint: Checkpoint | None) -> Verdict:
        """Decide to delete an unmerged branch, if its checkpoint holds the tip and no other agent is based on it."""
        if not checkpoint or checkpoint.tip != verdict.tip:
            return verdict
        for other in self._project.agents.all():
            if other.base == agent.branch and other.phase != "removing":
                return verdict._replace(detail=f"it is the base of {other.branch}")
        self._discarded.add(agent.id)
        return verdict._replace(delete=True, detail="")

    def _call_off(self, agent: Agent, checkpoint: Checkpoint | None, error: Exception) -> None:
        """Keep an agent whose worktree would not move. Left as `removing`, it would hold up every later command."""
        project = self._project
        with project.db.transaction():
            project.agents.update(agent.id, phase="stopped")
            _leaving(project).delete(agent.id)
        saved.delete(project, [checkpoint] if checkpoint else [])
        self._failures[agent.id] = (
            f"{agent.branch} was stopped but not removed, since its worktree could not be moved aside: {error}\n"
            f"Try again once that is put right, or use `git paw remove {agent.argument} --keep-worktree`."
        )

    def _delete_branches(self) -> None:
        project = self._project
        merged = {agent_id: verdict for agent_id, verdict in self._verdicts.items() if verdict.delete}
        if not merged:
            return
        branches = [verdict.branch for verdict in merged.values()]
        project.git.run("branch", "-D", "--", *branches)  # git spares one that is checked out elsewhere

        remaining = project.git.refs("refs/heads")
        tips = "".join(f"{verdict.tip}\n" for verdict in merged.values())
        squashed = set(project.git("rev-list", "--stdin", "--not", "--branches", input=tips).split())
        for agent_id, verdict in merged.items():
            checkpoint = self._checkpoints.get(agent_id)
            if f"refs/heads/{verdict.branch}" in remaining:
                self._verdicts[agent_id] = verdict._replace(delete=False, detail="git would not delete it")
            elif agent_id in self._discarded:  # its checkpoint has the only copy, and so must never expire
                continue
            elif checkpoint and checkpoint.tip == verdict.tip and verdict.tip in squashed:
                checkpoints.amend(project, checkpoint, merged=True)

    def _thin(self) -> None:
        """Delete what is held elsewhere: now if there is little to read, or else in the background."""
        folders = [saved.folder(self._project, checkpoint) for checkpoint in self._checkpoints.values()]
        at_once = saved.is_small(folders)
        parallel_map(partial(self._find_kept, thin_first=at_once), list(self._checkpoints))
        saved.thin_in_background(self._project)

    def _find_kept(self, agent_id: str, thin_first: bool) -> None:
        project = self._project
        checkpoint = self._checkpoints[agent_id]
        with saved.lock(project, checkpoint):
            if thin_first:
                saved.thin(project, checkpoint)
            self._kept[agent_id] = shelving.kept(project, checkpoint, self._records[agent_id].aside)

    def _describe(self, agent: Agent) -> Removed:
        record = self._records[agent.id]
        checkpoint = self._checkpoints.get(agent.id)
        there = self._on_hosts.get(agent.id)
        if there:
            self._kept[agent.id] = there.kept._replace(folder=f"{agent.host}:{there.kept.folder}")
            record = record._replace(unsaved=there.unsaved, stays=there.stays)
        return Removed(
            agent=agent,
            checkpoint=checkpoint.id if checkpoint else None,
            unsaved=record.unsaved,
            kept=self._kept.get(agent.id, Kept()),
            off_branch=record.off_branch,
            branch=self._verdicts.get(agent.id),
            stays=record.stays,
            discarded=agent.id in self._discarded,
        )


def _split_starred(project: Project, agents: Sequence[Agent]) -> tuple[list[Agent], list[Agent]]:
    """Read the agents again, and return the starred ones and the others. Another command may have removed some."""
    starred = []
    others = []
    for agent in agents:
        current = project.agents.get(agent.id)
        if current and current.starred:
            starred.append(current)
        elif current:
            others.append(current)
    return starred, others


def _raise_failures(report: Report) -> None:
    if not report.failures:
        return
    lines = list(report.failures)
    if report.removed:
        branches = listed([removed.agent.branch for removed in report.removed])
        lines.append(f"Removed {branches}; `git paw doctor --disk` shows what was kept.")
    raise PawError("\n".join(lines))


def _left_waiting(project: Project, gone: Sequence[Agent]) -> list[str]:
    """Warn of each agent that was to start after one that has gone."""
    ids = {word for agent in gone for word in agent.awaited_as}
    for agent in project.agents.all():
        ids -= agent.awaited_as
    warnings = []
    for agent in project.agents.all():
        if ids.intersection(agent.after):
            warnings.append(f"{agent.branch} still waits for it; `git paw restart {agent.argument}` starts it now")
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


def _leaving(project: Project) -> Table[_Leaving]:
    return project.table(tables.LEAVING, _Leaving)


def _uncommitted(agent: Agent, seen: Snapshot) -> list[str]:
    """List the changed files, and the edits that an unfinished operation has put away."""
    autostashes = git_state.autostashes(git_dir(agent.worktree))
    return [*seen.changed, *(f"(the autostash {commit[:7]})" for commit in autostashes)]


def _staying(project: Project, agents: Sequence[Agent], keep_all: bool = False) -> dict[str, str]:
    """Say, by agent id, why a worktree is not git-paw's to take away."""
    if keep_all:
        return {agent.id: "you asked for that" for agent in agents}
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


def _check(project: Project, agents: Sequence[Agent], staying: dict[str, str], force: bool) -> None:
    """Refuse if a worktree that is to go is locked, or without `force` has uncommitted work."""

    def check_on(host: Remote, own: list[Agent]) -> None:
        try:
            host.run(check_for_hub, own, force, keep_worktree=own[0].id in staying)
        except Unreachable as error:
            raise Unreachable(
                f"{error}\nNothing was removed, since its agents may be at work. "
                f"If it is gone for good, `git paw host remove {host.host} --force` gives them up."
            ) from error

    calls.on_each_host(project, agents, check_on)
    for agent in agents:
        if agent.id in staying or agent.host:
            continue
        if worktrees.checked_out(project, agent.worktree):
            worktrees.check_removable(project, agent.worktree)
        if not force:
            _require_committed(project, agent)


def _require_committed(project: Project, agent: Agent) -> None:
    names = unsaved(project, agent)
    if not names:
        return
    lines = [f"{agent.branch} has {counted(len(names), 'uncommitted change')}:"]
    lines += [f"  {name}" for name in names[:MAX_SHOWN]]
    if len(names) > MAX_SHOWN:
        lines.append(f"  …and {len(names) - MAX_SHOWN} more")
    lines.append("Commit them, or use --keep-worktree, or --force to remove it after a checkpoint.")
    raise PawError("\n".join(lines))


def _save(
    project: Project, agents: Sequence[Agent], reason: str, staying: dict[str, str], with_branches: bool = False
) -> None:
    """Checkpoint them all. Only if that works for every one are they marked for removal."""
    unmarked = [agent for agent in agents if agent.phase != "removing"]
    leaving = parallel_map(lambda agent: _save_one(project, agent, reason, staying.get(agent.id)), unmarked)
    with project.db.transaction():
        for agent, record in zip(unmarked, leaving, strict=True):
            lost = agent.created_branch and groups.has_lost(project, agent)
            _leaving(project).put(agent.id, record._replace(with_branch=with_branches or lost))
            project.agents.update(agent.id, phase="removing")


def _save_one(project: Project, agent: Agent, reason: str, stays: str | None) -> _Leaving:
    """Checkpoint an agent, unless its worktree stays. Return what the rest of its removal needs to know."""
    record = _Leaving(checkpoint=None, unsaved=[], aside=[], off_branch=None, purge=reason == "purge", stays=stays)
    if stays:
        return record
    try:
        seen = shelving.look(project, agent)
        if agent.host:
            checkpoint = of_hosts.save(project, agent, reason)
            record = record._replace(unsaved=(records.shots(project).get(agent.id) or records.Shot()).changed)
        else:
            checkpoint = shelving.checkpoint(project, agent, reason, seen)
    except (PawError, OSError) as error:
        raise PawError(f"could not save the work of {agent.branch}, so nothing was removed: {error}") from error
    if not checkpoint:
        return record

    record = record._replace(checkpoint=checkpoint.id)
    if checkpoint.head != checkpoint.tip:
        record = record._replace(off_branch=checkpoint.head)
    if seen:
        record = record._replace(unsaved=_uncommitted(agent, seen), aside=shelving.suspects(seen, checkpoint))
    return record


def _hand_over(project: Project, agent: Agent) -> None:
    """Leave a worktree to the person, without git-paw's own files."""
    helper_files.strip(project, agent.worktree)
    worktrees.unmark(project, agent.worktree)


def _drop(project: Project, agent: Agent) -> None:
    """Forget an agent, with its mail and its private files. Its children pass to its parent."""
    from paw.status import tokens

    tokens.before_removal(project, agent)
    if project.governed:
        from paw.caws import binding

        binding.release(project, agent)
    with project.db.transaction():
        for child in project.agents.all():
            if child.parent == agent.id:
                project.agents.update(child.id, parent=agent.parent)
        handed_out.note_leaving(project, agent)
        project.db.forget_agent(agent.id)
        deliveries.withdraw(project, agent.id)
        board.close_questions(project, agent.id)
    shutil.rmtree(project.agent_folder(agent.id), ignore_errors=True)


def _close(project: Project) -> None:
    """Forget the session, and take out all that it installed. Checkpoints and the store stay."""
    session = project.require_session()
    for host in records.links(project).items():
        calls.end_link(project, host)
    broker_address.release_port(project, session)
    gate_place.remove(project)
    helper_files.strip(project, project.root)
    helper_files.unhide(project)
    project.db.forget_session()
    for name in ("agents", "git-hooks", "hosts", "scripts", "logs"):
        shutil.rmtree(project.folder / name, ignore_errors=True)
    if (project.folder / installs.FOLDER).exists():
        worktrees.throw_away(project, project.folder / installs.FOLDER)
    with suppress(OSError):
        saved.home(project).rmdir()
    worktrees.empty_trash(project)
    builds.prune()
