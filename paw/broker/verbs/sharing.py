"""The verbs of `msg` and `store`, defined once for `git paw` and for broker.sh."""

import json
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple, Protocol, TypeVar

from paw.broker.calls import Context, Parser
from paw.errors import PawError, UsageError
from paw.mail import topics
from paw.mail.store import Store
from paw.session import presence
from paw.state import caller
from paw.state.model import SUPERVISOR
from paw.state.project import Project
from paw.system.text import age, counted, plain

T = TypeVar("T")
MAX_WAIT_SECONDS = 60
SPOOLED_WAIT_SECONDS = 5  # a helper that has left its call in a file gives up soon after this


class Door(Protocol):
    """What differs between the command line and the script."""

    @property
    def project(self) -> Project: ...
    @property
    def member(self) -> str: ...
    def once(self, effect: Callable[[], object]) -> None: ...
    def read(self, file: str) -> str:
        """A file's text, or standard input for `-`."""

    def until(self, condition: Callable[[], object]) -> None: ...


class Answer(NamedTuple):
    document: dict[str, Any]
    text: str
    verbatim: bool = False  # a stored document, which must come back as it went in


Action = Callable[[Door, Namespace], Iterator[Answer]]
Verb = Callable[..., ArgumentParser]  # verb(name, action, summary, *aliases)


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
        _add_text(parser)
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


def store_verbs(verb: Verb) -> dict[str, ArgumentParser]:
    made = {
        "put": verb("put", _put, "Store a document"),
        "get": verb("get", _get, "Print a document"),
        "list": verb("list", _list, "List the documents", "ls"),
        "append": verb("append", _append, "Add a line to a document, making it if need be"),
        "rm": verb("rm", _rm, "Remove a document"),
    }
    for name, parser in made.items():
        parser.set_defaults(all=False)
        if name == "list":
            parser.add_argument("prefix", metavar="PREFIX", nargs="?", default="", help="only keys that start so")
        else:
            parser.add_argument("key", metavar="KEY", help="a name such as notes/api.md")
        if name in ("put", "append"):
            _add_text(parser)
        parser.add_argument("--shared", action="store_true", help="use the store that all repositories share")
    return made


def handle(context: Context, member: str, words: list[str], stdin: str) -> str:
    args = _parser(words[0]).parse_args(words[1:])
    answers = list(args.action(_Script(context, member, stdin), args))
    if args.json:
        return json.dumps(answers[0].document, indent=2) + "\n"
    return "".join(answer.text if answer.verbatim else plain(answer.text) + "\n" for answer in answers)


def wait(context: Context, condition: Callable[[], T], seconds: float) -> T:
    """The condition's first true value, or its last one once the helper can wait no longer."""
    project = context.project
    deadline = time.monotonic() + min(seconds, SPOOLED_WAIT_SECONDS if context.spooled else MAX_WAIT_SECONDS)
    with project.db.listen() as bell:
        while not (value := condition()) and time.monotonic() < deadline and not context.hung_up():
            if bell.wait(min(deadline - time.monotonic(), 5)) and not condition():
                time.sleep(0.05)  # someone else's news, and a burst of it need not wake us each time
    return value


def dispatch_mail(project: Project) -> None:
    """A running broker delivers by itself. Otherwise something has to be started."""
    if project.session and not presence.broker_pid(project):
        from paw.session import services

        services.summon(project, presence.look(project))


def whole_number(text: str) -> int:
    if not 0 <= (number := int(text)) < 1 << 62:
        raise ValueError(text)
    return number


class _Script(NamedTuple):
    context: Context
    member: str
    stdin: str

    @property
    def project(self) -> Project:
        return self.context.project

    def once(self, effect: Callable[[], object]) -> None:
        self.context.once(effect)

    def read(self, file: str) -> str:
        if file != "-":
            raise UsageError("the broker reads no files; end the command with `- < FILE` instead")
        return self.stdin

    def until(self, condition: Callable[[], object]) -> None:
        wait(self.context, condition, MAX_WAIT_SECONDS)
        if self.context.hung_up():
            raise PawError("the caller has gone, so nothing is marked as read")


@cache
def _parser(command: str) -> Parser:
    parser = Parser(prog=f"broker.sh {command}")
    group = parser.add_subparsers(required=True, metavar="VERB")

    def verb(name: str, action: Action, summary: str, *aliases: str) -> ArgumentParser:
        made = group.add_parser(name, help=summary, aliases=aliases)
        made.set_defaults(action=action)
        made.add_argument("--json", action="store_true", help="print one JSON object")
        return made

    (msg_verbs if command == "msg" else store_verbs)(verb)
    return parser


def _add_text(parser: Any) -> None:
    parser.add_argument("text", metavar="TEXT", nargs="*", help="- is stdin")
    parser.add_argument("-f", "--file", metavar="FILE", help="read the text from a file")
    parse = parser.parse_known_args

    def gathering(words: list[str], namespace: Namespace | None) -> tuple[Namespace, list[str]]:
        """Before Python 3.13, argparse leaves over the text in `send AGENT --thread T TEXT`."""
        args, rest = parse(words, namespace)
        end = rest.index("--") if "--" in rest else len(rest)
        unknown = [word for word in rest[:end] if word.startswith("-") and word != "-" and " " not in word]
        args.text = [*args.text, *rest[:end], *rest[end + 1 :]]
        return args, unknown

    parser.parse_known_args = gathering


def _text(door: Door, words: list[str], file: str | None) -> str:
    if words and file:
        raise UsageError("give the text as an argument or as a file, not both")
    if words not in ([], ["-"]):
        return " ".join(words)
    if not (text := door.read(file or "-")) and not file:
        raise UsageError("there is no text; give it as an argument, or end with - and pipe it in")
    return text


def _body(door: Door, words: list[str], file: str | None) -> str:
    return _text(door, words, file).removeprefix("\ufeff").replace("\r\n", "\n").rstrip("\n")


def _pub(door: Door, args: Namespace) -> Iterator[Answer]:
    text, project, seqs = _body(door, args.text, args.file), door.project, []
    door.once(lambda: seqs.append(topics.publish(project, args.topic, text, door.member, args.thread, args.reply_to)))
    yield Answer({"stream": args.topic, "seq": max(seqs, default=None)}, f"published to {args.topic}")


def _send(door: Door, args: Namespace) -> Iterator[Answer]:
    project, sender, recipients = door.project, door.member, _recipients(door, args)
    words = [args.agent, *args.text] if args.agent and (args.children or args.parent) else args.text
    text = _body(door, words, args.file)

    def send_all() -> None:
        with project.db.transaction():
            for to in recipients:
                topics.send(project, to, text, sender, args.thread, args.reply_to, args.quiet)

    door.once(send_all)
    dispatch_mail(project)
    states = {to: "in the inbox" if args.quiet or to == SUPERVISOR else "queued" for to in recipients}
    deliveries = [{"agent_id": to, "state": state} for to, state in states.items()]
    yield Answer({"deliveries": deliveries}, "\n".join(f"{to}: {state}" for to, state in states.items()))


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
    return [SUPERVISOR if args.agent in (SUPERVISOR, "orchestrator") else project.agent(args.agent).id]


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
    return f"--- {message.seq} from {message.sender_name} at {message.created_at}{thread}{reply} ---"


def _ack(door: Door, args: Namespace) -> Iterator[Answer]:
    project, counts = door.project, []
    door.once(lambda: counts.append(topics.acknowledge_all(project, door.member, args.topic)))
    yield Answer({"stream": args.topic, "acknowledged": sum(counts)}, f"{args.topic}: {sum(counts)} marked as read")


def _topics(door: Door, args: Namespace) -> Iterator[Answer]:
    found = topics.listing(door.project, door.member, args.system)
    lines = _beside([(topic.name, f"{counted(topic.total, 'message')}, {topic.unread} unread") for topic in found])
    yield Answer({"topics": [topic._asdict() for topic in found]}, lines or "(no topics)")


def _store(door: Door, args: Namespace) -> Store:
    return Store(None if args.shared else door.project.db)


def _put(door: Door, args: Namespace) -> Iterator[Answer]:
    text, store, author = _text(door, args.text, args.file), _store(door, args), door.member
    door.once(lambda: store.put(args.key, text, author))
    yield Answer({"key": args.key}, f"stored {args.key}")


def _append(door: Door, args: Namespace) -> Iterator[Answer]:
    text, store, author = _body(door, args.text, args.file), _store(door, args), door.member
    door.once(lambda: store.append(args.key, text, author))
    yield Answer({"key": args.key}, f"appended to {args.key}")


def _get(door: Door, args: Namespace) -> Iterator[Answer]:
    text = _store(door, args).get(args.key)
    yield Answer({"key": args.key, "body": text}, text, verbatim=True)


def _rm(door: Door, args: Namespace) -> Iterator[Answer]:
    door.once(lambda: _store(door, args).remove(args.key))
    yield Answer({"key": args.key}, f"removed {args.key}")


def _list(door: Door, args: Namespace) -> Iterator[Answer]:
    stores = Store.every() if args.all else {"shared" if args.shared else str(door.project.root): _store(door, args)}
    found = [(place, one) for place, store in stores.items() for one in store.documents(args.prefix)]
    rows = [
        (
            f"{place}: {one.key}" if args.all else one.key,
            f"{counted(one.size, 'byte')}, by {one.author}, {age(time.time() - one.updated_at)} ago",
        )
        for place, one in found
    ]
    documents = [{**one._asdict(), "repo": place} for place, one in found]
    yield Answer({"documents": documents}, _beside(rows) or "(no documents)")


def _beside(rows: list[tuple[str, str]]) -> str:
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join(f"{name:{width}}  {facts}" for name, facts in rows)
