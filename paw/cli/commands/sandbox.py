"""Explains what the sandbox allows, from the policy that a launch would get."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from paw.cli import context, options, terminal
from paw.ops import sandbox


def configure(parser: ArgumentParser) -> None:
    why = options.verbs(parser)("why", _why, "Say whether an agent may use a path or reach a host")
    subject = why.add_mutually_exclusive_group(required=True)
    subject.add_argument("--path", metavar="FILE", help="a file or folder")
    subject.add_argument("--host", metavar="ADDRESS", help="a host name or address")
    why.add_argument("--op", choices=("read", "write", "readwrite"), default="read", help="(default: read)")
    why.add_argument("--port", type=options.positive, default=443, help="(default: 443)")
    why.add_argument("--agent", metavar="AGENT", help="(default: this worktree's, or the one that holds the path)")


def _why(args: Namespace) -> None:
    project, caller = context.find()
    if args.host is not None:
        asked = f"connect to {args.host}:{args.port}"
        found = sandbox.explain_network(project, caller, args.agent)
    else:
        path = Path(os.path.expanduser(args.path)).absolute()
        asked = f"{args.op} {path}"
        found = sandbox.explain_path(project, caller, args.agent, path, write=args.op != "read")

    status = "allowed" if found.allowed else "denied"
    document = {
        "allowed": found.allowed,
        "status": status,
        "reason": found.reason,
        "source": found.source,
        "details": asked,
        "agent": found.agent.id if found.agent else None,
    }
    whose = f" for {found.agent.label}" if found.agent else ""
    terminal.answer(args, document, f"{status}{whose}: {asked}\n  {found.reason}")
