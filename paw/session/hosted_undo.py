"""`undo` and `forget` for work that is or was on another machine, which has the fuller checkpoints."""

import os
import shlex
import threading
from collections.abc import Sequence
from contextlib import suppress

from paw.checkpoints import checkpoints, of_hosts
from paw.checkpoints.checkpoints import Checkpoint
from paw.errors import PawError, Unreachable
from paw.link import records
from paw.link.calls import Remote
from paw.session import forgetting, origins, undo
from paw.state import names, tables
from paw.state.project import Project
from paw.system.run import parallel_map
from paw.worktree import naming

REDIAL_SECONDS = 3


def host_of(project: Project, name: str) -> str | None:
    """Name the host that has this agent, or that had it last and is still there."""
    present = names.find(project.agents.all(), name)
    if present:
        return present.host
    known = undo.of_agent(project, name)
    if known and known[0].host in project.config.hosts:
        return known[0].host
    return None


def listed(project: Project, name: str | None) -> list[Checkpoint]:
    """List the checkpoints of one agent or of all, newest first: those here, and those of hosts that answer."""
    here = undo.of_agent(project, name) if name else checkpoints.listed(project)
    if name:
        hosts = {host_of(project, name)}
    else:
        hosts = {agent.host for agent in project.agents.all()} | {checkpoint.host for checkpoint in here}
    configured = [host for host in hosts if host and host in project.config.hosts]
    there = []
    for found in parallel_map(lambda host: _if_it_answers(project, host, name), configured):
        there += found
    if not there:
        return here
    return sorted([*there, *here], key=lambda checkpoint: checkpoint.order, reverse=True)


def _if_it_answers(project: Project, host: str, name: str | None) -> list[Checkpoint]:
    """List a host's checkpoints. One whose last try failed is dialled again, but hardly waited for."""
    link = records.links(project).get(host)
    if not link or not link.trouble:
        with suppress(Unreachable):
            return _of_host(project, host, name)
        return []

    found = []

    def ask() -> None:
        with suppress(PawError):
            found.extend(_of_host(project, host, name))

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(REDIAL_SECONDS)
    return list(found)


def _of_host(project: Project, host: str, name: str | None) -> list[Checkpoint]:
    """List a host's checkpoints. None may pass for one of the hub's own, which are told from them by id."""
    found = Remote(project, host).run(on_this_host, name)
    own = {checkpoint.id for checkpoint in checkpoints.listed(project)}
    return [checkpoint._replace(host=host) for checkpoint in found if checkpoint.id not in own]


def on_this_host(project: Project, name: str | None) -> list[Checkpoint]:
    return undo.of_agent(project, name) if name else checkpoints.listed(project)


def restore(project: Project, name: str, to: str | None) -> undo.Restored:
    """Restore on the host. A former agent comes to this machine instead if `to` names the hub's own checkpoint."""
    host = host_of(project, name)
    if not host:
        return undo.undo(project, name, to)
    present = names.find(project.agents.all(), name)
    own = undo.of_agent(project, name)
    if present:
        restored = _undo_on(Remote(project, host), present.branch, to)
        project.agents.update_work(present.id, done_tip=None, landed=False)
        return restored
    if to is not None and any(checkpoint.id.startswith(to) for checkpoint in own):
        restored = undo.undo(project, name, to)
        _place(project, own[0], None)
        return restored
    try:
        return _restore_former(Remote(project, host), own[0], to)
    except PawError as error:
        way = f"git paw undo {shlex.quote(own[0].branch)} --to {own[0].id}"
        raise type(error)(f"{error}\nTo restore here what this machine has of it: {way}") from error


def _restore_former(host: Remote, own: Checkpoint, to: str | None) -> undo.Restored:
    """Bring a removed agent's worktree back on its host. The hub is made ready first, since the link may be lost."""
    project = host.project
    if not host.run(on_this_host, own.branch):
        raise PawError(f"{host.host} has no checkpoint of {own.branch}")
    tip = project.git.tip(own.branch)
    if tip and tip not in (own.tip, own.head):  # its next agent would take the person's commits off the branch
        raise PawError(f"{own.branch} has been changed here since it left {host.host}; rename the branch to keep that")
    if not tip:
        project.git("update-ref", "--create-reflog", f"refs/heads/{own.branch}", own.tip or own.head, "")
    _place(project, own, host.host)
    return _undo_on(host, own.branch, to)


def _undo_on(host: Remote, branch: str, to: str | None) -> undo.Restored:
    """Restore on a host, from a checkpoint of its own or from the hub's of a worktree that it has lost."""
    project = host.project
    lost = _last_lost(host, branch) if to is None else _named_here(host, branch, to)
    if not lost:
        return host.run(undo.undo, branch, to)._replace(host=host.host)
    commit = project.git("rev-parse", lost.ref)
    restored = host._replace(commits=[commit]).run(undo_from_hub, lost, commit)
    checkpoints.amend(project, lost, restored=True)
    return restored._replace(checkpoint=restored.checkpoint._replace(id=lost.id), host=host.host)


def _named_here(host: Remote, branch: str, to: str) -> Checkpoint | None:
    """Return the hub's checkpoint that `to` names. A host gets none but those of its own worktrees."""
    matching = [one for one in undo.of_agent(host.project, branch) if to and one.id.startswith(to)]
    if len(matching) > 1:
        raise PawError(f"'{to}' names {len(matching)} checkpoints; see `git paw undo --list {shlex.quote(branch)}`")
    if matching and matching[0].host != host.host:
        raise PawError(f"that checkpoint is on this machine, and {branch} is on {host.host}; remove the agent first")
    return matching[0] if matching else None


def _last_lost(host: Remote, branch: str) -> Checkpoint | None:
    """Return the hub's newest checkpoint if it is of a lost worktree, and the host has saved no worktree since."""
    for own in undo.of_agent(host.project, branch)[:1]:
        if own.reason == of_hosts.LOST and own.host == host.host and not own.restored:
            of_worktrees = [one for one in host.run(on_this_host, branch) if one.worktree_id]
            if all(one.at < own.at for one in of_worktrees):
                return own
    return None


def undo_from_hub(project: Project, given: Checkpoint, commit: str) -> undo.Restored:
    """On a host: make a copy of one of the hub's checkpoints, and restore that."""
    path = naming.worktree_paths(project, given.branch)[0]
    copy = given._replace(id=os.urandom(4).hex(), path=str(path), host=None)
    checkpoints.write(project, copy, [commit])
    return undo.undo(project, given.branch, copy.id)


def _place(project: Project, own: Checkpoint, host: str | None) -> None:
    """Record on which machine a branch's next agent finds its worktree."""
    project.table(tables.BASES, origins.Base).put(own.branch, origins.Base(own.base, host))


def choose(project: Project, asked: Sequence[str]) -> list[Checkpoint]:
    """Return the checkpoints that `forget` would delete, on every machine that answers."""
    return forgetting.choose(project, asked, listed(project, None))


def forget(project: Project, doomed: Sequence[Checkpoint]) -> int:
    """Delete checkpoints wherever they are, and return how many bytes lay beside them."""
    own = {checkpoint.id for checkpoint in checkpoints.listed(project)}
    freed = 0
    for host in {checkpoint.host for checkpoint in doomed if checkpoint.host and checkpoint.id not in own}:
        theirs = [checkpoint for checkpoint in doomed if checkpoint.host == host and checkpoint.id not in own]
        freed += Remote(project, host).run(forgetting.forget, theirs)
    return freed + forgetting.forget(project, [checkpoint for checkpoint in doomed if checkpoint.id in own])
