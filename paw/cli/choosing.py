"""Works out what `start` should launch: from options, a preset or specs, or by asking."""

from argparse import Namespace

from paw.ai_clis import registry
from paw.cli import terminal
from paw.errors import PawError, UsageError
from paw.state.model import Task
from paw.state.project import Project

SUPERVISOR_MEANS = "In supervisor mode, an AI session of your own directs the agents instead of you."


def named_tasks(project: Project, args: Namespace) -> list[Task]:
    """List what the options name. `--task` may give a prompt to a branch that another option named."""
    tasks = [Task(branch) for branch in args.branches or []]
    if args.preset:
        presets = project.config.presets
        if args.preset not in presets:
            raise PawError(f"there is no preset '{args.preset}'; the presets are: {', '.join(presets) or 'none'}")
        preset = presets[args.preset]
        tasks += [Task(branch, preset.cli) for branch in preset.branches]
    for given in args.task:
        branch, equals, text = given.partition("=")
        if not equals or not branch.strip():
            raise UsageError(f"--task takes BRANCH=TEXT, not '{given[:60]}'")
        _give_prompt(tasks, branch.strip(), text)
    return tasks


def _give_prompt(tasks: list[Task], branch: str, prompt: str) -> None:
    for index, task in enumerate(tasks):
        if task.branch == branch and not task.prompt:
            tasks[index] = task._replace(prompt=prompt)
            return
    tasks.append(Task(branch, prompt=prompt))


def spec_tasks(project: Project, args: Namespace, names: list[str] | None, force: bool = False) -> list[Task]:
    """Turn specs into tasks. `names` is None for every pending spec, and empty to ask."""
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
    cli_for_each = several and pick_one("Select mode", modes)
    current = project.git.current_branch()
    choices = {name: name for name in live_names.branches(project) if name != current}
    branches = pick_many("Select branches, or type new ones", choices, new=str)
    if not cli_for_each:
        return [Task(branch) for branch in branches]
    return [Task(branch, ask_cli(project, f"Select the CLI for {branch}")) for branch in branches]


def with_clis(project: Project, args: Namespace, tasks: list[Task]) -> list[Task]:
    """Ask once for the CLI of every task that has none yet. Without a person, the plan takes the default."""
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
    configured = project.config.supervisor.enabled
    if configured is not None:
        return configured
    if args.dry_run or not can_ask(args):
        return False
    terminal.say(SUPERVISOR_MEANS)
    return terminal.confirm("Start in supervisor mode?")
