"""sweep.sh: how the orchestrator looks at its agents and speaks to them."""

import hashlib
import json
from argparse import Namespace
from collections import deque
from functools import cache, partial
from typing import Any

from paw.ai_clis.screen import Screen
from paw.automation.unattended import stuck
from paw.broker.calls import Context, Failed, Parser
from paw.broker.sharing.door import whole_number
from paw.delivery import allow_once, wake
from paw.delivery.spool import Call
from paw.errors import Forbidden, PawError, UsageError
from paw.mail import board, members, post, protocol, questions, topics
from paw.mail.protocol import message
from paw.panes import live
from paw.panes.live import Presence
from paw.state import names
from paw.state.model import SUPERVISOR, Agent
from paw.system.git import INERT, Git
from paw.system.run import in_parallel
from paw.system.text import plain
from paw.system.tmux import Pane

NO_SESSION, NOT_AN_OBJECT = 3, 6  # exit statuses
INBOX_LENGTH = 100
_FOR_WORKERS_TOO = ("status", "worktrees-status", "events", "learn")


def handle(context: Context, call: Call) -> str:
    args = _parser().parse_args(_guarding_text(call.args), Namespace(stdin=call.stdin))
    if context.caller != SUPERVISOR and args.verb not in _FOR_WORKERS_TOO:
        raise Forbidden(f"a worker may not run {args.verb}; use broker.sh")
    if not context.project.session and args.verb != "events":
        raise Failed("no session for this repository; run `git paw start`", NO_SESSION)
    text = plain(args.run(context, args))
    return f"{text}\n" if text else ""


def _guarding_text(words: list[str]) -> list[str]:
    """Where a verb has no options, a word that starts with a dash is text."""
    optionless = words[:1] not in (["status"], ["status-publish"])
    if optionless and len(words) > 2 and words[0][:1] != "-" and words[1] != "--":
        return [words[0], "--", *words[1:]]
    return words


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


def _running(context: Context) -> Presence:
    if not (here := live.look(context.project)).home:
        raise Failed("the session is not running; `git paw start` recovers it", NO_SESSION)
    return here


def _pane(context: Context, here: Presence, name: str) -> tuple[Agent | None, Pane]:
    """Pane numbers start again in each window, so an agent's pane goes before git-paw's own."""
    if not name.removeprefix("%").isdecimal():
        view = here.of(context.project.agent(name))
        if not view.pane:
            raise PawError(f"{view.agent.label} has no pane ({view.state})")
        return view.agent, view.pane
    named = [pane for pane in here.parts.values() if name in (pane.id, str(pane.position))]
    views = [view for view in here.views if view.pane in named]
    if len(views) > 1:
        raise UsageError(f"several windows have a pane {name}; name one of {', '.join(v.agent.id for v in views)}")
    if views and views[0].pane:
        return views[0].agent, views[0].pane
    if not named:
        raise PawError(f"there is no pane {name}; `git paw list` names the agents")
    return None, max(named, key=lambda pane: pane.part == live.DASHBOARD)


def _last_lines(here: Presence, pane: Pane, count: int) -> str:
    text = here.tmux(["capture-pane", "-p", "-S", f"-{count}", "-t", pane.id])
    return "\n".join(text.rstrip().split("\n")[-count:])


def _snapshot(context: Context, args: Namespace) -> str:
    here = _running(context)
    panes = [view.pane for view in here.views if view.pane]
    distinct = len({pane.position for pane in panes}) == len(panes)
    return "\n".join(
        f"=== pane {pane.position if distinct else pane.id} ===\n{_last_lines(here, pane, 20)}" for pane in panes
    )


def _capture(context: Context, args: Namespace) -> str:
    here = _running(context)
    return _last_lines(here, _pane(context, here, args.pane)[1], 50)


def _approve(context: Context, args: Namespace) -> str:
    here = _running(context)
    agent, pane = _pane(context, here, args.pane)
    if not agent:
        return f"skipped pane {args.pane}: it holds no agent"
    first_time: list[bool] = []
    context.once(lambda: first_time.append(True))
    if not first_time:  # by now another dialog may stand there
        raise PawError("the broker restarted during this call; capture the pane before you approve again")
    if option := allow_once.approve(context.project, here.tmux, agent, pane):
        return f"approved pane {args.pane} (option {option})"
    return f"cleared before send, no keys sent (pane {args.pane})"


def _status(context: Context, args: Namespace) -> str:
    project = context.project
    known = {SUPERVISOR, *project.agents.items(), *(one.agent_id for one in board.watched(project).all())}
    rows = board.members(project)
    phantoms = [row["agent_id"] for row in rows if row["agent_id"] not in known and not args.all]
    lines = [
        f"{row['agent_id']:40} {row['status']:10} {row['last_seen_seconds']}s"
        for row in rows
        if row["agent_id"] not in phantoms
    ]
    return "\n".join(lines + ([f"phantoms (--all shows them): {', '.join(phantoms)}"] if phantoms else []))


def _worktrees_status(context: Context, args: Namespace) -> str:
    agents, found = context.project.agents.all(), dict[str, str]()

    def count(agent: Agent) -> None:
        changed = Git(agent.worktree).names(*INERT, "status", "--porcelain", "-z", "--no-renames", "-uall")
        found[agent.id] = f"{len(changed)} uncommitted files"

    in_parallel([partial(count, agent) for agent in agents if (agent.worktree / ".git").exists()])
    return "\n".join(f"{agent.branch}: {found.get(agent.id, 'no worktree')} ({agent.path})" for agent in agents)


def _inbox(context: Context, args: Namespace) -> str:
    """Show the latest unread mail and, however old they are, the questions that nobody has answered."""
    unread = topics.scan(context.project, SUPERVISOR, topics.INBOX + SUPERVISOR)
    blocks = {}
    for one in deque(unread, INBOX_LENGTH):
        text = f"(answered) {one.body}" if one.type == "agent.question" else one.body
        blocks[one.seq] = _block(one.type, one.sender_id, text)
    for question in board.questions(context.project).all():
        blocks[question.seq] = _block("agent.question", question.agent_id, question.text)
    return "\n".join(blocks[seq] for seq in sorted(blocks)) or "(no messages)"


def _block(kind: str, sender: str, text: str) -> str:
    return f"--- {kind} from {sender} ---\n{text[:500]}"


def _say(context: Context, kind: str, name: str, facts: protocol.Facts | None = None, **payload: Any) -> str:
    """Publish about a member, and return its id."""
    member = members.require(context.project, name)
    context.publish(message(kind, member, **payload), facts)
    wake.ensure(context.project)
    return member


def _answer(context: Context, args: Namespace) -> str:
    member = _say(context, "answer", args.agent, sender=SUPERVISOR, answer=args.text, re=args.re)
    left = questions.of(context.project, member).values()
    return "\n".join([f"answer -> {member}", *(f"still open: {question.text[:500]}" for question in left)])


def _feedback_gate(context: Context, args: Namespace) -> str:
    error = f"[{args.gate}] {protocol.filled_in('the feedback', ' '.join(args.text))}"
    member = _say(context, "feedback", args.agent, {"tag": args.gate}, sender=SUPERVISOR, errors=[error])
    return f"feedback ({args.gate}) -> {member}"


def _verified(context: Context, args: Namespace) -> str:
    return "verified: " + _say(context, "verified", args.agent, verified_by=SUPERVISOR, message=" ".join(args.text))


def _status_publish(context: Context, args: Namespace) -> str:
    detail = None if args.detail is None else _object(args.detail)
    text = " ".join(args.text)
    context.publish(message("status", SUPERVISOR, status="working", message=text, phase=args.phase, detail=detail))
    return "supervisor status published"


def _advanced_main(context: Context, args: Namespace) -> str:
    project = context.project
    agent = names.find(project.agents.all(), args.branch)
    base = agent.base if agent else project.git.current_branch()
    if not base or not (tip := project.git.tip(base)):
        raise PawError(f"cannot tell which local branch {args.branch} was merged into; check that one out")
    merge = {"merged_branch": agent.branch if agent else args.branch, "new_main_sha": tip, "base": base}
    context.publish({"type": "agent.advanced-main", "from": SUPERVISOR, "summary": args.summary, **merge})
    return f"advanced-main published ({base} at {tip[:12]})"


def _conflict_ack(context: Context, args: Namespace) -> str:
    from paw.radar import conflicts

    project = context.project
    a, b = (project.agent(name).id for name in (args.a, args.b))
    if a == b:
        raise UsageError("name two different agents")
    context.once(lambda: conflicts.acknowledge(project, a, b, args.file, args.note))
    return f"conflict-ack: {a} and {b} share {args.file}"


def _learn(context: Context, args: Namespace) -> str:
    learning = {"category": args.category, "title": args.title, "body": _object(args.json)}
    digest = hashlib.blake2s(json.dumps(learning, sort_keys=True).encode(), digest_size=8).hexdigest()
    context.publish(protocol.learning(context.caller, **learning, id=digest))
    return f"learning published ({args.category})"


def _detect_stuck(context: Context, args: Namespace) -> str:
    _running(context)
    return "\n".join(map(_verdict, stuck.survey(context.project)))


def _stuck_eval(context: Context, args: Namespace) -> str:
    counts = (args.checkboxes, args.commits)
    progress = None if counts == (None, None) else str(counts)
    evidence = stuck.Evidence(Screen(args.stdin.split("\n"), (0, 0)), args.last_seen, progress, args.blocked_age)
    return _verdict(stuck.evaluate(context.project, context.project.agent(args.agent), evidence))


def _verdict(finding: stuck.Finding) -> str:
    if finding.published:
        return f"stuck: {finding.agent_id} published (phase={finding.phase})"
    if finding.phase:
        return f"stuck: {finding.agent_id} ({finding.phase}, deduped)"
    return f"not-stuck: {finding.agent_id} ({finding.detail})"


def _events(context: Context, args: Namespace) -> str:
    seconds = min(args.wait, context.patience)
    return json.dumps(post.await_events(context.project, args.since, context.caller, seconds, context.hung_up))
