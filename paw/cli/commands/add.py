"""Adds one agent, starting a session if there is none.

Examples:
  git paw add feat/export --prompt "Add CSV export"
  git paw add feat/docs --after feat/export --prompt "Document the export"
"""

from argparse import ArgumentParser, Namespace
from functools import partial

from paw.cli import choosing, launching
from paw.cli.commands.start import SPEC_FORMATS
from paw.session import plan, starting
from paw.state.model import Task
from paw.state.project import Project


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
    project = Project.find()
    tasks = choosing.spec_tasks(project, args, [args.from_spec]) if args.from_spec else [Task(args.branch)]
    tasks = [
        task._replace(after=[*task.after, *args.after], headless=args.headless)
        for task in launching.with_options(project, args, tasks)
    ]
    if not project.session and not project.config.default_cli:
        tasks = choosing.with_clis(project, args, tasks)
    chosen = plan.Options("supervisor" if project.config.supervisor.enabled else "bare", rebase=not args.no_rebase)
    if args.dry_run:
        launching.preview(project, args, tasks, chosen)
        return
    outcome = starting.add(project, tasks, chosen, partial(launching.progress, args))
    launching.report(project, args, outcome)
    if outcome.action == "started" and not args.headless:
        launching.enter(project, args, outcome.agents)
