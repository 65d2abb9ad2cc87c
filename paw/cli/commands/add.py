"""Adds one agent, starting a session if there is none.

If you have a worktree for the branch, the agent works there, and the worktree stays yours.

Examples:
  git paw add feat/export --prompt "Add CSV export"
  git paw add feat/docs --after feat/export --prompt "Document the export"
"""

from argparse import ArgumentParser, Namespace
from functools import partial

from paw.cli import choosing, context, launching
from paw.cli.commands.start import SPEC_FORMATS
from paw.ops import launch
from paw.state.model import Task


def configure(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("branch", metavar="BRANCH", nargs="?", help="the branch, new or existing")
    source.add_argument("--from-spec", metavar="SPEC", help="take the branch, CLI and task from a spec")
    parser.add_argument("--specs-format", choices=SPEC_FORMATS, help="override the configured spec format")
    parser.add_argument(
        "--after",
        metavar="AGENTS",
        type=launching.names,
        action="extend",
        default=[],
        help="wait until these agents have landed",
    )
    parser.add_argument("--headless", action="store_true", help="run the prompt once, with no terminal interface")
    launching.add_options(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    request = launching.request(args)._replace(after=args.after, headless=args.headless)
    if args.from_spec:
        request = request._replace(specs=[args.from_spec])
    else:
        request = request._replace(named=[Task(args.branch)])
    tasks = launching.build(project, caller, request)
    if not project.session and not project.config.default_cli:
        tasks = choosing.with_clis(project, args, tasks)

    chosen = launch.default_options(project)._replace(rebase=not args.no_rebase, adopt=True)
    if args.dry_run:
        launching.preview(args, launch.preview(project, caller, tasks, chosen))
        return
    outcome = launch.add(project, caller, tasks, chosen, partial(launching.progress, args))
    launching.report(project, args, outcome)
    if outcome.action == "started" and not args.headless:
        launching.enter(project, caller, args, outcome.agents)
