"""Carries a landing out, or takes it back. Each is written down first, so the next command can finish it."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Literal, NamedTuple

from paw.branches import skipped_hooks, squashes
from paw.branches.fresh_clone import FreshClone
from paw.errors import PawError
from paw.gates import gate_worktree
from paw.land import arrivals, merge, rejections
from paw.land.hosted_target import target_named
from paw.land.merge import Step
from paw.land.remote_target import RemoteTarget
from paw.land.target import Target
from paw.progress import Progress, quietly
from paw.session import dependencies
from paw.state import groups, tables
from paw.state.database import Table
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.text import listed

# How many of each are remembered.
MAX_LANDINGS = 20
MAX_SQUASHES = 2000


class _Member(NamedTuple):
    """One branch of a landing."""

    agent_id: str
    branch: str
    tip: str
    commit: str  # the one that brought it in


class Record(NamedTuple):
    target: str
    old: str
    new: str
    members: Sequence[Sequence[str]]  # the fields of each _Member
    squash: bool
    gated: bool
    specs: Sequence[str]  # the files that it closed
    stage: Literal["landing", "landed", "undoing"] = "landing"
    replayed: Sequence[str] = ()  # the branches whose commits landed as copies
    pushed: bool = False  # the target is a remote branch
    former_bases: Mapping[str, str] = {}  # by uid, of the agents that then took the target as theirs
    target_was_done: bool = False  # the target is the branch of an agent that had declared it done

    @property
    def landed(self) -> list[_Member]:
        return [_Member(*member) for member in self.members]

    @property
    def branches(self) -> list[str]:
        return [member.branch for member in self.landed]


class Undone(NamedTuple):
    target: str
    head: str
    was: str
    branches: list[str]
    warnings: list[str]


def _records(project: Project) -> Table[Record]:
    """Return the landings by their new commit, oldest first."""
    return project.table(tables.LANDINGS, Record)


def spec_files(project: Project, agents: Sequence[Agent]) -> list[str]:
    """List the files of the specs that landing these agents closes."""
    if not project.governed:
        return []
    from paw.caws import landing

    return landing.spec_files(project, agents)


def carry_out(
    clone: FreshClone, target: Target | RemoteTarget, steps: Sequence[Step], squash: bool, gated: bool
) -> str:
    """Move the target to the last step's tree, and return its new commit. The caller holds the landing lock."""
    project = clone.project
    agents = [step.work.agent for step in steps]
    made = merge.commits(clone, steps[0].onto, target.name, steps, squash)
    members = []
    replayed = []
    for step, commit in zip(steps, made, strict=True):
        work = step.work
        members.append(_Member(work.agent.id, work.branch, work.tip, commit))
        if work.history.must_replay:
            replayed.append(work.branch)
    record = Record(
        target=target.name,
        old=target.head,
        new=made[-1],
        members=members,
        squash=squash,
        gated=gated,
        specs=spec_files(project, agents),
        replayed=replayed,
        pushed=isinstance(target, RemoteTarget),
        target_was_done=any(one.work.done_tip == target.head for one in _owners(project, target.name)),
    )

    def move() -> None:
        with _making_way(project, agents, record):
            target.move(record.new, "git paw land")

    _recorded(project, record, move)
    return record.new


def undo(project: Project, progress: Progress = quietly) -> Undone:
    """Take back the last landing, provided that its target has not moved since."""
    with gate_worktree.turn(project, "land", progress):
        settle(project)
        record = last(project)
        if not record:
            raise PawError("there is no landing to take back")
        if record.pushed:
            raise PawError(f"the last landing was pushed to {record.target}, so others may have it; use `git revert`")
        target = target_named(project, record.target)
        if target.head != record.new:
            raise PawError(
                f"{target.name} has moved since {listed(record.branches)} landed at {record.new[:7]}; "
                "use `git revert` instead"
            )
        move_back = partial(target.move, record.old, "git paw undo --land", forward=False)
        _recorded(project, record._replace(stage="undoing"), move_back)

    warnings = []
    holders = _branches_holding(project, record.landed[0].commit)
    if holders:
        warnings.append(f"the landing is still part of {listed(holders)}")
    return Undone(record.target, record.old, record.new, record.branches, warnings)


def last(project: Project) -> Record | None:
    """Return the newest landing that stands."""
    for record in reversed(_records(project).all()):
        if record.stage == "landed":
            return record
    return None


def tips_landed(project: Project, branch: str) -> list[str]:
    """List the commits at which a branch has landed lately."""
    tips = []
    for record in _records(project).all():
        tips += [member.tip for member in record.landed if member.branch == branch]
    return tips


def _branches_holding(project: Project, commit: str) -> list[str]:
    """Name the local and remote branches that contain the commit."""
    options = ("--format=%(refname:short)", "--contains", commit)
    return project.git("for-each-ref", *options, "refs/heads", "refs/remotes").split()


def settle(project: Project) -> None:
    """Bring the records into line with what git says has happened. The caller holds the landing lock."""
    for record in _records(project).all():
        if record.stage == "landed":
            continue
        folder = "refs/remotes" if record.pushed else "refs/heads"
        tip = project.git.commit_of(f"{folder}/{record.target}")
        holds = bool(tip) and project.git.is_ancestor(record.new, str(tip))
        if holds and record.stage == "landing":
            _finish(project, record)
        elif holds:
            _records(project).update(record.new, stage="landed")
        elif record.stage == "undoing":
            _finish_undo(project, record)
        elif tip != record.old:  # until then, the git of a killed command may yet get there
            _records(project).delete(record.new)


def _recorded(project: Project, record: Record, move: Callable[[], None]) -> None:
    """Write the record down, move the target, and record how that went."""

    def steps() -> None:
        _records(project).put(record.new, record)
        try:
            move()
        finally:
            settle(project)

    with ThreadPoolExecutor(1) as pool:  # Ctrl-C does not reach this thread, so it cannot cut a checkout short
        pool.submit(steps).result()


def _making_way(project: Project, agents: Sequence[Agent], record: Record) -> AbstractContextManager[None]:
    """Keep the person's copies of the closed specs from blocking the move."""
    if not record.specs or record.pushed:
        return nullcontext()
    from paw.caws import landing

    return landing.making_way(project, agents, record.target, record.new)


def _present(project: Project, record: Record) -> dict[str, Agent]:
    """Return the agents of this landing that are still there, by branch."""
    branches = record.branches
    return {agent.branch: agent for agent in project.agents.all() if agent.branch in branches}


def _owners(project: Project, branch: str) -> list[Agent]:
    """List the agent that works on a branch, if there is one."""
    return [agent for agent in project.agents.all() if agent.branch == branch]


def _keep_target_done(project: Project, record: Record, commit: str) -> None:
    """Let an agent stay done when a landing, or its undoing, has moved its branch to `commit`."""
    if record.target_was_done and project.git.tip(record.target) == commit:
        for owner in _owners(project, record.target):
            project.agents.update_work(owner.id, done_tip=commit)


def _finish(project: Project, record: Record) -> None:
    """Record that the target has moved, and tell the agents."""
    agents = _present(project, record)
    tips = project.git.refs("refs/heads")
    if project.governed:
        _record_merges(project, record, agents)
    arrivals.prepare_unstacking(project, record.branches, record.new)
    _keep_target_done(project, record, record.new)

    with project.db.transaction():
        former_bases = arrivals.record(project, list(agents.values()), record.target, record.new)
        for member in record.landed:
            tip = tips.get(f"refs/heads/{member.branch}")
            if record.squash or member.branch in record.replayed:
                squash = squashes.Squash(member.tip, complete=member.branch not in record.replayed)
                squashes.record(project, member.commit, squash)
            if tip is None or tip == member.tip:
                skipped_hooks.table(project).delete(member.branch)
                former_bases |= arrivals.unstack(project, member.branch, record.target)
            if member.branch in agents:
                _announce(project, record, member, has_moved_on=tip != member.tip)
        _records(project).update(record.new, stage="landed", former_bases=former_bases)
        _keep_newest(_records(project), MAX_LANDINGS)
        _keep_newest(squashes.table(project), MAX_SQUASHES)


def _record_merges(project: Project, record: Record, agents: dict[str, Agent]) -> None:
    """Enter each merge in the governance log."""
    from paw.caws import landing

    for member in record.landed:
        agent = agents.get(member.branch)
        if agent:
            landing.record_merge(project, agent, record.target, member.commit)


def _announce(project: Project, record: Record, member: _Member, has_moved_on: bool) -> None:
    """Tell an agent that its work passed, and all agents that the target has moved."""
    rejections.withdraw(project, member.agent_id)
    if has_moved_on:
        project.agents.update_work(member.agent_id, landed=False)
    elif record.gated:
        rejections.announce_pass(project, member.agent_id, member.tip, record.target)
    arrivals.announce(project, member.branch, record.target, record.new)


def _keep_newest(table: Table[Any], count: int) -> None:
    keys = list(table.items())
    for key in keys[:-count]:
        table.delete(key)


def _finish_undo(project: Project, record: Record) -> None:
    """Bring back the branches and specs of a landing that the target no longer has."""
    for member in record.landed:
        # If it was deleted as merged, nothing else holds its work now.
        if not project.git.tip(member.branch):
            project.git.run("branch", "--", member.branch, member.tip)

    _keep_target_done(project, record, record.old)
    agents = list(_present(project, record).values())
    if record.specs:
        _restore_spec_files(project, record)
        _reopen_specs(project, record, agents)
    with project.db.transaction():
        for other in project.agents.all():
            if other.uid in record.former_bases and other.base == record.target:
                project.agents.update(other.id, base=record.former_bases[other.uid])
        for agent in agents:  # without `done_tip`, no drive loop lands it again at once
            project.agents.update_work(agent.id, landed=False, done_tip=None)
        groups.reopen(project, record.branches)
        dependencies.wait_again(project, agents)
        _records(project).delete(record.new)


def _restore_spec_files(project: Project, record: Record) -> None:
    """Put back the person's copy of each spec. The landing committed it, so going back deleted or reverted it."""
    git = project.git
    if git.current_branch() != record.target:
        return
    committed = git.names("--literal-pathspecs", "ls-tree", "-z", "--name-only", record.new, "--", *record.specs)
    if committed:
        git("--literal-pathspecs", "restore", "--worktree", f"--source={record.new}", "--", *committed)


def _reopen_specs(project: Project, record: Record, agents: Sequence[Agent]) -> None:
    from paw.caws import binding, lifecycle
    from paw.caws.store import Store

    specs = Store(project).specs()[0]
    for spec in specs:
        was_landed = os.path.normpath(spec.file) in record.specs
        if was_landed and spec.lifecycle_state == "closed":
            lifecycle.reopen(project, spec.id, "Its landing was taken back")
    for agent in agents:
        binding.bind(project, agent)
