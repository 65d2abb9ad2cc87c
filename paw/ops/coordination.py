"""Operations that read the log and the board: events, inboxes, intents and learnings."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from paw.errors import Forbidden
from paw.mail import board, deliveries, inbox, log, members, post
from paw.mail.log import Entry
from paw.ops.messages import Seq
from paw.ops.operation import operation
from paw.state import groups
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR
from paw.state.project import Project

if TYPE_CHECKING:
    from paw.mail.learnings import Section

_REGIONS = {
    "function": "fn:{name}",
    "class": "class:{name}",
    "block": "block:{anchor}",
    "range": "lines:{start_line}-{end_line}",
}


class Intent(NamedTuple):
    branch_id: str
    files: list[str]
    regions: list[list[str]]  # those of each file
    summary: str
    published_at: int
    valid_for_seconds: int


class Roster(NamedTuple):
    agents: list[dict[str, Any]]  # each member's last report
    wave: dict[str, Any]


@operation("anyone", "reads")
def roster(project: Project, caller: Caller) -> Roster:
    """Return what each member last reported, and how the wave stands."""
    rivals = groups.rival_ids(project, caller.member)
    rows = [row for row in board.members(project) if row["agent_id"] not in rivals]
    return Roster(rows, board.wave(project))


@operation("anyone", "reads")
def intents(project: Project, caller: Caller) -> list[Intent]:
    """List the files that agents have said they are about to change."""
    return [_described(member, one) for member, one in _intents_for(project, caller).items()]


@operation("anyone", "reads")
def intent(project: Project, caller: Caller, branch_id: str) -> Intent | None:
    """List the files that one agent has said it is about to change."""
    member = members.on_the_wire(project, branch_id)
    found = _intents_for(project, caller).get(member)
    return _described(member, found) if found else None


@operation("anyone", "reads")
def learned(project: Project, caller: Caller) -> list["Section"]:
    """List what sessions in this repository have learned, by category."""
    from paw.mail import learnings  # the helpers import this module, and none of them needs that

    return learnings.sections(project, without=groups.rival_ids(project, caller.member))


@operation("anyone", "reads")
def wait_for_events(project: Project, caller: Caller, since: Seq = 0, timeout_seconds: float = 30) -> dict[str, Any]:
    """Read the session's events after `since`, waiting up to 60 s for one. Pass `last_seq` to the next call."""
    return post.await_events(project, since, caller.member, timeout_seconds, caller.hung_up)


@operation("anyone", "reads")
def events(project: Project, caller: Caller, since: int, wait: float = 0) -> dict[str, Any]:
    """Read the next page of the log, less what is in other members' inboxes."""
    entries = _awaited(project, caller, lambda: post.events(project, since, caller.member), wait)
    return post.events_page(project, entries, since)


@operation("member", "reads")
def protocol_inbox(project: Project, caller: Caller, owner: str, since: int, wait: float = 0) -> list[Entry]:
    """Read the next page of an inbox, as the protocol knows it. A worker reads only its own."""
    if caller.member not in (SUPERVISOR, owner):
        raise Forbidden(f"{caller.member} may not read the inbox of {owner}")
    return _awaited(project, caller, lambda: post.inbox(project, owner, since), wait)


@operation("member", "reads")
def own_inbox(project: Project, caller: Caller, since: int) -> list[Entry]:
    """Read the next page of the caller's inbox, free text included."""
    return list(inbox.page(project, caller.speaker, since))


@operation("member", "writes")
def mark_seen(project: Project, caller: Caller, seqs: Iterable[int]) -> None:
    """Keep messages that the caller has read by itself from being delivered to it again."""
    deliveries.read_already(project, caller.member, set(seqs))


@operation("member", "writes")
def watch(project: Project, caller: Caller, member: str, folder: str, cli: str) -> None:
    """Have the radar watch a worktree that git-paw did not make."""
    path = os.path.realpath(folder)
    agent = project.agents.get(caller.member)
    if agent and (agent.id, agent.path) != (member, path):
        raise Forbidden("a worker may register only its own worktree")
    watched = board.watched(project)
    if not watched.get(path):
        watched.put(path, board.Watched(member, cli, log.head(project.db)))


def _intents_for(project: Project, caller: Caller) -> dict[str, board.Intent]:
    """Return the live intents, less those of the caller's rivals."""
    rivals = groups.rival_ids(project, caller.member)
    return {member: one for member, one in board.live_intents(project).items() if member not in rivals}


def _awaited(project: Project, caller: Caller, read: Callable[[], list[Entry]], wait: float) -> list[Entry]:
    return project.db.until(read, min(wait, post.MAX_WAIT_SECONDS), caller.hung_up)


def _described(member: str, announced: board.Intent) -> Intent:
    files = []
    regions = []
    for entry in announced.files:
        if isinstance(entry, str):
            entry = {"path": entry, "regions": []}
        files.append(entry["path"])
        regions.append([_REGIONS[region["kind"]].format(**region) for region in entry["regions"]])
    return Intent(member, files, regions, announced.summary, int(announced.published_at), announced.valid_for_seconds)
