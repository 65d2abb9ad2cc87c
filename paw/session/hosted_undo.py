"""`undo` and `forget` for work that is or was on another machine, which has the fuller checkpoints."""

import shlex
import threading
from collections.abc import Sequence
from contextlib import suppress

from paw.checkpoints import checkpoints
from paw.checkpoints.checkpoints import Checkpoint
from paw.errors import PawError, Unreachable
from paw.link import records
from paw.link.calls import Remote
from paw.session import forgetting, origins, undo
from paw.state import names, tables
from paw.state.project import Project
from paw.system.run import parallel_map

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
    names_own = to is not None and any(checkpoint.id.startswith(to) for checkpoint in own)
    if present and names_own:
        raise PawError(f"that checkpoint is on this machine, and {present.branch} is on {host}; remove the agent first")
    if present:
        restored = Remote(project, host).run(undo.undo, present.branch, to)
        project.agents.update_work(present.id, done_tip=None, landed=False)
        return restored._replace(host=host)
    if names_own:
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
    return host.run(undo.undo, own.branch, to)._replace(host=host.host)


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
