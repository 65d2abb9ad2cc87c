"""The second half of a removal: move the marked agents' worktrees aside, and forget them. It may be repeated."""

import shutil
from contextlib import ExitStack, suppress
from functools import partial

from paw.agent import broker_address, helper_files
from paw.branches import stranded
from paw.branches.merged import Judge, Verdict
from paw.checkpoints import checkpoints, of_hosts, retention, saved, shelving
from paw.checkpoints.checkpoints import Checkpoint
from paw.checkpoints.shelving import Kept
from paw.errors import PawError
from paw.link import calls, records
from paw.link.calls import Remote
from paw.mail import board, deliveries
from paw.panes import live, roster
from paw.progress import Progress, quietly
from paw.session import handed_out, leaving, stopping
from paw.session.removed import Removed, Report, raise_failures
from paw.state.model import Agent
from paw.state.project import Project
from paw.system import builds
from paw.system.git import NO_HOOKS
from paw.system.run import parallel_map
from paw.worktree import gate_place, installs, worktrees
from paw.worktree.setup import Provisioner


def finish(project: Project, progress: Progress) -> Report:
    """Take away the agents that are marked for removal. The caller holds the session lock."""
    return _Removal(project, progress).run()


def remove_for_hub(project: Project, agents: list[Agent], keep_worktree: bool) -> Report:
    """On a host: remove these agents, and with the last of them the session."""
    report = Report([])
    with project.lock():
        present = [agent for agent in project.agents.all() if agent.uid in {one.uid for one in agents}]
        if present:
            staying = leaving.reasons_to_stay(project, present, keep_worktree)
            leaving.check(project, present, staying, force=True)
            stopping.end_agents(project, live.look(project), present)
            leaving.save(project, present, "remove", staying)
            report = finish(project, quietly)
            roster.tidy(project, live.look(project).session_id)
    raise_failures(report)
    close_if_empty(project)
    return report


def close_if_empty(project: Project) -> None:
    """On a host: end the session once its last agent has gone. Gate runs are the hub's, so they go on."""
    with project.lock():
        if project.session and not project.agents.all():
            stopping.end_session(project, live.look(project))
            close_session(project)


def remove_gates_for_hub(project: Project) -> None:
    """On a host: take away the gates' worktrees, once the runs that were cancelled have left them."""
    with ExitStack() as held:
        for name in gate_place.NAMES:
            held.enter_context(project.lock(gate_place.lock_of(name), 60))
        gate_place.remove(project)
        if not project.session:
            shutil.rmtree(project.folder / installs.FOLDER, ignore_errors=True)


def remove_gates_on(project: Project, host: str) -> str:
    """Have a host take away its scratch worktrees. If it cannot now, return a warning; its next link sees to it."""
    table = records.with_gates(project)
    table.update(host, overdue=True)
    try:
        Remote(project, host).run(remove_gates_for_hub)
    except PawError as error:
        return f"the gates' worktrees stay on {host} until this repository next uses it: {error}"
    with project.db.transaction():
        if table.get(host) == records.WithGates(overdue=True):  # or it has been given a new run meanwhile
            table.delete(host)
    return ""


class _Removal:
    """One call of `finish`."""

    def __init__(self, project: Project, progress: Progress) -> None:
        self._project = project
        self._progress = progress
        self._judge = Judge(project)
        self._provisioner = Provisioner(project)
        self._stored = {checkpoint.id: checkpoint for checkpoint in checkpoints.listed(project)}
        # These are by agent id.
        self._records = leaving.table(project).items()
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
        self._leave_stacks(gone)
        self._delete_branches()
        for agent in gone:
            drop(project, agent)
        is_purge = any(record.purge for record in self._records.values())
        if is_purge and not project.agents.all():
            self._provisioner.notes += close_session(project)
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
                self._project.git.run(*NO_HOOKS, "update-ref", "-d", records.side_ref(agent))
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
            leaving.table(project).delete(agent.id)
        if agent.host:  # its checkpoint stays, since the host may have gone ahead and may never be back
            self._failures[agent.id] = (
                f"{agent.branch} was stopped, but its removal was not confirmed: {error}\n"
                f"Run `git paw remove {agent.argument}` again once that is put right."
            )
            return
        saved.delete(project, [checkpoint] if checkpoint else [])
        self._failures[agent.id] = (
            f"{agent.branch} was stopped but not removed, since its worktree could not be moved aside: {error}\n"
            f"Try again once that is put right, or use `git paw remove {agent.argument} --keep-worktree`."
        )

    def _leave_stacks(self, gone: list[Agent]) -> None:
        """See to the agents that are built on these."""
        bases = {agent.base for agent in self._project.agents.all()}
        for agent in gone:
            if agent.branch in bases and agent.created_branch:
                stranded.leave_stack(self._project, self._project.fresh(agent))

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


def _hand_over(project: Project, agent: Agent) -> None:
    """Leave a worktree to the person, without git-paw's own files."""
    helper_files.strip(project, agent.worktree)
    worktrees.unmark(project, agent.worktree)


def drop(project: Project, agent: Agent) -> None:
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


def close_session(project: Project) -> list[str]:
    """Forget the session, and take out all that it installed. Checkpoints and the store stay. Return any warnings."""
    session = project.require_session()
    with_gates = [host for host, record in records.with_gates(project).items().items() if not record.overdue]
    warnings = parallel_map(partial(remove_gates_on, project), with_gates)
    for host in records.links(project).items():
        calls.end_link(project, host)
    broker_address.release_port(project, session)
    if not project.is_hosted:
        gate_place.remove(project)
    helper_files.strip(project, project.root)
    helper_files.unhide(project)
    project.db.forget_session()
    for name in ("agents", "git-hooks", "hosts", "scripts", "logs"):
        shutil.rmtree(project.folder / name, ignore_errors=True)
    if (project.folder / installs.FOLDER).exists() and not gate_place.states(project).all():
        worktrees.throw_away(project, project.folder / installs.FOLDER)
    with suppress(OSError):
        saved.home(project).rmdir()
    worktrees.empty_trash(project)
    builds.prune()
    return [warning for warning in warnings if warning]
