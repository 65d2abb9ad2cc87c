"""Deletes checkpoints for good, with the files that were kept beside them.

git-paw never deletes the only copy of some work by itself. `git paw doctor --disk` lists what it keeps.

Examples:
  git paw forget feat/auth     every checkpoint of that branch
  git paw forget 3fa9c2d1      one checkpoint
"""

from argparse import ArgumentParser, Namespace

from paw.checkpoints import retention
from paw.checkpoints.checkpoints import Checkpoint
from paw.cli import absent_hosts, context, options, terminal
from paw.errors import UsageError
from paw.ops import checkpoints
from paw.state.project import Project
from paw.system.text import byte_size, counted


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="*", help="branches, or the ids of checkpoints")
    parser.add_argument("--all", action="store_true", help="every checkpoint of the agents that are gone")
    parser.add_argument("-f", "-y", "--force", action="store_true", help="do not ask")
    options.add_json(parser)


def run(args: Namespace) -> None:
    if bool(args.names) == args.all:
        raise UsageError("name branches or checkpoints, or pass --all; `git paw doctor --disk` lists what is kept")
    project, caller = context.find()
    doomed = checkpoints.choose(project, caller, args.names)
    absent_hosts.warn(project, project.agents.all(), "the checkpoints there stay")
    if doomed and not args.force:
        _ask(project, args, doomed)
    freed = checkpoints.forget(project, caller, doomed)
    text = f"Deleted {counted(len(doomed), 'checkpoint')}, with {byte_size(freed)} of files."
    terminal.answer(args, {"forgotten": [checkpoint.id for checkpoint in doomed], "bytes": freed}, text)


def _ask(project: Project, args: Namespace, doomed: list[Checkpoint]) -> None:
    if args.json or not terminal.interactive():
        raise UsageError("forget asks before it deletes anything; without a terminal, pass --force")
    ids = {checkpoint.id for checkpoint in doomed}
    for checkpoint, what, size in retention.only_copies(project):
        if checkpoint.id in ids:
            terminal.say(f"{checkpoint.id} of {checkpoint.branch} has the only copy of: {what} ({byte_size(size)})")
    if not terminal.confirm(f"Delete {counted(len(doomed), 'checkpoint')} for good?"):
        raise UsageError("nothing was deleted")
