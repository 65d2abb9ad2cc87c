"""broker.sh: all that an agent needs to say or ask, behind one allow rule."""

import json
from argparse import Namespace
from functools import cache
from typing import Any

from paw.broker.calls import Context, Parser
from paw.delivery.spool import Call
from paw.errors import UsageError
from paw.mail import protocol, topics
from paw.mail.log import Envelope
from paw.ops import agents, coordination, reports, work
from paw.state.caller import Caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.text import one_line, plain

# These take the rest of the line as text, whatever it starts with.
_FREE_TEXT = ("status", "question", "note", "commit")


def handle(context: Context, call: Call) -> str:
    context, words = _take_agent_option(context, call.args)
    if words[:1] in (["msg"], ["store"]):
        from paw.broker.sharing import script

        return script.handle(context, words, call.stdin)
    args = _parser().parse_args(_guarding_text(words))
    if hasattr(args, "text"):
        args.text = call.stdin.rstrip("\n") if args.text == ["-"] else " ".join(args.text)
    text = args.run(context.project, context.caller, args)
    return f"{text}\n" if text else ""


def _take_agent_option(context: Context, words: list[str]) -> tuple[Context, list[str]]:
    """Take a leading `--agent ID` off the words, and make the caller speak for that member."""
    if words and words[0].startswith("--agent="):
        words = [*words[0].split("=", 1), *words[1:]]
    if len(words) < 2 or words[0] != "--agent":
        return context, words
    caller = reports.speak_for(context.project, context.caller, words[1])
    return context._replace(caller=caller), words[2:]


def _guarding_text(words: list[str]) -> list[str]:
    """Put `--` before free text, so that it may start with a dash."""
    if words[:2] == ["commit", "-m"]:
        words = ["commit", *words[2:]]
    if len(words) < 2 or words[0] not in _FREE_TEXT:
        return words
    if words[1].partition("=")[0] in ("--activity", "--clear", "-h", "--"):
        return words
    return [words[0], "--", *words[1:]]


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


def _own_agent(project: Project, caller: Caller) -> Agent:
    agent = project.agents.get(caller.speaker)
    if not agent:
        raise UsageError("run this in an agent's worktree, or name the agent with --agent")
    return agent


def _commit(project: Project, caller: Caller, args: Namespace) -> str:
    return work.commit(project, caller, _own_agent(project, caller), args.text)


def _sync(project: Project, caller: Caller, args: Namespace) -> str:
    return work.sync(project, caller, _own_agent(project, caller))


def _note(project: Project, caller: Caller, args: Namespace) -> None:
    agents.note(project, caller, _own_agent(project, caller), "" if args.clear else args.text)


def _done(project: Project, caller: Caller, args: Namespace) -> None:
    _own_agent(project, caller)
    reports.done(project, caller)


def _artifact(project: Project, caller: Caller, args: Namespace) -> None:
    reports.done(project, caller, args.exports, args.files)


def _status(project: Project, caller: Caller, args: Namespace) -> None:
    reports.status(project, caller, args.text, activity=args.activity)


def _blocked(project: Project, caller: Caller, args: Namespace) -> None:
    reports.blocked(project, caller, args.needs, args.source)


def _question(project: Project, caller: Caller, args: Namespace) -> None:
    reports.ask(project, caller, args.text)


def _intent(project: Project, caller: Caller, args: Namespace) -> None:
    regions: dict[str, list[dict[str, Any]]] = {path: [] for path in args.files}
    for given in args.region:
        path, _, region = given.partition("#")
        regions.setdefault(path, []).append(_region(region))
    files = []
    for path, found in regions.items():
        files.append({"path": path, "regions": found} if found else path)
    reports.intend(project, caller, args.summary, files, args.ttl)


def _region(text: str) -> dict[str, Any]:
    """Parse KIND=VALUE."""
    kind, _, value = text.partition("=")
    if kind == "block":
        return {"kind": kind, "anchor": value}
    if kind != "range":
        return {"kind": kind, "name": value}
    first, _, last = value.partition("-")
    if not all(number.isdecimal() and len(number) < 16 for number in (first, last)):
        raise UsageError(f"a range is two line numbers, as in range=10-20, not '{one_line(value, 40)}'")
    return {"kind": kind, "start_line": int(first), "end_line": int(last)}


def _poll(project: Project, caller: Caller, args: Namespace) -> str:
    since = min(max(args.since, 0), 1 << 62)
    blocks = []
    shown = set()
    size = 0
    for entry in coordination.own_inbox(project, caller, since):
        fields = json.dumps(_shown(entry.envelope), indent=2, ensure_ascii=False)
        blocks.append(f"--- {entry.type} from {entry.sender} ---\n{fields}\n")
        shown.add(entry.seq)
        size += len(fields)
        if size > topics.PAGE_CHARACTERS:
            break
    coordination.mark_seen(project, caller, shown)
    text = "\n".join(blocks) or "(no messages)"
    return plain(f"{text}\nlast_seq: {max(shown, default=args.since)}")


def _shown(envelope: Envelope) -> dict[str, Any]:
    fields = protocol.fields(envelope)
    return {name: value for name, value in fields.items() if name not in ("type", "payload", "facts")}
