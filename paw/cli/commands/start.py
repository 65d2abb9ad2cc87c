"""Launches a session, or brings back the one that exists.

Examples:
  git paw start --cli claude --branches feat/auth,feat/api --prompt "Do what TODO.md says for this branch"
  git paw start --task feat/auth="Add login" --task feat/api="Add a health route"
  git paw start --unattended --land --from-all-specs
"""

from argparse import ArgumentParser, Namespace
from functools import partial

from paw.cli import choosing, context, launching, options, terminal
from paw.errors import PawError, UsageError
from paw.ops import launch
from paw.session.plan import Options
from paw.state.caller import Caller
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
    goal = parser.add_mutually_exclusive_group()
    goal.add_argument("--land", action="store_true", help="with --unattended: land each agent once it is done")
    goal.add_argument("--pr", action="store_true", help="with --unattended: open a pull request for each instead")


def run(args: Namespace) -> int:
    if args.unattended and args.no_supervisor:
        raise UsageError("--unattended needs supervisor mode, so it cannot go with --no-supervisor")
    if args.pr and not args.unattended:
        raise UsageError("--pr goes with --unattended; to open requests now, run `git paw pr`")
    if args.land and not args.unattended:
        raise UsageError("--land goes with --unattended; to land now, run `git paw land`")
    if args.dry_run:
        project, caller = context.find()
    else:
        project, caller = context.find_relinked()
        launch.start.check(project, caller)
    launch.check_machine(project, caller)

    exists = bool(project.agents.all())
    tasks = _tasks(project, caller, args, exists)
    supervised = not exists and choosing.supervised(project, args)
    if not tasks and not exists:
        if supervised:
            raise PawError("no pending specs were found, so there is nothing to supervise")
        terminal.answer(args, {"session": None, "agents": []}, "No pending specs found.")
        return 0

    chosen = Options(
        mode="supervisor" if supervised else "bare",
        unattended=args.unattended,
        max_agents=args.max_agents,
        rebase=not args.no_rebase,
    )
    if not args.dry_run:
        return _start(project, caller, args, tasks, chosen)
    if exists and not args.json:
        terminal.say(f"Dry run: session '{project.require_session().name}' exists, and `start` would return to it.")
    else:
        launching.preview(args, launch.preview(project, caller, [] if exists else tasks, chosen))
    return 0


def _start(project: Project, caller: Caller, args: Namespace, tasks: list[Task], chosen: Options) -> int:
    begin = partial(launch.start, project, caller, tasks, chosen, partial(launching.progress, args))
    if args.unattended:
        from paw.cli import waves

        return waves.drive(project, caller, args, begin)
    try:
        outcome = begin()
        launching.report(project, args, outcome)
    except KeyboardInterrupt:
        raise UsageError("cancelled; `git paw start` finishes the launch, and `git paw purge` takes it back") from None
    if outcome.unapplied:
        args.background = True  # tmux would cover the warning
    launching.enter(project, caller, args, outcome.agents)
    return 0


def _tasks(project: Project, caller: Caller, args: Namespace, exists: bool) -> list[Task]:
    """List the tasks that the options name, and ask for what they leave open."""
    request = launching.request(project, args)._replace(
        named=[Task(branch) for branch in args.branches or []],
        preset=args.preset,
        prompts=choosing.branch_prompts(args.task),
        allow_uncommitted_specs=args.force,
    )
    rejoining = exists and args.unattended
    pick = None
    if (args.from_all_specs or args.specs is not None) and not rejoining:
        request = request._replace(specs=launching.names(",".join(args.specs or [])))
        if not request.specs and not args.from_all_specs:
            pick = partial(choosing.pick_specs, args)

    tasks = launching.build(project, caller, request, pick)
    if not tasks and request.specs is None:
        if not exists:
            named = [Task("")] if request.prompt.strip() else choosing.ask_tasks(project, args)
            tasks = launching.build(project, caller, request._replace(named=named))
        elif request.prompt:
            terminal.warn(
                "the session exists already, so the prompt was not applied. Use `git paw add` or `git paw tell`."
            )
    return tasks if exists else choosing.with_clis(project, args, tasks)
