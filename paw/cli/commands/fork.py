"""Makes a new agent with another's commits, uncommitted work and, where the CLI can, its conversation."""

from argparse import ArgumentParser, Namespace
from functools import partial

from paw.cli import context, launching, options
from paw.ops import launch


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser)
    parser.add_argument("branch", metavar="NEW", help="the new agent's branch")
    parser.add_argument("-p", "--prompt", metavar="TEXT", default="", help="its first prompt")
    parser.add_argument("-m", "--model", help="the model to ask the CLI for (default: the source's)")
    launching.add_background(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    progress = partial(launching.progress, args)
    outcome = launch.fork(project, caller, args.agent, args.branch, args.prompt, args.model, progress)
    launching.report(project, args, outcome)
    launching.go_to(project, caller, args, outcome.agents)
