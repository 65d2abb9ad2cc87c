"""The first half of a removal: check that the agents may go, checkpoint them, and only then mark them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from paw.checkpoints import git_state, of_hosts, shelving
from paw.errors import PawError, Unreachable
from paw.link import calls, records, snapshots
from paw.link.calls import Remote, beside_agent
from paw.state import groups, tables
from paw.state.database import Table
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.git import git_dir
from paw.system.run import parallel_map
from paw.system.text import counted
from paw.worktree import worktrees
from paw.worktree.snapshot import Snapshot

MAX_SHOWN = 20  # of the uncommitted changes that keep an agent from being removed


class Leaving(NamedTuple):
    """Recorded with the phase `removing`, once the checkpoint is stored."""

    checkpoint: str | None
    unsaved: Sequence[str]
    aside: Sequence[str]  # the paths that may hold an only copy
    off_branch: str | None
    purge: bool
    stays: str | None = None
    abandoned: bool = False  # its host is gone for good
    with_branch: bool = False  # it is an attempt that lost, so its branch goes too, merged or not


def table(project: Project) -> Table[Leaving]:
    return project.table(tables.LEAVING, Leaving)


@beside_agent
def unsaved(project: Project, agent: Agent) -> list[str]:
    """List the uncommitted work in an agent's worktree."""
    if agent.phase == "removing" or not worktrees.checked_out(project, agent.worktree):
        return []
    seen = shelving.look(project, agent)
    if not seen:
        return ["(all of it, since git cannot read the worktree)"]
    return [*_uncommitted(agent, seen), *seen.unheld, *shelving.busy_submodules(project, agent, seen)]


def _uncommitted(agent: Agent, seen: Snapshot) -> list[str]:
    """List the changed files, and the edits that an unfinished operation has put away."""
    autostashes = git_state.autostashes(git_dir(agent.worktree))
    return [*seen.changed, *(f"(the autostash {commit[:7]})" for commit in autostashes)]


def reasons_to_stay(project: Project, agents: Sequence[Agent], keep_all: bool = False) -> dict[str, str]:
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


def check(project: Project, agents: Sequence[Agent], staying: dict[str, str], force: bool) -> None:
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


def check_for_hub(project: Project, agents: list[Agent], force: bool, keep_worktree: bool) -> None:
    """On a host: refuse as `remove` would, and have the hub sent the present state of these worktrees."""
    check(project, agents, reasons_to_stay(project, agents, keep_worktree), force)
    snapshots.request(project, agents)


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


def save(
    project: Project, agents: Sequence[Agent], reason: str, staying: dict[str, str], with_branches: bool = False
) -> None:
    """Checkpoint them all. Only if that works for every one are they marked for removal."""
    unmarked = [agent for agent in agents if agent.phase != "removing"]
    saved_records = parallel_map(lambda agent: _save_one(project, agent, reason, staying.get(agent.id)), unmarked)
    with project.db.transaction():
        for agent, record in zip(unmarked, saved_records, strict=True):
            lost = agent.created_branch and groups.has_lost(project, agent)
            table(project).put(agent.id, record._replace(with_branch=with_branches or lost))
            project.agents.update(agent.id, phase="removing")


def _save_one(project: Project, agent: Agent, reason: str, stays: str | None) -> Leaving:
    """Checkpoint an agent, unless its worktree stays. Return what the rest of its removal needs to know."""
    record = Leaving(checkpoint=None, unsaved=[], aside=[], off_branch=None, purge=reason == "purge", stays=stays)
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
    tip = project.git.tip(agent.branch) if agent.host else checkpoint.tip  # the branch here may not have followed
    if checkpoint.head != tip:
        record = record._replace(off_branch=checkpoint.head)
    if seen:
        record = record._replace(unsaved=_uncommitted(agent, seen), aside=shelving.suspects(seen, checkpoint))
    return record
