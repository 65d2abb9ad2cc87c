"""Makes a new agent with another's commits, uncommitted work and, where the CLI can, its conversation."""

from argparse import ArgumentParser, Namespace
from functools import partial

from paw.cli import launching, options
from paw.delivery import spool
from paw.errors import PawError
from paw.session import plan, starting
from paw.state import caller
from paw.state.model import Task
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser)
    parser.add_argument("branch", metavar="NEW", help="the new agent's branch")
    parser.add_argument("-p", "--prompt", metavar="TEXT", default="", help="its first prompt")
    parser.add_argument("-m", "--model", help="the model to ask the CLI for (default: the source's)")
    launching.add_background(parser)


def run(args: Namespace) -> None:
    project = Project.find()
    source, asker = project.agent(args.agent), caller.worker(project)
    caller.require_authority(project, [source], "fork")
    if not source.worktree.is_dir():
        raise PawError(f"{source.label} has no worktree, so there is nothing to fork")
    spool.absorb_hooks(project, source)
    parent = asker.id if asker else None
    task = Task(
        args.branch, source.cli, args.prompt, model=args.model or source.model, parent=parent, fork_of=source.id
    )
    launching.report(project, args, starting.add(project, [task], plan.Options(), partial(launching.progress, args)))
