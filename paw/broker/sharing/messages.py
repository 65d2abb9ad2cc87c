"""The verbs of `msg`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from paw.broker.sharing.door import Answer, Door, Verb, add_text, beside, body, whole_number
from paw.delivery import wake
from paw.errors import PawError, UsageError
from paw.mail import deliveries, members, topics
from paw.state import caller
from paw.state.model import SUPERVISOR
from paw.system.text import counted


def msg_verbs(verb: Verb) -> dict[str, ArgumentParser]:
    made = {
        "pub": verb("pub", _pub, "Publish to a topic"),
        "send": verb("send", _send, "Send to an agent, or to `supervisor`"),
        "sub": verb("sub", _sub, "Show a topic's unread messages"),
        "inbox": verb("inbox", _sub, "Show the unread messages that were sent to you"),
        "ack": verb("ack", _ack, "Mark all of a topic as read"),
        "topics": verb("topics", _topics, "List the topics, with total and unread counts"),
    }
    for name in ("pub", "sub", "ack"):
        made[name].add_argument("-t", "--topic", required=True, help="the topic's name")
    made["send"].add_argument("agent", metavar="AGENT", nargs="?", help="left out with --children or --parent")
    relatives = made["send"].add_mutually_exclusive_group()
    relatives.add_argument("--children", action="store_true", help="to all your descendants")
    relatives.add_argument("--parent", action="store_true", help="to whoever added you")
    made["send"].add_argument("-q", "--quiet", action="store_true", help="only leave it in the inbox")
    for parser in (made["pub"], made["send"]):
        add_text(parser)
        parser.add_argument("--thread", help="the thread that it belongs to")
        parser.add_argument("--reply-to", metavar="TOPIC", help="where answers should go")
    for parser in (made["sub"], made["inbox"]):
        parser.set_defaults(topic=None, follow=False)
        parser.add_argument("--thread", help="only this thread")
        parser.add_argument("-a", "--all", action="store_true", help="read messages too")
        parser.add_argument("-w", "--wait", action="store_true", help="wait until there is something to show")
        marking = parser.add_mutually_exclusive_group()
        marking.add_argument("--ack", action="store_true", help="mark what is shown as read")
        marking.add_argument("--since", metavar="SEQ", type=whole_number, help="all that came after this one")
    made["topics"].add_argument("--system", action="store_true", help="also inboxes and system topics")
    return made


def _pub(door: Door, args: Namespace) -> Iterator[Answer]:
    text, project, seqs = body(door, args.text, args.file), door.project, []
    door.once(lambda: seqs.append(topics.publish(project, args.topic, text, door.member, args.thread, args.reply_to)))
    yield Answer({"stream": args.topic, "seq": max(seqs, default=None)}, f"published to {args.topic}")


def _send(door: Door, args: Namespace) -> Iterator[Answer]:
    project, sender, recipients = door.project, door.member, _recipients(door, args)
    words = [args.agent, *args.text] if args.agent and (args.children or args.parent) else args.text
    text = body(door, words, args.file)

    sent: dict[str, int] = {}

    def send_all() -> None:
        with project.db.transaction():
            for to in recipients:
                sent[to] = topics.send(project, to, text, sender, args.thread, args.reply_to, args.quiet)

    door.once(send_all)
    reports = [_report(door, to, sent.get(to), args.quiet) for to in recipients]
    wake.ensure(project)
    lines = [f"{report['agent_id']}: {report['state']}" for report in reports]
    yield Answer({"deliveries": reports}, "\n".join(lines))


def _report(door: Door, recipient: str, seq: int | None, quiet: bool) -> dict[str, str]:
    """Say where a message stands. `seq` is None for a repeat of a call that has sent it already."""
    if quiet or not door.project.agents.get(recipient):
        return {"agent_id": recipient, "state": "in the inbox"}
    state = deliveries.outcome(door.project, seq).state if seq else "queued"
    return {"agent_id": recipient, "state": state}


def _recipients(door: Door, args: Namespace) -> list[str]:
    project, own = door.project, door.project.agents.get(door.member)
    if args.children:
        if children := caller.descendants(project, own.id) if own else project.agents.all():
            return [child.id for child in children]
        raise PawError(f"{door.member} has added no agents")
    if args.parent:
        if not own:
            raise UsageError("only an agent has a parent; run this in its worktree")
        return [own.parent if own.parent and project.agents.get(own.parent) else SUPERVISOR]
    if not args.agent:
        raise UsageError("name the recipient, or pass --children or --parent")
    return [members.require(project, args.agent)]


def _sub(door: Door, args: Namespace) -> Iterator[Answer]:
    project, reader = door.project, door.member
    stream = topics.INBOX + reader if args.topic is None else args.topic
    since = 0 if args.all and args.since is None else args.since

    def read() -> topics.Page:
        return topics.read(project, reader, stream, args.thread, since)

    while True:
        if args.wait or args.follow:
            door.until(lambda: read().messages)
        messages, more = read()
        lines = [f"{_heading(message)}\n{message.body}\n" for message in messages] or ["(no messages)"]
        if more and not args.follow:
            lines.append(f"(there are more: --since {messages[-1].seq})")
        document = {"messages": [message._asdict() for message in messages], "more": more}
        yield Answer(document, "\n".join(lines))
        if args.ack:  # only now that they have been shown
            topics.acknowledge(project, reader, messages, args.thread)
        if not args.follow:
            return
        since = messages[-1].seq if messages else since


def _heading(message: topics.Message) -> str:
    thread = f", thread {message.thread_id}" if message.thread_id else ""
    reply = f", reply to {message.reply_to}" if message.reply_to else ""
    kind = "" if message.type == topics.TYPE else f", {message.type}"
    return f"--- {message.seq} from {message.sender_name} at {message.created_at}{kind}{thread}{reply} ---"


def _ack(door: Door, args: Namespace) -> Iterator[Answer]:
    project, counts = door.project, []
    door.once(lambda: counts.append(topics.acknowledge_all(project, door.member, args.topic)))
    yield Answer({"stream": args.topic, "acknowledged": sum(counts)}, f"{args.topic}: {sum(counts)} marked as read")


def _topics(door: Door, args: Namespace) -> Iterator[Answer]:
    found = topics.listing(door.project, door.member, args.system)
    lines = beside([(topic.name, f"{counted(topic.total, 'message')}, {topic.unread} unread") for topic in found])
    yield Answer({"topics": [topic._asdict() for topic in found]}, lines or "(no topics)")
