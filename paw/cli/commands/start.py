"""Launches a session, or brings back the one that exists.

Examples:
  git paw start --cli claude --branches feat/auth,feat/api --prompt "Do what TODO.md says for this branch"
  git paw start --task feat/auth="Add login" --task feat/api="Add a health route"
  git paw start --unattended --land --from-all-specs
"""

from argparse import ArgumentParser, Namespace
from functools import partial

from paw.cli import choosing, launching, options, targets, terminal
from paw.errors import PawError, UsageError
from paw.session import plan, starting
from paw.state.model import Task
from paw.state.project import Project

SPEC_FORMATS = ("openspec", "markdown", "speckit", "superpowers", "caws")


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--branches", metavar="BRANCHES", type=launching.names, action="extend", help="comma-separated branches")
    add("--task", metavar="BRANCH=TEXT", action="append", default=[], help="a branch and its prompt; repeatable")
    add("--preset", metavar="PRESET", help="branches and a CLI from the config")
    launching.add_options(parser)
    specs = parser.add_mutually_exclusive_group()
    specs.add_argument("--from-all-specs", action="store_true", help="one agent for each pending spec")
    specs.add_argument("--specs", metavar="SPECS", nargs="*", help="comma-separated specs; with none, a picker")
    add("--specs-format", choices=SPEC_FORMATS, help="override the configured spec format")
    add("--force", action="store_true", help="do not warn about uncommitted specs")
    add("--max-agents", metavar="N", type=options.positive, help="run N tasks at a time and queue the rest")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--supervisor", action="store_true", help="supervisor mode for this session")
    mode.add_argument("--no-supervisor", action="store_true", help="no supervisor mode, whatever the config says")
    add("--unattended", action="store_true", help="drive the wave to its end and report; approves nothing")
    add("--land", action="store_true", help="with --unattended: land each agent once it is done")


def run(args: Namespace) -> int:
    if args.unattended and args.no_supervisor:
        raise UsageError("--unattended needs supervisor mode, so it cannot go with --no-supervisor")
    if args.land and not args.unattended:
        raise UsageError("--land goes with --unattended; to land now, run `git paw land`")
    project = Project.find() if args.dry_run else targets.project_anywhere()
    if not args.dry_run:
        targets.require_whole_session(project, "start or resume")
    plan.check_machine(project)
    exists = bool(project.agents.all())
    tasks = _tasks(project, args, exists)
    supervised = not exists and choosing.supervised(project, args)
    if not tasks and not exists:
        if supervised:
            raise PawError("no pending specs were found, so there is nothing to supervise")
        terminal.answer(args, {"session": None, "agents": []}, "No pending specs found.")
        return 0
    chosen = plan.Options("supervisor" if supervised else "bare", args.unattended, args.max_agents, not args.no_rebase)
    if args.dry_run:
        if exists and not args.json:
            terminal.say(f"Dry run: session '{project.require_session().name}' exists, and `start` would return to it.")
        else:
            launching.preview(project, args, [] if exists else tasks, chosen)
        return 0
    begin = partial(starting.start, project, tasks, chosen, partial(launching.progress, args))
    if args.unattended:
        from paw.cli import waves

        return waves.drive(project, args, begin)
    try:
        launching.report(project, args, outcome := begin())
    except KeyboardInterrupt:
        raise UsageError("cancelled; `git paw start` finishes the launch, and `git paw purge` takes it back") from None
    args.background |= bool(outcome.unapplied)  # tmux would cover the warning
    launching.enter(project, args, outcome.agents)
    return 0


def _tasks(project: Project, args: Namespace, exists: bool) -> list[Task]:
    tasks = choosing.named_tasks(project, args)
    from_specs = args.from_all_specs or args.specs is not None
    if from_specs and not (exists and args.unattended):
        names = None if args.from_all_specs else launching.names(",".join(args.specs))
        tasks += choosing.spec_tasks(project, args, names, args.force)
    elif not tasks and not exists:
        tasks = choosing.ask_branches(project, args)
    elif not tasks and (args.prompt or args.prompt_file):
        terminal.warn("the session exists already, so the prompt was not applied. Use `git paw add` or `git paw tell`.")
    tasks = launching.with_options(project, args, tasks)
    return tasks if exists else choosing.with_clis(project, args, tasks)
