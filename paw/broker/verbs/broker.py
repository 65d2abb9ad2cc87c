"""broker.sh: all that an agent needs to say or ask, behind one allow rule."""

import json
from argparse import Namespace
from functools import cache
from typing import Any

from paw.branches import committer, rebase
from paw.broker.calls import Context, Parser
from paw.delivery.spool import Call
from paw.errors import Forbidden, UsageError
from paw.mail import deliveries, inbox, members, protocol, topics
from paw.mail.log import Envelope
from paw.mail.protocol import message
from paw.state.model import SUPERVISOR, Agent, agent_id
from paw.system.text import one_line, plain

# These take the rest of the line as text, whatever it starts with.
_FREE_TEXT = ("status", "question", "note", "commit")


def handle(context: Context, call: Call) -> str:
    member, words = _speaker(context, call.args)
    if words[:1] in (["msg"], ["store"]):
        from paw.broker.sharing import script

        return script.handle(context, member, words, call.stdin)
    if words[:1] == ["commit"] and words[1:2] == ["-m"]:
        del words[1]
    if (
        len(words) > 1
        and words[0] in _FREE_TEXT
        and words[1].partition("=")[0] not in ("--activity", "--clear", "-h", "--")
    ):
        words.insert(1, "--")
    args = _parser().parse_args(words)
    args.member = member
    if hasattr(args, "text"):
        args.text = call.stdin.rstrip("\n") if args.text == ["-"] else " ".join(args.text)
    text = args.run(context, args)
    return f"{text}\n" if text else ""


def _speaker(context: Context, args: list[str]) -> tuple[str, list[str]]:
    words = [*args[0].split("=", 1), *args[1:]] if args and args[0].startswith("--agent=") else list(args)
    if words[:1] != ["--agent"] or len(words) < 2:
        return context.caller, words
    member = _named(context, words[1])
    if context.caller not in (SUPERVISOR, member):
        raise Forbidden(f"{context.caller} may not speak as {member}")
    return member, words[2:]


def _named(context: Context, name: str) -> str:
    """Return the member that `--agent` names. An outsider may speak before it is known."""
    member = members.on_the_wire(context.project, name)
    if member == SUPERVISOR or context.project.agents.get(member):
        return member
    return agent_id(name)


@cache
def _parser() -> Parser:
    parser = Parser(
        prog="broker.sh [--agent ID]", epilog="Also: msg pub|send|sub|ack|topics, store put|get|list|append|rm."
    )
    group = parser.add_subparsers(required=True, metavar="VERB", prog="broker.sh")

    def verb(run: Any, summary: str, text: str = "") -> Parser:
        made: Parser = group.add_parser(run.__name__.lstrip("_"), help=summary)
        made.set_defaults(run=run)
        if text:
            made.add_argument("text", nargs=text)
        return made

    verb(_commit, "commit all changes", "+")
    verb(_done, "declare the present commit finished")
    verb(_sync, "merge the base into this branch")
    verb(_question, "ask the person", "+")
    verb(_note, "set the status line", "*").add_argument("--clear", action="store_true")
    verb(_status, "report what you are doing", "+").add_argument("--activity")
    verb(_poll, "show the inbox").add_argument("since", nargs="?", type=int, default=0)
    artifact = verb(_artifact, "the same as done, naming what others can use")
    artifact.add_argument("--exports", type=_names, default=[])
    artifact.add_argument("--files", type=_names, default=[])
    blocked = verb(_blocked, "say whose work you need")
    blocked.add_argument("needs")
    blocked.add_argument("source", metavar="from")
    intent = verb(_intent, "announce the files that you will change")
    intent.add_argument("summary")
    intent.add_argument("files", type=_names)
    intent.add_argument("ttl", nargs="?", type=int, default=900)
    intent.add_argument("--region", action="append", default=[], metavar="PATH#KIND=VALUE")
    return parser


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _agent(context: Context, args: Namespace) -> Agent:
    if agent := context.project.agents.get(args.member):
        return agent
    raise UsageError("run this in an agent's worktree, or name the agent with --agent")


def _status(context: Context, args: Namespace) -> str:
    return context.publish(message("status", args.member, status="working", message=args.text, activity=args.activity))


def _artifact(context: Context, args: Namespace) -> str:
    return context.publish(
        message("artifact", args.member, status="done", exports=args.exports, modified_files=args.files)
    )


def _blocked(context: Context, args: Namespace) -> str:
    source = members.require(context.project, args.source)
    return context.publish(message("blocked", args.member, needs=args.needs, sender=source))


def _question(context: Context, args: Namespace) -> str:
    return context.publish(message("question", args.member, question=args.text))


def _intent(context: Context, args: Namespace) -> str:
    regions: dict[str, list[dict[str, Any]]] = {path: [] for path in args.files}
    for given in args.region:
        path, _, region = given.partition("#")
        regions.setdefault(path, []).append(_region(*region.partition("=")[::2]))
    files = [{"path": path, "regions": found} if found else path for path, found in regions.items()]
    return context.publish(
        message("intent", args.member, files=files, summary=args.summary, valid_for_seconds=args.ttl)
    )


def _region(kind: str, value: str) -> dict[str, Any]:
    if kind != "range":
        return {"kind": kind, "anchor" if kind == "block" else "name": value}
    first, _, last = value.partition("-")
    if not all(number.isdecimal() and len(number) < 16 for number in (first, last)):
        raise UsageError(f"a range is two line numbers, as in range=10-20, not '{one_line(value, 40)}'")
    return {"kind": kind, "start_line": int(first), "end_line": int(last)}


def _poll(context: Context, args: Namespace) -> str:
    blocks = []
    shown = set()
    size = 0
    for entry in inbox.page(context.project, args.member, min(max(args.since, 0), 1 << 62)):
        fields = json.dumps(_shown(entry.envelope), indent=2, ensure_ascii=False)
        blocks.append(f"--- {entry.type} from {entry.sender} ---\n{fields}\n")
        shown.add(entry.seq)
        size += len(fields)
        if size > topics.PAGE_CHARACTERS:
            break
    deliveries.read_already(context.project, context.caller, shown)
    return plain("\n".join([*(blocks or ["(no messages)"]), f"last_seq: {max(shown, default=args.since)}"]))


def _shown(envelope: Envelope) -> dict[str, Any]:
    fields = protocol.fields(envelope)
    return {name: value for name, value in fields.items() if name not in ("type", "payload", "facts")}


def _note(context: Context, args: Namespace) -> str:
    context.project.agents.update_work(_agent(context, args).id, note=one_line(args.text), note_until=None)
    return ""


def _commit(context: Context, args: Namespace) -> str:
    return committer.commit(context.project, _agent(context, args), args.text)


def _sync(context: Context, args: Namespace) -> str:
    return rebase.sync(context.project, _agent(context, args))


def _done(context: Context, args: Namespace) -> str:
    return context.publish(message("artifact", _agent(context, args).id, status="done"))
