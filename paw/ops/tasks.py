"""Turns what was asked for, by options or by a tool's arguments, into the tasks to launch."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from paw.errors import Forbidden, PawError, UsageError
from paw.ops.operation import agent_on_host, operation
from paw.session import handed_out
from paw.state.caller import Caller
from paw.state.model import MAX_AGENTS, Task
from paw.state.project import Project

if TYPE_CHECKING:
    from paw.specs.model import Spec

SpecPicker = Callable[[Sequence["Spec"]], Sequence["Spec"]]


class Request(NamedTuple):
    # Where the tasks come from.
    named: Sequence[Task] = ()
    preset: str | None = None
    prompts: Sequence[tuple[str, str]] = ()  # each for a branch, which another field may name too
    specs: Sequence[str] | None = None  # empty for every pending spec
    specs_format: str | None = None
    allow_uncommitted_specs: bool = False
    todo_list: str = ""  # Markdown
    issues: Sequence[int] = ()
    # What holds for them all.
    cli: str | None = None
    prompt: str = ""  # goes before a task's own
    base: str | None = None
    model: str | None = None
    after: Sequence[str] = ()
    headless: bool = False
    folder: str = ""
    host: str | None = None
    attempts: int | str | None = None  # rival agents for each task: how many, or their CLIs with commas between


class Built(NamedTuple):
    tasks: list[Task]
    warnings: list[str]


@operation("anyone", "reads")
def build(project: Project, caller: Caller, request: Request, pick: SpecPicker | None = None) -> Built:
    """List the tasks of a request. `pick` chooses among the specs that it names."""
    if (request.specs is not None or request.issues) and agent_on_host(project, caller):
        raise Forbidden("an agent on a host cannot have the hub read its specs or issues; give the text with -p")
    attempts = _attempts(request)
    tasks = [*request.named, *_of_preset(project, request.preset)]
    for branch, prompt in request.prompts:
        _give_prompt(tasks, branch, prompt)
    from_specs = _of_specs(project, request, pick)
    from_issues = _of_issues(project, request.issues)
    tasks += from_specs.tasks + from_issues.tasks
    if request.todo_list:
        tasks += handed_out.of_list(request.todo_list)
    tasks = [_with_shared(task, request, attempts) for task in tasks]
    return Built(tasks, from_specs.warnings + from_issues.warnings)


def _attempts(request: Request) -> list[str]:
    """List the CLI of each attempt that is asked for, with "" where the task's own is meant."""
    if request.attempts is None:
        return []
    text = str(request.attempts).strip()
    if text.isdecimal() and len(text) < 10:
        clis = ["" for _ in range(min(int(text), MAX_AGENTS + 1))]
    else:
        clis = [name.strip() for name in text.split(",") if name.strip()]
    if not 2 <= len(clis) <= MAX_AGENTS:
        raise UsageError(f"--attempts takes a number from 2 to {MAX_AGENTS}, or as many CLIs, as in claude,codex")
    if request.cli and any(clis):
        raise UsageError("--attempts names the CLIs, so leave out --cli")
    return clis


def _of_issues(project: Project, numbers: Sequence[int]) -> Built:
    if not numbers:
        return Built([], [])
    from paw.team import issues

    return Built(*issues.tasks(project, numbers))


def _of_preset(project: Project, name: str | None) -> list[Task]:
    if not name:
        return []
    presets = project.config.presets
    if name not in presets:
        raise PawError(f"there is no preset '{name}'; the presets are: {', '.join(presets) or 'none'}")
    return [Task(branch, presets[name].cli) for branch in presets[name].branches]


def _give_prompt(tasks: list[Task], branch: str, prompt: str) -> None:
    for index, task in enumerate(tasks):
        if task.branch == branch and not task.prompt:
            tasks[index] = task._replace(prompt=prompt)
            return
    tasks.append(Task(branch, prompt=prompt))


def _of_specs(project: Project, request: Request, pick: SpecPicker | None) -> Built:
    if request.specs is None:
        return Built([], [])
    from paw.session import from_specs  # it loads every spec format

    specs, warnings = from_specs.pending(project, request.specs_format, request.specs)
    picked = pick(specs) if pick and specs else specs
    chosen = from_specs.tasks(project, picked, request.cli, request.allow_uncommitted_specs)
    return Built(chosen.tasks, [*warnings, *chosen.warnings])


def _with_shared(task: Task, request: Request, attempts: Sequence[str]) -> Task:
    first_cli = attempts[0] if attempts else None
    prompts = [prompt for prompt in (request.prompt, task.prompt) if prompt]
    return task._replace(
        cli=request.cli or first_cli or task.cli,
        attempts=attempts,
        prompt="\n\n".join(prompts),
        base=request.base,
        model=request.model,
        after=[*task.after, *request.after],
        headless=request.headless,
        folder=request.folder,
        host=request.host or task.host,
    )
