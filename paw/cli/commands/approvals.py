"""Reports the permission prompts that unattended runs left to a person, the most frequent first.

SUGGEST names the allowlist of the agent's CLI that could take the pattern. git-paw edits neither, and
answers no prompt: answer one in its pane, with `git paw attach AGENT`.
"""

import time
from argparse import ArgumentParser, Namespace

from paw.automation.unattended import permission_log
from paw.cli import options, terminal
from paw.state.project import Project
from paw.status import overview
from paw.system.text import age


def configure(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--session", metavar="SESSION", help="the session to read (default: the present one)")
    which.add_argument("--pending", action="store_true", help="show who is waiting for a person right now")
    parser.add_argument("--limit", metavar="N", type=options.positive, help="show at most N")
    options.add_json(parser)


def run(args: Namespace) -> None:
    project = Project.find()
    session = args.session or (project.session.name if project.session else project.session_name)
    if args.pending:
        return _pending(project, args, session)
    found = permission_log.tally(project, session)[: args.limit]
    if args.json or not found:
        entries = [{"count" if key == "times" else key: value for key, value in one._asdict().items()} for one in found]
        document = {"session": session, "approvals": entries}
        return terminal.answer(args, document, f"No manual approvals recorded for session '{session}'.")
    rows = [(one.pattern, one.times, one.suggested_target.replace("-", " ")) for one in found]
    return terminal.table(("PATTERN", "COUNT", "SUGGEST"), rows)


def _pending(project: Project, args: Namespace, session: str) -> None:
    views = overview.current(project).views if project.session else []
    waiting = sorted((view for view in views if view.state == "waiting"), key=lambda view: view.agent.activity.since)
    found = [
        (view.agent, view.waiting_for, int(time.time() - view.agent.activity.since)) for view in waiting[: args.limit]
    ]
    if args.json or not found:
        entries = [
            {"branch": agent.branch, "agent_id": agent.id, "waiting_for": what, "waiting_seconds": seconds}
            for agent, what, seconds in found
        ]
        return terminal.answer(args, {"session": session, "pending": entries}, "No agent is waiting for a person.")
    terminal.table(
        ("AGENT", "WAITING", "FOR"), [(agent.label, age(seconds), what or "") for agent, what, seconds in found]
    )
    return terminal.say("Answer in the agent's pane: git paw attach AGENT")
