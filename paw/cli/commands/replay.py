"""Shows what a pane printed. Panes are recorded when `[logging] enabled = true`.

Examples:
  git paw replay --list
  git paw replay feat/auth --color
"""

import json
import signal
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import suppress

from paw.cli import context, options, terminal
from paw.errors import UsageError
from paw.ops import output
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system import environment, recording
from paw.system.run import replace_process, started, which


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("branch", metavar="BRANCH", nargs="?", help="the branch, or the name of its log")
    parser.add_argument("--list", action="store_true", help="list the logged sessions and their branches")
    parser.add_argument("--color", action="store_true", help="keep colours, and page with less -R")
    parser.add_argument("--session", help="the session (default: the most recent)")
    options.add_json(parser)


def run(args: Namespace) -> None:
    if not args.list and not args.branch:
        raise UsageError("name a branch to replay; `git paw replay --list` shows them")
    project, caller = context.find()
    if args.list:
        _list(project, caller, args)
        return
    is_present_session = project.session and args.session in (None, project.session.name)
    if is_present_session:
        _replay_on_host(project, caller, args)
    session, parts = output.recording(project, caller, args.branch, args.session)
    pieces = recording.readable(recording.pieces_of(parts), args.color)
    if args.json:
        _emit(session, args.branch, pieces)
    elif args.color and terminal.interactive() and which("less"):
        _page(pieces)
    else:
        sys.stdout.writelines(pieces)


def _replay_on_host(project: Project, caller: Caller, args: Namespace) -> None:
    """Hand over to the host that has the log, if the branch is a remote agent's."""
    given = [f"--{name}" for name in ("color", "json") if getattr(args, name)]
    command = output.replayer(project, caller, args.branch, given, args.color and terminal.interactive())
    if command:
        replace_process(command, environment.inherited())


def _list(project: Project, caller: Caller, args: Namespace) -> None:
    sessions = output.recorded_on_hosts(project, caller)
    for name, logs in output.recordings(project, caller, None if args.session in sessions else args.session).items():
        sessions[name] = sorted({*logs, *sessions.get(name, [])})
    entries = []
    lines = []
    for name, branches in sessions.items():
        if args.session in (None, name):
            entries.append({"session": name, "branches": branches})
            lines.append("\n  ".join([name, *branches]))
    terminal.answer(args, {"sessions": entries}, "\n".join(lines) or output.NO_RECORDINGS)


def _emit(session: str, branch: str, pieces: Iterator[str]) -> None:
    """Print the JSON object as the text is read, since that may not fit in memory."""
    empty = json.dumps({"session": session, "branch": branch, "text": ""})
    sys.stdout.write(empty.removesuffix('"}'))
    for piece in pieces:
        sys.stdout.write(json.dumps(piece)[1:-1])
    print('"}')


def _page(pieces: Iterator[str]) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is for less
    with suppress(BrokenPipeError), started(["less", "-R"], stdin=subprocess.PIPE, stdout=None, stderr=None) as less:
        assert less.stdin
        with suppress(BrokenPipeError):  # the person quit; less must be left to restore the terminal
            less.stdin.writelines(piece.encode() for piece in pieces)
