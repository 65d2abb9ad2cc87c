"""Operations that start a session and add agents to it. None of them prompts or attaches."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from paw.agent.helper_files import SIDECAR
from paw.errors import PawError, UsageError
from paw.link import snapshots
from paw.ops import authority
from paw.ops import tasks as building
from paw.ops.operation import Between, operation
from paw.progress import Progress, quietly
from paw.session import handed_out, plan, preflight, starting
from paw.session.launch import Outcome
from paw.state.caller import Caller
from paw.state.model import MAX_AGENTS, Agent, Task
from paw.state.project import Project


class Launched(NamedTuple):
    """The result of a request that was built and launched in one step."""

    outcome: str
    session: str
    agents: list[Agent]
    orchestrator_context: Path | None
    output: list[str]
    warnings: list[str]


@operation("anyone", "reads")
def check_machine(project: Project, caller: Caller) -> None:
    """Refuse a launch that this machine or the config would not allow, before any question is asked."""
    preflight.check_machine(project)


@operation("anyone", "reads")
def preview(project: Project, caller: Caller, tasks: Sequence[Task], options: plan.Options) -> plan.Plan:
    """Make the plan of a launch, and change nothing."""
    preflight.check_machine(project)
    new = handed_out.sift(project, tasks).new
    return plan.make(project, _as_children(project, caller, new), options, preview=True)


@operation("person", "writes", "start or resume the whole session")
def start(
    project: Project, caller: Caller, tasks: Sequence[Task], options: plan.Options, progress: Progress = quietly
) -> Outcome:
    """Launch a session with these tasks, or bring back the one that exists."""
    return starting.start(project, tasks, options, progress)


@operation("member", "writes")
def add(
    project: Project, caller: Caller, tasks: Sequence[Task], options: plan.Options, progress: Progress = quietly
) -> Outcome:
    """Add an agent for each task, starting a session if there is none. Those that a worker adds are its children."""
    return starting.add(project, _as_children(project, caller, tasks), options, progress)


@operation("family", "writes")
def fork(
    project: Project,
    caller: Caller,
    source: Agent,
    branch: str,
    prompt: str = "",
    model: str | None = None,
    progress: Progress = quietly,
) -> Outcome:
    """Add an agent with another's commits, uncommitted work and, where the CLI can, its conversation."""
    from paw.delivery import spool

    snapshots.catch_up(project, [source])
    if not source.host and not source.worktree.is_dir():
        raise PawError(f"{source.label} has no worktree, so there is nothing to fork")
    spool.absorb_hooks(project, source)
    task = Task(branch, source.cli, prompt, model=model or source.model, fork_of=source.id)
    return add(project, caller, [task], plan.Options(), progress)


@operation("person", "writes", "start or resume the whole session")
def start_session(
    project: Project,
    caller: Caller,
    cli: str | None = None,
    branches: list[str] | None = None,
    prompt: str = "",
    specs: list[str] | None = None,
    from_all_specs: bool = False,
    supervisor: bool | None = None,
    dry_run: bool = False,
    base: str | None = None,
    model: str | None = None,
    headless: bool = False,
    max_agents: Annotated[int, Between(1, MAX_AGENTS)] | None = None,
    attempts: int | str | None = None,
    host: str | None = None,
) -> Launched:
    """Launch an agent for each branch and each spec, on `prompt`; or bring back the session that exists.

    With `max_agents`, so many work at a time and the rest queue. A `headless` agent has no terminal interface.
    `attempts` gives each task rival agents, and `host` a machine, as for add_agent.
    """
    request = building.Request(
        named=[Task(branch) for branch in branches or []],
        specs=specs or ([] if from_all_specs else None),
        cli=cli,
        prompt=prompt,
        base=base,
        model=model,
        headless=headless,
        attempts=attempts,
        host=host,
    )
    tasks, warnings = building.build(project, caller, request)
    if not tasks and not project.session:
        raise UsageError("there is nothing to start: give branches, or specs that are pending")
    options = default_options(project, supervisor)._replace(max_agents=max_agents)

    if dry_run:
        made = preview(project, caller, [] if project.agents.all() else tasks, options)
        agents = [agent for agent, _ in made.entries]
        lines = [f"{agent.branch}: {agent.cli} in {agent.path}" for agent in agents]
        return Launched("dry_run", made.session.name, agents, _orchestrator_context(project), lines, warnings)

    output: list[str] = []
    outcome = start(project, caller, tasks, options, output.append)
    return _launched(project, outcome, output, warnings)


@operation("person", "writes", "add an agent through MCP")
def add_agent(
    project: Project,
    caller: Caller,
    branch: str | None = None,
    prompt: str = "",
    spec: str | None = None,
    cli: str | None = None,
    base: str | None = None,
    model: str | None = None,
    after: list[str] | None = None,
    headless: bool = False,
    issue: int | None = None,
    attempts: int | str | None = None,
    host: str | None = None,
) -> Launched:
    """Add an agent for a branch, a spec, an issue or only a prompt, starting a session if there is none.

    With no branch, one is named after the task. The agent waits for `after` to land.
    `attempts`, such as 3 or "claude,codex", puts rivals on BRANCH-1, BRANCH-2…, to `compare` and `pick` from.
    `host` names another machine for it to run on, or is "auto" for the one with most room.
    """
    sources = [source for source in (branch, spec, issue) if source]
    if len(sources) > 1 or not (sources or prompt.strip()):
        raise UsageError("give either a branch or a spec or an issue, or only a prompt")
    request = building.Request(
        named=[] if spec or issue else [Task(branch or "")],
        issues=[issue] if issue else [],
        specs=[spec] if spec else None,
        cli=cli,
        prompt=prompt,
        base=base,
        model=model,
        after=after or [],
        attempts=attempts,
        host=host,
        headless=headless,
    )
    tasks, warnings = building.build(project, caller, request)
    output: list[str] = []
    outcome = add(project, caller, tasks, default_options(project)._replace(adopt=True), output.append)
    return _launched(project, outcome, output, warnings)


def default_options(project: Project, supervised: bool | None = None) -> plan.Options:
    """Return the options of a launch, in the config's mode unless `supervised` says otherwise."""
    if supervised is None:
        supervised = project.config.supervisor.enabled
    return plan.Options("supervisor" if supervised else "bare")


def _as_children(project: Project, caller: Caller, tasks: Sequence[Task]) -> list[Task]:
    """Make a worker's tasks its children. A host can send any task, so keep only what a worker's commands can say."""
    if not caller.worker_id:
        return [task._replace(parent=None) for task in tasks]
    sources = [project.agent(task.fork_of) for task in tasks if task.fork_of]
    authority.require_family(project, caller, sources, "fork")
    return [task._replace(parent=caller.worker_id, group=None, env={}) for task in tasks]


def _launched(project: Project, outcome: Outcome, output: list[str], warnings: list[str]) -> Launched:
    warnings = [*warnings, *outcome.warnings]
    for task in outcome.unapplied:
        warnings.append(f"the session exists, so {task.branch} was not applied; use add_agent")
    warnings += [handed_out.explained(task, holder) for task, holder in outcome.skipped]
    name = project.require_session().name
    return Launched(outcome.action, name, outcome.agents, _orchestrator_context(project), output, warnings)


def _orchestrator_context(project: Project) -> Path | None:
    session = project.session
    if session and session.mode == "supervisor":
        return project.root / SIDECAR
    return None
