"""Reports the permission prompts that unattended runs left to a person, the most frequent first.

SUGGEST names the allowlist of the agent's CLI that could take the pattern. git-paw edits neither, and
answers no prompt: answer one in its pane, with `git paw attach AGENT`.
"""

from argparse import ArgumentParser, Namespace

from paw.cli import absent_hosts, context, options, terminal
from paw.ops import approvals
from paw.system.text import age


def configure(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--session", metavar="SESSION", help="the session to read (default: the present one)")
    which.add_argument("--pending", action="store_true", help="show who is waiting for a person right now")
    parser.add_argument("--limit", metavar="N", type=options.positive, help="show at most N")
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    session = args.session or (project.session.name if project.session else project.session_name)
    if args.pending:
        absent_hosts.warn(project, project.agents.all(), "its agents may be waiting too")
        _show_pending(args, session, approvals.pending(project, caller)[: args.limit])
        return
    entries = []
    rows = []
    for one in approvals.tally(project, caller, session)[: args.limit]:
        entry = one._asdict()
        entry["count"] = entry.pop("times")
        entries.append(entry)
        rows.append((one.pattern, one.times, one.suggested_target.replace("-", " ")))
    if args.json or not rows:
        document = {"session": session, "approvals": entries}
        terminal.answer(args, document, f"No manual approvals recorded for session '{session}'.")
    else:
        terminal.table(("PATTERN", "COUNT", "SUGGEST"), rows)


def _show_pending(args: Namespace, session: str, waiting: list[approvals.Waiting]) -> None:
    entries = []
    rows = []
    for agent, what, seconds in waiting:
        entries.append({"branch": agent.branch, "agent_id": agent.id, "waiting_for": what, "waiting_seconds": seconds})
        rows.append((agent.label, age(seconds), what or ""))
    if args.json or not rows:
        terminal.answer(args, {"session": session, "pending": entries}, "No agent is waiting for a person.")
    else:
        terminal.table(("AGENT", "WAITING", "FOR"), rows)
        terminal.say("Answer in the agent's pane: git paw attach AGENT")
