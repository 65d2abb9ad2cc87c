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
from pathlib import Path

from paw.cli import options, terminal
from paw.errors import PawError, UsageError
from paw.state.project import Project
from paw.system import files, recording
from paw.system.run import started, which

LOGS = ".git-paw/logs"
NONE = "No log sessions found. Set `enabled = true` under [logging] to record the next one."
Logs = dict[str, list[Path]]  # by branch, the older part first


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("branch", metavar="BRANCH", nargs="?", help="the branch, or the name of its log")
    parser.add_argument("--list", action="store_true", help="list the logged sessions and their branches")
    parser.add_argument("--color", action="store_true", help="keep colours, and page with less -R")
    parser.add_argument("--session", help="the session (default: the most recent)")
    options.add_json(parser)


def run(args: Namespace) -> None:
    if not args.list and not args.branch:
        raise UsageError("name a branch to replay; `git paw replay --list` shows them")
    sessions = _sessions(Project.find().root)
    if args.session:
        if args.session not in sessions:
            raise PawError(f"no logs of a session '{args.session}'; there are: {', '.join(sessions) or 'none'}")
        sessions = {args.session: sessions[args.session]}
    if args.list:
        _list(sessions, args.json)
        return
    if not sessions:
        raise PawError(NONE)
    session, logs = next(iter(sessions.items()))
    wanted = args.branch.replace("--", "/")
    if not (parts := logs.get(wanted) or logs.get(wanted.removesuffix(".log"))):
        raise PawError(f"no log of '{args.branch}' in {session}; there are: {', '.join(logs)}")
    pieces = recording.readable(recording.pieces_of(parts), args.color)
    if args.json:  # written as it is read, since it may not fit in memory
        sys.stdout.write(json.dumps({"session": session, "branch": args.branch, "text": ""})[:-2])
        sys.stdout.writelines(json.dumps(piece)[1:-1] for piece in pieces)
        print('"}')
    elif args.color and terminal.interactive() and which("less"):
        _page(pieces)
    else:
        sys.stdout.writelines(pieces)


def _sessions(root: Path) -> dict[str, Logs]:
    """The most recently written first."""
    sessions: dict[str, Logs] = {}
    written: dict[str, float] = {}
    for path in [*(root / LOGS).glob("*/*.log.1"), *(root / LOGS).glob("*/*.log")]:
        if path.is_file() and not path.is_symlink():
            files.inside(root, str(path))
            name, branch = path.parent.name, path.name.removesuffix(".1").removesuffix(".log")
            sessions.setdefault(name, {}).setdefault(branch.replace("--", "/"), []).append(path)
            written[name] = max(written.get(name, 0), path.stat().st_mtime)
    return {name: dict(sorted(sessions[name].items())) for name in sorted(written, key=lambda n: -written[n])}


def _list(sessions: dict[str, Logs], as_json: bool) -> None:
    if as_json:
        terminal.emit({"sessions": [{"session": name, "branches": list(logs)} for name, logs in sessions.items()]})
        return
    lines = ["\n  ".join([name, *logs]) for name, logs in sessions.items()]
    terminal.say("\n".join(lines) or NONE)


def _page(pieces: Iterator[str]) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C is for less
    with suppress(BrokenPipeError), started(["less", "-R"], stdin=subprocess.PIPE, stdout=None, stderr=None) as less:
        assert less.stdin
        with suppress(BrokenPipeError):  # the person quit; less must be left to restore the terminal
            less.stdin.writelines(piece.encode() for piece in pieces)
