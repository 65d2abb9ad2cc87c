"""Operations on free-text messages: to a member, who is told, or on a topic, which readers pull.

Any member may write to any other, under its own name. `prompts` has the other half of that rule.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, NamedTuple

from paw.delivery import wake
from paw.errors import PawError, Unreachable, UsageError
from paw.mail import deliveries, members, topics
from paw.ops import agents
from paw.ops.operation import Between, once, operation
from paw.state.caller import Caller, descendants
from paw.state.model import SUPERVISOR
from paw.state.project import Project

Seq = Annotated[int, Between(0, (1 << 62) - 1)]


class Sent(NamedTuple):
    agent_id: str
    seq: int | None  # None for a repeat of a call that has sent it already
    state: str


class Published(NamedTuple):
    stream: str
    seq: int | None


@operation("member", "reads")
def children(project: Project, caller: Caller) -> list[str]:
    """List the ids of the caller's descendants. Every agent is the supervisor's."""
    own = project.agents.get(caller.speaker)
    found = descendants(project, own.id) if own else project.agents.all()
    if own and project.is_hosted:
        with suppress(Unreachable):  # only the hub has those that are queued
            found = agents.children(project, caller, own)
    if not found:
        raise PawError(f"{caller.speaker} has added no agents")
    return [child.id for child in found]


@operation("member", "reads")
def parent(project: Project, caller: Caller) -> str:
    """Return the id of whoever added the caller."""
    own = project.agents.get(caller.speaker)
    if not own:
        raise UsageError("only an agent has a parent; run this in its worktree")
    if own.parent and project.agents.get(own.parent):
        return own.parent
    return SUPERVISOR


@operation("member", "reads")
def recipient(project: Project, caller: Caller, name: str) -> str:
    """Return the id of the member that a name stands for. On a host it stays a name, which only the hub can judge."""
    if project.is_hosted:
        return name
    return members.require(project, name)


@operation("member", "writes")
def send(project: Project, caller: Caller, to: str, text: str, thread: str | None = None) -> Sent:
    """Send a message to an agent's inbox, or to `supervisor`. An agent's CLI is told as soon as it can be."""
    project.require_session()
    [sent] = send_all(project, caller, [recipient(project, caller, to)], text, thread)
    return sent


@operation("member", "writes")
def send_all(
    project: Project,
    caller: Caller,
    member_ids: Sequence[str],
    text: str,
    thread: str | None = None,
    reply_to: str | None = None,
    quiet: bool = False,
) -> list[Sent]:
    """Send one message to all of these members or to none. With `quiet`, only leave it in their inboxes."""
    member_ids = [name if project.agents.get(name) else members.require(project, name) for name in member_ids]
    seqs = {}

    def write() -> None:
        with project.db.transaction():
            for member in member_ids:
                seqs[member] = topics.send(project, member, text, caller.speaker, thread, reply_to, quiet)

    once(project, caller, write)
    sent = [_standing(project, member, seqs.get(member), quiet) for member in member_ids]
    wake.ensure(project)
    return sent


@operation("member", "writes")
def publish(
    project: Project, caller: Caller, topic: str, text: str, thread: str | None = None, *, reply_to: str | None = None
) -> Published:
    """Publish on a topic. It wakes nobody."""
    seq = once(project, caller, lambda: topics.publish(project, topic, text, caller.speaker, thread, reply_to))
    return Published(topic, seq)


@operation("member", "reads")
def peek(
    project: Project, caller: Caller, topic: str | None, thread: str | None, since: int | None, wait: float = 0
) -> topics.Page:
    """Read a topic, or with None the caller's inbox, and mark nothing. Wait up to `wait` seconds for a message."""
    stream = topics.INBOX + caller.speaker if topic is None else topic

    def page() -> topics.Page:
        return topics.read(project, caller.speaker, stream, thread, since)

    if wait:
        project.db.until(lambda: page().messages, wait, caller.hung_up)
        if caller.hung_up():
            raise PawError("the caller has gone, so nothing is marked as read")
    return page()


@operation("member", "writes")
def acknowledge(project: Project, caller: Caller, messages: Sequence[topics.Message], thread: str | None) -> None:
    """Mark these messages as read."""
    topics.acknowledge(project, caller.speaker, messages, thread)


@operation("member", "writes")
def acknowledge_all(project: Project, caller: Caller, topic: str) -> int:
    """Mark all of a topic as read, and return how many messages that was."""
    return once(project, caller, lambda: topics.acknowledge_all(project, caller.speaker, topic)) or 0


@operation("member", "writes")
def read(
    project: Project, caller: Caller, topic: str | None = None, thread: str | None = None, since: Seq | None = None
) -> topics.Page:
    """Read your unread messages, or a topic's, and mark them as read. With `since`, read all after that, unmarked."""
    page = peek(project, caller, topic or None, thread, since)
    if since is None:
        acknowledge(project, caller, page.messages, thread)
    return page


@operation("member", "reads")
def list_topics(project: Project, caller: Caller, *, system: bool = False) -> list[topics.Topic]:
    """List the topics, with how many messages each has and how many you have not read."""
    return topics.listing(project, caller.speaker, system)


def _standing(project: Project, member: str, seq: int | None, quiet: bool) -> Sent:
    if quiet or not project.agents.get(member):
        return Sent(member, seq, "in the inbox")
    if not seq:
        return Sent(member, seq, "queued")
    return Sent(member, seq, deliveries.outcome(project, seq).state)
