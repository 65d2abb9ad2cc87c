"""Runs a command in an agent's worktree, with its ports and environment.

The exit status is the command's. With no command it runs your shell. Where agents are sandboxed, so is the command.

Examples:
  git paw exec export -- npm run dev
  git paw exec export -- sh -c 'curl localhost:$PORT'
"""

import os
import signal
from argparse import ArgumentParser, Namespace

from paw.cli import context, options, terminal
from paw.errors import UsageError
from paw.ops import worktrees
from paw.system.run import replace_process

# The statuses that a shell gives.
_CANNOT_RUN = 126
_NOT_FOUND = 127


def configure(parser: ArgumentParser) -> None:
    parser.set_defaults(runs_program=True)
    options.add_agent(parser)
    parser.add_argument("program", metavar="WORD", nargs="*", default=[], help="the command, after --")
    parser.add_argument("--no-sandbox", action="store_true", help="run it outside the sandbox, with all your rights")


def run(args: Namespace) -> int:
    argv = args.program
    if not argv and not terminal.interactive():
        raise UsageError("give a command, as in `git paw exec AGENT -- npm test`; a shell needs a terminal")
    project, caller = context.find()
    prepare = worktrees.unconfined_command if args.no_sandbox else worktrees.command
    if not argv and not prepare.find(project, caller, args.agent).host:  # a host knows its own shell
        argv = [os.environ.get("SHELL") or "/bin/sh"]
    command = prepare(project, caller, args.agent, argv)

    os.chdir(command.folder)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        replace_process(command.argv, command.env)
    except (FileNotFoundError, ValueError):
        terminal.fail(f"there is no program '{(argv or command.argv)[0]}'; for a line of shell, use `-- sh -c 'LINE'`")
        return _NOT_FOUND
    except OSError as error:
        terminal.fail(f"cannot run '{(argv or command.argv)[0]}': {error.strerror}")
        return _CANNOT_RUN
