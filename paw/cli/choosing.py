"""Works out what `start` should launch: from options, a preset or specs, or by asking."""

from argparse import Namespace

from paw.cli import terminal
from paw.clis import registry
from paw.errors import PawError, UsageError
from paw.state.model import Task
from paw.state.project import Project

SUPERVISOR_MEANS = "In supervisor mode, an AI session of your own directs the agents instead of you."


def named_tasks(project: Project, args: Namespace) -> list[Task]:
    """What the options name. `--task` may give a prompt to a branch that another option named."""
    tasks = [Task(branch) for branch in args.branches or []]
    if args.preset:
        presets = project.config.presets
        if args.preset not in presets:
            raise PawError(f"there is no preset '{args.preset}'; the presets are: {', '.join(presets) or 'none'}")
        tasks += [Task(branch, presets[args.preset].cli) for branch in presets[args.preset].branches]
    for given in args.task:
        branch, equals, text = given.partition("=")
        if not equals or not branch.strip():
            raise UsageError(f"--task takes BRANCH=TEXT, not '{given[:60]}'")
        at = next((at for at, task in enumerate(tasks) if task.branch == branch.strip() and not task.prompt), None)
        if at is None:
            tasks.append(Task(branch.strip(), prompt=text))
        else:
            tasks[at] = tasks[at]._replace(prompt=text)
    return tasks


def spec_tasks(project: Project, args: Namespace, names: list[str] | None, force: bool = False) -> list[Task]:
    """`names` is None for every pending spec, and empty to ask."""
    from paw.session import from_specs

    specs, warnings = from_specs.pending(project, args.specs_format, names or ())
    for warning in warnings:
        terminal.warn(warning)
    if names == [] and specs:
        if not can_ask(args):
            raise UsageError("--specs with no names needs a terminal; name the specs, or use --from-all-specs")
        from paw.cli.pickers import pick_many

        specs = pick_many("Select specs", {f"{spec.id}  {spec.title}".strip(): spec for spec in specs})
    chosen = from_specs.tasks(project, specs, args.cli, force)
    for warning in chosen.warnings:
        terminal.warn(warning)
    return chosen.tasks


def can_ask(args: Namespace) -> bool:
    return terminal.interactive() and not args.json


def ask_branches(project: Project, args: Namespace) -> list[Task]:
    if not can_ask(args):
        raise UsageError("name the branches, as in `git paw start --branches feat/a,feat/b`, or run this in a terminal")
    from paw.cli import live_names
    from paw.cli.pickers import pick_many, pick_one

    several = not args.cli and len(registry.available(project.config)) > 1
    modes = {"Same CLI for all branches": False, "Different CLI per branch": True}
    each = several and pick_one("Select mode", modes)
    current = project.git.current_branch()
    choices = {name: name for name in live_names.branches(project) if name != current}
    branches = pick_many("Select branches, or type new ones", choices, new=str)
    return [Task(branch, ask_cli(project, f"Select the CLI for {branch}") if each else None) for branch in branches]


def with_clis(project: Project, args: Namespace, tasks: list[Task]) -> list[Task]:
    """One question covers every task that has no CLI yet. Without a person, the plan takes the default."""
    if all(task.cli for task in tasks) or not can_ask(args):
        return tasks
    cli = ask_cli(project, "Select AI CLI")
    return [task._replace(cli=task.cli or cli) for task in tasks]


def ask_cli(project: Project, question: str) -> str | None:
    from paw.cli.pickers import pick_one

    choices = {f"{cli.display_name} ({cli.name})": cli.name for cli in registry.available(project.config)}
    return pick_one(question, choices, project.config.default_cli) if len(choices) > 1 else None


def supervised(project: Project, args: Namespace) -> bool:
    if args.no_supervisor or args.supervisor or args.unattended:
        return not args.no_supervisor
    if (configured := project.config.supervisor.enabled) is not None:
        return configured
    if args.dry_run or not can_ask(args):
        return False
    terminal.say(SUPERVISOR_MEANS)
    return terminal.confirm("Start in supervisor mode?")
