"""Carries a landing out, or takes it back. Each is written down first, so the next command can finish it."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Literal, NamedTuple

from paw.branches import skipped_hooks, squashes
from paw.errors import PawError
from paw.gates import gate_worktree
from paw.land import merge, rejections
from paw.land.fresh_clone import FreshClone
from paw.land.merge import Step
from paw.land.target import Target
from paw.mail import post
from paw.progress import Progress, quietly
from paw.session import queue
from paw.state import caller, tables
from paw.state.database import Table
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.system.text import listed

MAX_LANDINGS, MAX_SQUASHES = 20, 2000  # that are remembered


class Record(NamedTuple):
    target: str
    old: str
    new: str
    members: Sequence[Sequence[str]]  # agent id, branch, tip, and the commit that brought it in
    squash: bool
    gated: bool
    specs: Sequence[str]  # the files that it closed
    stage: Literal["landing", "landed", "undoing"] = "landing"
    replayed: Sequence[str] = ()  # the branches whose commits landed as copies


class Undone(NamedTuple):
    target: str
    head: str
    was: str
    branches: list[str]
    warnings: list[str]


def _records(project: Project) -> Table[Record]:
    """By the new commit, oldest first."""
    return project.table(tables.LANDINGS, Record)


def spec_files(project: Project, agents: Sequence[Agent]) -> list[str]:
    if not project.governed:
        return []
    from paw.caws import landing

    return landing.spec_files(project, agents)


def carry_out(clone: FreshClone, target: Target, steps: Sequence[Step], squash: bool, gated: bool) -> str:
    """Move the target to the last step's tree, and return its new commit. The caller holds the landing lock."""
    project = clone.project
    agents = [step.work.agent for step in steps]
    made = merge.commits(clone, target.head, target.name, steps, squash)
    members = []
    replayed = []
    for step, commit in zip(steps, made, strict=True):
        members.append((step.work.agent.id, step.work.branch, step.work.tip, commit))
        if step.work.history.must_replay:
            replayed.append(step.work.branch)
    specs = spec_files(project, agents)
    record = Record(target.name, target.head, made[-1], members, squash, gated, specs, replayed=replayed)

    def move() -> None:
        with _making_way(project, agents, record):
            target.move(record.new, "git paw land")

    _recorded(project, record, move)
    return record.new


def undo(project: Project, progress: Progress = quietly) -> Undone:
    """Take back the last landing, provided that its target has not moved since."""
    caller.require_owner(project, "take back a landing")
    with gate_worktree.turn(project, "land", progress):
        settle(project)
        if not (landed := [record for record in _records(project).all() if record.stage == "landed"]):
            raise PawError("there is no landing to take back")
        record = landed[-1]
        target, branches = Target(project, record.target), [branch for _, branch, *_ in record.members]
        if target.head != record.new:
            raise PawError(
                f"{target.name} has moved since {listed(branches)} landed at {record.new[:7]}; use `git revert` instead"
            )
        undoing = record._replace(stage="undoing")
        _recorded(project, undoing, lambda: target.move(record.old, "git paw undo --land", forward=False))
    first = record.members[0][3]
    holding = project.git(
        "for-each-ref", "--format=%(refname:short)", "--contains", first, "refs/heads", "refs/remotes"
    )
    warnings = [f"the landing is still part of {listed(holding.split())}"] if holding else []
    return Undone(record.target, record.old, record.new, branches, warnings)


def settle(project: Project) -> None:
    """Bring the records into line with what git says has happened. The caller holds the landing lock."""
    for record in _records(project).all():
        if record.stage == "landed":
            continue
        tip = project.git.tip(record.target)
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
    def steps() -> None:
        _records(project).put(record.new, record)
        try:
            move()
        finally:
            settle(project)

    with ThreadPoolExecutor(1) as pool:  # Ctrl-C does not reach this thread, so it cannot cut a checkout short
        pool.submit(steps).result()


def _making_way(project: Project, agents: Sequence[Agent], record: Record) -> AbstractContextManager[None]:
    if not record.specs:
        return nullcontext()
    from paw.caws import landing

    return landing.making_way(project, agents, record.target, record.new)


def _present(project: Project, record: Record) -> dict[str, Agent]:
    """By branch, the agents of this landing that are still there."""
    branches = {branch for _, branch, *_ in record.members}
    return {agent.branch: agent for agent in project.agents.all() if agent.branch in branches}


def _finish(project: Project, record: Record) -> None:
    agents, tips = _present(project, record), project.git.refs("refs/heads")
    if project.governed:
        from paw.caws import landing

        for _, branch, _, commit in record.members:
            if branch in agents:
                landing.record_merge(project, agents[branch], record.target, commit)
    with project.db.transaction():
        queue.mark_landed(project, list(agents.values()))
        for name, branch, tip, commit in record.members:
            if record.squash or branch in record.replayed:
                squashes.table(project).put(commit, squashes.Squash(tip))
            if tips.get(f"refs/heads/{branch}", tip) == tip:
                skipped_hooks.table(project).delete(branch)
            if branch not in agents:
                continue
            rejections.withdraw(project, name)
            if tips.get(f"refs/heads/{branch}") != tip:
                project.agents.update_work(name, landed=False)
            elif record.gated:
                rejections.announce_pass(project, name, tip, record.target)
            news = {"merged_branch": branch, "new_main_sha": record.new, "base": record.target}
            post.publish(project, {"type": "agent.advanced-main", "from": SUPERVISOR, **news})
        _records(project).update(record.new, stage="landed")
        for table, most in ((_records(project), MAX_LANDINGS), (squashes.table(project), MAX_SQUASHES)):
            for old in list(table.items())[:-most]:
                table.delete(old)


def _finish_undo(project: Project, record: Record) -> None:
    for _, branch, tip, _ in record.members:
        if not project.git.tip(branch):  # it was deleted as merged, and now nothing else would hold its work
            project.git.run("branch", "--", branch, tip)
    agents = _present(project, record).values()
    if record.specs:
        _reopen(project, record, list(agents))
    with project.db.transaction():
        for agent in agents:  # without `done_tip`, no drive loop lands it again at once
            project.agents.update_work(agent.id, landed=False, done_tip=None)
        _records(project).delete(record.new)


def _reopen(project: Project, record: Record, agents: Sequence[Agent]) -> None:
    """The landing committed each spec as the person had it, so going back deleted or reverted their copy."""
    from paw.caws import binding, lifecycle
    from paw.caws.store import Store

    git = project.git
    if git.current_branch() == record.target:
        listing = ("--literal-pathspecs", "ls-tree", "-z", "--name-only", record.new, "--", *record.specs)
        if committed := git.names(*listing):
            git("--literal-pathspecs", "restore", "--worktree", f"--source={record.new}", "--", *committed)
    for spec in Store(project).specs()[0]:
        if os.path.normpath(spec.file) in record.specs and spec.lifecycle_state == "closed":
            lifecycle.reopen(project, spec.id, "Its landing was taken back")
    for agent in agents:
        binding.bind(project, agent)
