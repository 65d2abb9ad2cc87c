"""Free-text messages, on named topics and in each member's own inbox, with a read position per reader.

Totals and threads are kept current as messages arrive, so that nothing here scans the log.
"""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from paw.errors import Forbidden, PawError, UsageError
from paw.mail import board, deliveries, inbox, log, members
from paw.state import groups, tables
from paw.state.database import Table
from paw.state.model import SUPERVISOR
from paw.state.project import Project
from paw.system.text import one_line, stamp

TYPE = inbox.FREE_TEXT
INBOX = "inbox:"
SYSTEM = "_system."
MAX_CHARACTERS = 1_000_000
MAX_NAME_LENGTH = 200
PAGE = 1000
PAGE_CHARACTERS = 4_000_000


class Message(NamedTuple):
    id: str
    seq: int
    stream: str
    body: str
    sender_id: str
    sender_name: str
    thread_id: str | None
    reply_to: str | None  # where its sender would like answers to go
    created_at: str
    type: str = TYPE  # an inbox also holds feedback, answers, questions and blocks


class Page(NamedTuple):
    messages: list[Message]
    more: bool


class Topic(NamedTuple):
    name: str
    total: int
    unread: int


class _Tally(NamedTuple):
    total: int = 0
    seq: int = 0  # of the newest


class _Position(NamedTuple):
    """How far one reader has read in one stream."""

    seq: int = 0
    read: int = 0  # how many
    threads: Mapping[str, int] = {}  # those read beyond `seq`
    uid: str = ""  # of the agent whose position it is

    def has_read(self, message: Message) -> bool:
        return message.seq <= self.reached(message.thread_id)

    def reached(self, thread: str | None) -> int:
        """Return the sequence number up to which a thread, or else the stream, has been read."""
        return max(self.seq, self.threads.get(thread or "", 0))


def publish(
    project: Project,
    topic: str,
    text: str,
    sender: str = SUPERVISOR,
    thread: str | None = None,
    reply_to: str | None = None,
) -> int:
    """Add a message to a topic, and return its sequence number. It wakes nobody."""
    if topic.startswith(INBOX):
        raise UsageError("an inbox is not a topic; use `msg send`")
    if topic.startswith(SYSTEM) and sender != SUPERVISOR:
        raise Forbidden(f"a worker may not publish to {SYSTEM}* topics")
    return _append(project, topic, text, sender, thread, reply_to)


def send(
    project: Project,
    recipient: str,
    text: str,
    sender: str = SUPERVISOR,
    thread: str | None = None,
    reply_to: str | None = None,
    quiet: bool = False,
) -> int:
    """Put a message in a member's inbox and, unless `quiet`, queue it for that agent's CLI. Return its number."""
    members.refuse_rivals(project, sender, recipient)
    with project.db.transaction():
        seq = _append(project, INBOX + recipient, text, sender, thread, reply_to)
        if quiet or not project.agents.get(recipient):
            return seq
        heading = f"Message from {sender}"
        if thread:
            heading += f", thread {thread}"
        if reply_to:
            heading += f", reply to {reply_to}"
        from_person = sender == SUPERVISOR
        deliveries.queue(project, recipient, f"{heading}: {text}", sender, from_person=from_person, seq=seq)
        if from_person:
            board.close_questions(project, recipient)
    return seq


def read(project: Project, reader: str, stream: str, thread: str | None = None, since: int | None = None) -> Page:
    """Return the oldest unread messages or, given `since`, all those after it. Reading marks nothing."""
    _check_reader(reader, stream)
    messages: list[Message] = []
    size = 0
    for message in scan(project, reader, stream, thread, since):
        if len(messages) == PAGE or size > PAGE_CHARACTERS:
            return Page(messages, True)
        messages.append(message)
        size += len(message.body)
    return Page(messages, False)


def scan(
    project: Project, reader: str, stream: str, thread: str | None = None, since: int | None = None
) -> Iterator[Message]:
    """Yield what `read` shows, however much it is."""
    position = _position(project, reader, stream) if since is None else _Position(seq=since)
    after = position.reached(thread)
    if stream.startswith(INBOX):
        after = max(after, inbox.start(project, stream.removeprefix(INBOX)))
    rivals = groups.rival_ids(project, reader)
    for entry in _entries(project, stream, thread, after):
        message = _message(entry, stream)
        if not position.has_read(message) and entry.sender not in rivals:
            yield message


def acknowledge(project: Project, reader: str, messages: Sequence[Message], thread: str | None = None) -> None:
    """Mark as read a page that `read` gave for this thread, or for the whole stream."""
    if not messages:
        return
    last = messages[-1]
    with project.db.transaction():
        old = _position(project, reader, last.stream)
        seq = old.seq
        threads = dict(old.threads)
        if thread:
            threads[thread] = max(last.seq, threads.get(thread, 0))
        else:
            seq = max(last.seq, seq)
        newly_read = sum(not old.has_read(message) for message in messages)
        position = _Position(
            seq=seq,
            read=old.read + newly_read,
            threads={name: reached for name, reached in threads.items() if reached > seq},
            uid=_uid(project, reader),
        )
        _positions(project, reader).put(last.stream, position)
        deliveries.read_already(project, reader, {message.seq for message in messages})


def acknowledge_all(project: Project, reader: str, stream: str) -> int:
    """Mark a whole stream as read, and return how many messages had been unread."""
    _check_reader(reader, stream)
    with project.db.transaction():
        before = _topic(project, reader, stream)
        if not before.total:
            raise PawError(f"there is no topic '{stream}'; `msg topics` lists them")
        position = _Position(log.head(project.db), before.total, uid=_uid(project, reader))
        _positions(project, reader).put(stream, position)
    return before.unread


def listing(project: Project, reader: str, system: bool = False) -> list[Topic]:
    """List the topics. `system` adds the system topics, and the inboxes that this reader may read."""
    names = set(_tallies(project).items())
    if system:
        names |= {INBOX + member for member in (SUPERVISOR, *project.agents.items())}
    else:
        names = {name for name in names if not name.startswith((INBOX, SYSTEM))}
    found = [_topic(project, reader, name) for name in sorted(names) if _readable(reader, name)]
    return [topic for topic in found if topic.total]


def _topic(project: Project, reader: str, stream: str) -> Topic:
    """Count a stream's messages.

    An inbox holds more than free text, and less than all that its id was ever sent. An attempt is not shown what its
    rivals wrote. For those, the tally will not do.
    """
    if stream.startswith(INBOX) or groups.rival_ids(project, reader):
        total = sum(1 for _ in scan(project, reader, stream, since=0))
        unread = sum(1 for _ in scan(project, reader, stream))
        return Topic(stream, total, unread)
    tally = _tally(_tallies(project), stream)
    return Topic(stream, tally.total, tally.total - _position(project, reader, stream).read)


def _append(project: Project, stream: str, text: str, sender: str, thread: str | None, reply_to: str | None) -> int:
    """Check a message, log it and count it. Return its sequence number."""
    _check_name(stream)
    for name in filter(None, (thread, reply_to)):
        _check_name(name)
    if not text.strip():
        raise UsageError("the message is empty")
    if len(text) > MAX_CHARACTERS:
        raise PawError(f"the message is longer than {MAX_CHARACTERS:,} characters; put it in the store")

    agent = project.agents.get(sender)
    payload = {
        "text": text,
        "name": agent.label if agent else sender,
        "thread": thread,
        "reply_to": reply_to,
        "stream": stream,
    }
    envelope = {"type": TYPE, "agent_id": sender, "payload": payload}
    with project.db.transaction():
        seq = log.append(project.db, envelope, sender, f"topic:{stream}")
        _count(_tallies(project), stream, seq)
        if thread:
            index = _thread_index(project, stream, thread)
            tally = _count(index, "", seq)
            index.put(str(tally.total), tally)
    return seq


def _count(table: Table[_Tally], key: str, seq: int) -> _Tally:
    """Add one message to a tally, and return the new tally."""
    tally = _Tally(total=_tally(table, key).total + 1, seq=seq)
    table.put(key, tally)
    return tally


def _tally(table: Table[_Tally], key: str) -> _Tally:
    return table.get(key) or _Tally()


def _entries(project: Project, stream: str, thread: str | None, after: int) -> Iterator[log.Entry]:
    """Yield the log's entries for a stream, or for one thread of it, after a sequence number."""
    if thread:
        yield from _of_thread(project, stream, thread, after)
    elif stream.startswith(INBOX):
        yield from inbox.letters(project, stream.removeprefix(INBOX), after)
    else:
        while entries := log.addressed(project.db, f"topic:{stream}", after, limit=20):  # each may be large
            yield from entries
            after = entries[-1].seq


def _of_thread(project: Project, stream: str, thread: str, after: int) -> Iterator[log.Entry]:
    """Yield a thread's messages after a sequence number, finding the first by bisection."""
    _check_name(thread)
    index = _thread_index(project, stream, thread)

    def seq_of(number: int) -> int:
        return _tally(index, str(number)).seq

    numbers = range(1, _tally(index, "").total + 1)
    first = bisect_right(numbers, after, key=seq_of)
    for number in numbers[first:]:
        yield from log.addressed(project.db, f"topic:{stream}", seq_of(number) - 1, limit=1)


def _message(entry: log.Entry, stream: str) -> Message:
    sent = entry.envelope["payload"]
    return Message(
        id=f"msg-{entry.seq}",
        seq=entry.seq,
        stream=stream,
        body=inbox.words(entry),
        sender_id=entry.sender,
        sender_name=sent.get("name", entry.sender),
        thread_id=sent.get("thread"),
        reply_to=sent.get("reply_to"),
        created_at=stamp(entry.at),
        type=entry.type,
    )


def _tallies(project: Project) -> Table[_Tally]:
    return project.table(tables.TOPICS, _Tally)


def _thread_index(project: Project, stream: str, thread: str) -> Table[_Tally]:
    """Return the table of a thread's messages by their number in it, with its tally under the empty key."""
    return project.table(tables.THREADS.of(f"{stream}\t{thread}"), _Tally)


def _positions(project: Project, reader: str) -> Table[_Position]:
    return project.table(tables.POSITIONS.of(reader), _Position)


def _position(project: Project, reader: str, stream: str) -> _Position:
    """Return how far this reader has read. An earlier agent with its id does not count."""
    position = _positions(project, reader).get(stream)
    if position and position.uid in ("", _uid(project, reader)):
        return position
    return _Position()


def _uid(project: Project, member: str) -> str:
    agent = project.agents.get(member)
    return agent.uid if agent else ""


def _readable(reader: str, stream: str) -> bool:
    return reader == SUPERVISOR or not stream.startswith(INBOX) or stream == INBOX + reader


def _check_reader(reader: str, stream: str) -> None:
    _check_name(stream)
    if not _readable(reader, stream):
        raise Forbidden(f"{reader} may read only its own inbox")


def _check_name(name: str) -> None:
    too_long = len(name.removeprefix(INBOX)) > MAX_NAME_LENGTH
    if too_long or not name.strip() or not name.isprintable():
        raise UsageError(f"'{one_line(name, 60)}' is not a name of 1 to {MAX_NAME_LENGTH} printable characters")
