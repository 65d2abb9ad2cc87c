"""Asks a person what the options of `start` and `add` leave open: tasks, branches, specs, CLIs and the mode."""

import select
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from paw.ai_clis import registry
from paw.cli import terminal
from paw.errors import UsageError
from paw.state.model import Task
from paw.state.project import Project

if TYPE_CHECKING:
    from paw.specs.model import Spec


def branch_prompts(given: list[str]) -> list[tuple[str, str]]:
    """Split each BRANCH=TEXT of `--task`."""
    prompts = []
    for one in given:
        branch, equals, text = one.partition("=")
        if not equals or not branch.strip():
            raise UsageError(f"--task takes BRANCH=TEXT, not '{one[:60]}'")
        prompts.append((branch.strip(), text))
    return prompts


def pick_specs(args: Namespace, specs: Sequence["Spec"]) -> Sequence["Spec"]:
    if not can_ask(args):
        raise UsageError("--specs with no names needs a terminal; name the specs, or use --from-all-specs")
    from paw.cli.pickers import pick_many

    choices = {f"{spec.id}  {spec.title}".strip(): spec for spec in specs}
    return pick_many("Select specs", choices)


def can_ask(args: Namespace) -> bool:
    return terminal.interactive() and not args.json


def ask_tasks(project: Project, args: Namespace) -> list[Task]:
    """Ask for one task after another. With none, offer the branches instead."""
    if not can_ask(args):
        raise UsageError(
            'give a task, as in `git paw add -p "Add CSV export"`; name the branches, as in '
            "`git paw start --branches feat/a,feat/b`; or run this in a terminal"
        )
    with suppress(ImportError):  # some Pythons are built without it
        import readline  # noqa: F401 - it gives `input` line editing

    terminal.say("What should the agents do? Type one task on each line; an empty line starts them.")
    terminal.say("With no task, you can choose branches instead.")
    tasks: list[Task] = []
    while True:
        try:
            text = input(f"Task {len(tasks) + 1}: ").strip()
        except EOFError:
            terminal.say()
            if not tasks:
                raise UsageError("cancelled") from None
            return tasks
        if text:
            tasks.append(Task("", prompt=text))
        elif not tasks:
            return ask_branches(project, args)
        elif not _is_pasting():
            return tasks


def _is_pasting() -> bool:
    """Say whether more input is waiting. The rest of a paste must not reach the dashboard or an agent as keys."""
    readable, _, _ = select.select([0], [], [], 0.05)
    return bool(readable)


def ask_branches(project: Project, args: Namespace) -> list[Task]:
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
    return bool(project.config.supervisor.enabled)
