"""Adds agents, starting a session if there is none.

Without BRANCH, each branch is named after its task. A list item or an issue that has an agent gets no second one.
If you have a worktree for the branch, the agent works there, and the worktree stays yours.

Examples:
  git paw add -p "Add CSV export"
  git paw add export --attempts claude,codex -p "Add CSV export"
  git paw add --from TODO.md
  git paw add --issue 12 --issue 15
  git paw add feat/docs --after add-csv-export --prompt "Document the export"
"""

from argparse import ArgumentParser, Namespace
from functools import partial

from paw.cli import choosing, context, launching, options
from paw.cli.commands.start import SPEC_FORMATS
from paw.errors import PawError, UsageError
from paw.ops import launch
from paw.ops.tasks import Request
from paw.state.model import Task
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("branch", metavar="BRANCH", nargs="?", help="the branch, new or existing")
    source.add_argument(
        "--from", dest="todo_list", metavar="FILE", help="one agent for each open item of a Markdown list; - is stdin"
    )
    source.add_argument(
        "--issue", metavar="N", type=_issue_number, action="append", help="take the task from an issue; repeatable"
    )
    source.add_argument("--from-spec", metavar="SPEC", help="take the branch, CLI and task from a spec")
    parser.add_argument("--specs-format", choices=SPEC_FORMATS, help="override the configured spec format")
    parser.add_argument(
        "--after",
        metavar="AGENTS",
        type=launching.names,
        action="extend",
        default=[],
        help="wait until these agents, or groups of attempts, have landed",
    )
    parser.add_argument("--headless", action="store_true", help="run with no terminal interface, and commit the result")
    parser.add_argument(
        "--max-agents", metavar="N", type=options.positive, help="in a new session, run N at a time and queue the rest"
    )
    launching.add_options(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    if args.max_agents and project.session and project.session.max_agents != args.max_agents:
        raise UsageError("--max-agents is chosen when a session starts, and this one exists; leave it out")
    tasks = launching.build(project, caller, _request(project, args))
    if not tasks:
        raise PawError(f"{args.todo_list} has no open list item; write each task as a line that starts with `- `")
    if not project.session and not project.config.default_cli:
        tasks = choosing.with_clis(project, args, tasks)

    chosen = launch.default_options(project)._replace(rebase=not args.no_rebase, adopt=True, max_agents=args.max_agents)
    if args.dry_run:
        launching.preview(args, launch.preview(project, caller, tasks, chosen))
        return
    outcome = launch.add(project, caller, tasks, chosen, partial(launching.progress, args))
    launching.report(project, args, outcome)
    if outcome.action == "started" and not args.headless:
        launching.enter(project, caller, args, outcome.agents)


def _request(project: Project, args: Namespace) -> Request:
    """Say where the tasks come from."""
    if args.todo_list == "-" and args.prompt_file == "-":
        raise UsageError("standard input can hold the list or the prompt, not both")
    request = launching.request(project, args)._replace(after=args.after, headless=args.headless)
    if args.from_spec:
        return request._replace(specs=[args.from_spec])
    if args.todo_list:
        return request._replace(todo_list=options.text_from(None, args.todo_list))
    if args.issue:
        return request._replace(issues=args.issue)
    if args.branch == "":
        raise UsageError("the branch's name is empty; leave it out to have one named after the task")
    if not args.branch and not request.prompt.strip():
        raise UsageError('give a task, as in `git paw add -p "Add CSV export"`, or a branch, --from or --issue')
    return request._replace(named=[Task(args.branch or "")])


def _issue_number(text: str) -> int:
    return options.positive(text.removeprefix("#"))
