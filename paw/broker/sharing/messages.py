"""The verbs of `msg`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from paw.broker.sharing.door import Answer, Door, Verb, add_text, beside, body, whole_number
from paw.errors import UsageError
from paw.mail import topics
from paw.ops import messages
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
    project, caller = door.find()
    text = body(door, args.text, args.file)
    published = messages.publish(project, caller, args.topic, text, args.thread, reply_to=args.reply_to)
    yield Answer(published._asdict(), f"published to {args.topic}")


def _send(door: Door, args: Namespace) -> Iterator[Answer]:
    project, caller = door.find()
    words = args.text
    if args.children:
        recipients = messages.children(project, caller)
    elif args.parent:
        recipients = [messages.parent(project, caller)]
    elif args.agent:
        recipients = [messages.recipient(project, caller, args.agent)]
    else:
        raise UsageError("name the recipient, or pass --children or --parent")
    if args.agent and (args.children or args.parent):  # then the first word is text too
        words = [args.agent, *words]

    text = body(door, words, args.file)
    sent = messages.send_all(project, caller, recipients, text, args.thread, args.reply_to, args.quiet)
    reports = [{"agent_id": one.agent_id, "state": one.state} for one in sent]
    lines = [f"{one.agent_id}: {one.state}" for one in sent]
    yield Answer({"deliveries": reports}, "\n".join(lines))


def _sub(door: Door, args: Namespace) -> Iterator[Answer]:
    project, caller = door.find()
    since = args.since
    if args.all and since is None:
        since = 0
    wait = door.patience if args.wait or args.follow else 0
    while True:
        page = messages.peek(project, caller, args.topic, args.thread, since, wait)
        yield _shown(page, args.follow)
        if args.ack:  # only now that they have been shown
            messages.acknowledge(project, caller, page.messages, args.thread)
        if not args.follow:
            return
        if page.messages:
            since = page.messages[-1].seq


def _shown(page: topics.Page, following: bool) -> Answer:
    lines = [f"{_heading(message)}\n{message.body}\n" for message in page.messages]
    if page.more and not following:
        lines.append(f"(there are more: --since {page.messages[-1].seq})")
    document = {"messages": [message._asdict() for message in page.messages], "more": page.more}
    return Answer(document, "\n".join(lines) or "(no messages)")


def _heading(message: topics.Message) -> str:
    parts = [f"{message.seq} from {message.sender_name} at {message.created_at}"]
    if message.type != topics.TYPE:
        parts.append(message.type)
    if message.thread_id:
        parts.append(f"thread {message.thread_id}")
    if message.reply_to:
        parts.append(f"reply to {message.reply_to}")
    return f"--- {', '.join(parts)} ---"


def _ack(door: Door, args: Namespace) -> Iterator[Answer]:
    project, caller = door.find()
    count = messages.acknowledge_all(project, caller, args.topic)
    yield Answer({"stream": args.topic, "acknowledged": count}, f"{args.topic}: {count} marked as read")


def _topics(door: Door, args: Namespace) -> Iterator[Answer]:
    project, caller = door.find()
    found = messages.list_topics(project, caller, system=args.system)
    rows = [(topic.name, f"{counted(topic.total, 'message')}, {topic.unread} unread") for topic in found]
    yield Answer({"topics": [topic._asdict() for topic in found]}, beside(rows) or "(no topics)")
