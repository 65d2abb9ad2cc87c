"""Explains what the sandbox allows, from the policy that a launch would get."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from paw.cli import options, terminal
from paw.sandbox import backends, confine
from paw.sandbox.backends import Policy
from paw.state.project import Project

_CAVEATS = {
    "private": "; the sandbox has an empty folder of its own at {place}, which is thrown away",
    "copy": "; it gets a copy, which is thrown away",
    "read": "; it is read-only",
}


def configure(parser: ArgumentParser) -> None:
    why = options.verbs(parser)("why", _why, "Say whether an agent may use a path or reach a host")
    subject = why.add_mutually_exclusive_group(required=True)
    subject.add_argument("--path", metavar="FILE", help="a file or folder")
    subject.add_argument("--host", help="a host name or address")
    why.add_argument("--op", choices=("read", "write", "readwrite"), default="read", help="(default: read)")
    why.add_argument("--port", type=options.positive, default=443, help="(default: 443)")
    why.add_argument("--agent", metavar="AGENT", help="(default: this worktree's, or the one that holds the path)")


def _why(args: Namespace) -> None:
    project, path = Project.find(), Path(os.path.expanduser(args.path or "")).absolute()
    holders = (one for one in project.agents.all() if args.path and path.resolve().is_relative_to(one.worktree))
    agent = project.agent(args.agent) if args.agent else project.agent_here() or next(holders, None)
    if not project.config.sandbox.enabled:
        allowed, reason, source = (
            True,
            "the sandbox is off; `[sandbox] enabled = true` switches it on",
            "sandbox.enabled",
        )
    elif args.host is not None:
        allowed, source = confine.policy(project, agent).network, "sandbox.network.block"
        reason = f"the network is {'open' if allowed else 'blocked'} as a whole"
    else:
        allowed, reason, source = _of_path(confine.policy(project, agent), path, args.op != "read")
    status = "allowed" if allowed else "denied"
    asked = f"{args.op} {path}" if args.host is None else f"connect to {args.host}:{args.port}"
    document = {"allowed": allowed, "status": status, "reason": reason, "source": source, "details": asked}
    whose = f" for {agent.label}" if agent else ""
    terminal.answer(args, document | {"agent": agent and agent.id}, f"{status}{whose}: {asked}\n  {reason}")


def _of_path(policy: Policy, path: Path, write: bool) -> tuple[bool, str, str]:
    allowed, rule = backends.why(policy, path, write)
    silent = allowed or (backends.MACOS and rule.access == "private")
    caveat = "" if silent else _CAVEATS.get(rule.access, "").format(place=rule.path)
    return allowed, rule.reason + caveat, str(rule.path)
