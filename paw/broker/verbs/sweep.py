"""sweep.sh: how the orchestrator looks at its agents and speaks to them."""

import json
from argparse import Namespace
from functools import cache
from typing import Any

from paw.ai_clis.screen import Screen
from paw.automation.unattended import stuck
from paw.broker.calls import Context, Failed, Parser
from paw.broker.sharing.door import whole_number
from paw.delivery.spool import Call
from paw.ops import coordination, reports, supervising
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system.text import plain

NO_SESSION = 3  # exit statuses
NOT_AN_OBJECT = 6
MAX_SHOWN = 500  # characters of a message


def handle(context: Context, call: Call) -> str:
    given = Namespace(stdin=call.stdin, patience=context.patience)
    args = _parser().parse_args(_guarding_text(call.args), given)
    if not context.project.session and args.verb != "events":
        raise Failed("no session for this repository; run `git paw start`", NO_SESSION)
    text = plain(args.run(context.project, context.caller, args))
    return f"{text}\n" if text else ""


def _guarding_text(words: list[str]) -> list[str]:
    """Put `--` after a verb that has no options, so that a word that starts with a dash is text."""
    if len(words) <= 2 or words[0] in ("status", "status-publish"):
        return words
    if words[0].startswith("-") or words[1] == "--":
        return words
    return [words[0], "--", *words[1:]]


@cache
def _parser() -> Parser:
    parser = Parser(prog="sweep.sh", epilog="PANE is a pane's number or id, or an agent.")
    group = parser.add_subparsers(required=True, metavar="VERB", dest="verb")

    def verb(run: Any, summary: str, *positionals: str) -> Parser:
        made: Parser = group.add_parser(run.__name__[1:].replace("_", "-"), help=summary)
        made.set_defaults(run=run)
        for name in positionals:
            bare = name.rstrip("+?")
            made.add_argument(bare, metavar=bare.upper(), nargs=name[len(bare) :] or None)
        return made

    verb(_snapshot, "the last 20 lines of every agent's pane")
    verb(_capture, "the last 50 lines of one", "pane")
    verb(_approve, "choose the one-time Yes of a permission prompt", "pane")
    verb(_status, "each member's last report").add_argument("--all", action="store_true")
    verb(_worktrees_status, "count each agent's uncommitted files")
    verb(_inbox, "what was sent to the supervisor")
    verb(_answer, "answer an agent's question", "agent", "text", "re?")
    verb(_feedback_gate, "hand back a failed gate", "agent", "gate", "text+")
    verb(_verified, "say that an agent's work passed", "agent", "text+")
    verb(_advanced_main, "announce a merge that `land` did not make", "branch", "summary")
    verb(_conflict_ack, "accept that two agents share a file", "a", "b", "file", "note?")
    verb(_learn, "record a learning", "category", "title", "json")
    verb(_detect_stuck, "check every agent for being stuck")
    publish = verb(_status_publish, "report the supervisor's status", "text+")
    publish.add_argument("--phase")
    publish.add_argument("--detail", metavar="JSON")
    judged = verb(_stuck_eval, "check one agent, from a capture on stdin", "agent")
    judged.add_argument("last_seen", type=whole_number)
    for name in ("checkboxes", "commits", "blocked_age"):
        judged.add_argument(name, nargs="?", type=_number_or_blank)
    events = verb(_events, "wait for messages after a sequence number")
    events.add_argument("since", type=whole_number)
    events.add_argument("wait", nargs="?", type=whole_number, default=30)
    return parser


def _number_or_blank(text: str) -> int | None:
    return None if text in ("", "-", "-1") else whole_number(text)


def _object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Failed(f"the JSON argument cannot be read: {error}", NOT_AN_OBJECT) from error
    if not isinstance(value, dict):
        raise Failed("the JSON argument must be an object", NOT_AN_OBJECT)
    return value


def _snapshot(project: Project, caller: Caller, args: Namespace) -> str:
    screens = supervising.screens(project, caller, 20)
    positions = [one.pane.position for one in screens if one.pane]
    numbers_differ = len(set(positions)) == len(positions)
    blocks = []
    for agent, pane, text in screens:
        if not pane:
            name = f"{agent.id} on {agent.host}"
        else:
            name = str(pane.position) if numbers_differ else pane.id
        blocks.append(f"=== pane {name} ===\n{text}")
    return "\n".join(blocks)


def _capture(project: Project, caller: Caller, args: Namespace) -> str:
    return supervising.screen(project, caller, args.pane, 50)


def _approve(project: Project, caller: Caller, args: Namespace) -> str:
    agent, option = supervising.approve(project, caller, args.pane)
    if not agent:
        return f"skipped pane {args.pane}: it holds no agent"
    if not option:
        return f"cleared before send, no keys sent (pane {args.pane})"
    return f"approved pane {args.pane} (option {option})"


def _status(project: Project, caller: Caller, args: Namespace) -> str:
    lines = []
    phantoms = []
    for report in supervising.last_reports(project, caller):
        if report.is_phantom and not args.all:
            phantoms.append(report.member)
        else:
            remark = " (unreachable)" if report.is_unreachable else ""
            lines.append(f"{report.member:40} {report.status:10} {report.seconds_ago}s{remark}")
    if phantoms:
        lines.append(f"phantoms (--all shows them): {', '.join(phantoms)}")
    return "\n".join(lines)


def _worktrees_status(project: Project, caller: Caller, args: Namespace) -> str:
    lines = []
    for agent, files in supervising.uncommitted(project, caller):
        state = "no worktree" if files is None else f"{files} uncommitted files"
        lines.append(f"{agent.branch}: {state} ({agent.place})")
    return "\n".join(lines)


def _inbox(project: Project, caller: Caller, args: Namespace) -> str:
    blocks = []
    for letter in supervising.inbox(project, caller):
        blocks.append(f"--- {letter.kind} from {letter.sender} ---\n{letter.text[:MAX_SHOWN]}")
    return "\n".join(blocks) or "(no messages)"


def _answer(project: Project, caller: Caller, args: Namespace) -> str:
    answered = reports.answer(project, caller, args.agent, args.text, args.re)
    lines = [f"answer -> {answered.member}"]
    lines += [f"still open: {question[:MAX_SHOWN]}" for question in answered.still_open]
    return "\n".join(lines)


def _feedback_gate(project: Project, caller: Caller, args: Namespace) -> str:
    member = reports.feedback(project, caller, args.agent, [" ".join(args.text)], args.gate)
    return f"feedback ({args.gate}) -> {member}"


def _verified(project: Project, caller: Caller, args: Namespace) -> str:
    member = reports.verified(project, caller, args.agent, " ".join(args.text))
    return f"verified: {member}"


def _status_publish(project: Project, caller: Caller, args: Namespace) -> str:
    detail = None if args.detail is None else _object(args.detail)
    reports.supervisor_status(project, caller, " ".join(args.text), args.phase, detail)
    return "supervisor status published"


def _advanced_main(project: Project, caller: Caller, args: Namespace) -> str:
    base, tip = supervising.announce_merge(project, caller, args.branch, args.summary)
    return f"advanced-main published ({base} at {tip[:12]})"


def _conflict_ack(project: Project, caller: Caller, args: Namespace) -> str:
    one, other = supervising.accept_shared_file(project, caller, args.a, args.b, args.file, args.note)
    return f"conflict-ack: {one.id} and {other.id} share {args.file}"


def _learn(project: Project, caller: Caller, args: Namespace) -> str:
    supervising.learn(project, caller, args.category, args.title, _object(args.json))
    return f"learning published ({args.category})"


def _detect_stuck(project: Project, caller: Caller, args: Namespace) -> str:
    return "\n".join(_verdict(finding) for finding in supervising.detect_stuck(project, caller))


def _stuck_eval(project: Project, caller: Caller, args: Namespace) -> str:
    counts = (args.checkboxes, args.commits)
    progress = None if counts == (None, None) else str(counts)
    screen = Screen(args.stdin.split("\n"), (0, 0))
    evidence = stuck.Evidence(screen, args.last_seen, progress, args.blocked_age)
    return _verdict(supervising.judge_stuck(project, caller, args.agent, evidence))


def _verdict(finding: stuck.Finding) -> str:
    if finding.published:
        return f"stuck: {finding.agent_id} published (phase={finding.phase})"
    if finding.phase:
        return f"stuck: {finding.agent_id} ({finding.phase}, deduped)"
    return f"not-stuck: {finding.agent_id} ({finding.detail})"


def _events(project: Project, caller: Caller, args: Namespace) -> str:
    seconds = min(args.wait, args.patience)
    return json.dumps(coordination.wait_for_events(project, caller, args.since, seconds))
