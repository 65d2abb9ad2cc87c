"""`undo` and `forget` for work that is or was on another machine, which has the fuller checkpoints."""

import threading
from collections.abc import Sequence
from contextlib import suppress

from paw.checkpoints import checkpoints
from paw.checkpoints.checkpoints import Checkpoint
from paw.errors import PawError, Unreachable
from paw.link import records
from paw.link.calls import Remote
from paw.session import forgetting, plan, undo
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
    found = Remote(project, host).run(on_this_host, name)
    return [checkpoint._replace(host=host) for checkpoint in found]


def on_this_host(project: Project, name: str | None) -> list[Checkpoint]:
    return undo.of_agent(project, name) if name else checkpoints.listed(project)


def restore(project: Project, name: str, to: str | None) -> undo.Restored:
    """Restore on the host. A former agent comes to this machine instead if `to` names the hub's own checkpoint."""
    host = host_of(project, name)
    present = names.find(project.agents.all(), name)
    own = undo.of_agent(project, name)
    names_own = to is not None and any(checkpoint.id.startswith(to) for checkpoint in own)
    if not host or (names_own and not present):
        return undo.undo(project, name, to)
    branch = present.branch if present else own[0].branch
    if names_own:
        raise PawError(f"that checkpoint is on this machine, and {branch} is on {host}; remove the agent first")
    try:
        restored = Remote(project, host).run(undo.undo, branch, to)
    except PawError as error:
        if present:
            raise
        way = f"git paw undo {branch} --to {own[0].id}"
        raise type(error)(f"{error}\nTo restore here what this machine has of it: {way}") from error

    if present:
        project.agents.update_work(present.id, done_tip=None, landed=False)
    else:
        _remember(project, own[0], host)
    return restored._replace(host=host)


def _remember(project: Project, own: Checkpoint, host: str) -> None:
    """Bring the branch back here too, and have its next agent go to its worktree."""
    if not project.git.tip(own.branch):
        project.git("update-ref", "--create-reflog", f"refs/heads/{own.branch}", own.tip or own.head, "")
    project.table(tables.BASES, plan.Base).put(own.branch, plan.Base(own.base, host))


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
