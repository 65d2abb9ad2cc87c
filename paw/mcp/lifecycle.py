"""Tools that start, grow and end the session. None of them prompts or attaches."""

from collections.abc import Sequence

from paw.agent.helper_files import SIDECAR
from paw.errors import UsageError
from paw.mcp.tool import Answer, owner_destroys, owner_writes
from paw.session import from_specs, plan, removal, starting, stopping
from paw.state.model import Agent, Task
from paw.state.project import Project


@owner_writes
def start_session(
    project: Project,
    cli: str | None = None,
    branches: list[str] | None = None,
    prompt: str = "",
    specs: list[str] | None = None,
    from_all_specs: bool = False,
    supervisor: bool | None = None,
    dry_run: bool = False,
) -> Answer:
    """Launch an agent for each branch, on `prompt`, and for each spec; or bring back the session that exists."""
    chosen = _spec_tasks(project, specs or [], cli) if specs or from_all_specs else from_specs.Chosen([], [])
    tasks = [*(Task(branch, cli, prompt) for branch in branches or []), *chosen.tasks]
    options, output = _options(project, supervisor), list[str]()
    if not tasks and not project.session:
        raise UsageError("there is nothing to start: give branches, or specs that are pending")
    if dry_run:
        plan.check_machine(project)
        made = plan.make(project, [] if project.agents.all() else tasks, options, preview=True)
        agents = [agent for agent, _ in made.entries]
        output += [f"{agent.branch}: {agent.cli} in {agent.path}" for agent in agents]
        return _launched(project, made.session.name, "dry_run", agents, output, chosen.warnings)
    outcome = starting.start(project, tasks, options, output.append)
    skipped = [f"the session exists, so {task.branch} was not applied; use add_agent" for task in outcome.unapplied]
    warnings = [*chosen.warnings, *outcome.warnings, *skipped]
    return _launched(project, project.require_session().name, outcome.action, outcome.agents, output, warnings)


@owner_writes
def add_agent(
    project: Project,
    branch: str | None = None,
    prompt: str = "",
    spec: str | None = None,
    cli: str | None = None,
    base: str | None = None,
    model: str | None = None,
    after: list[str] | None = None,
) -> Answer:
    """Add an agent for a branch or a spec, starting a session if there is none. It waits for `after` to land."""
    if bool(branch) == bool(spec):
        raise UsageError("give either a branch or a spec")
    chosen = _spec_tasks(project, [spec], cli) if spec else from_specs.Chosen([Task(str(branch), cli)], [])
    tasks = [
        task._replace(
            prompt=f"{prompt}\n\n{task.prompt}".strip(), base=base, model=model, after=[*task.after, *(after or [])]
        )
        for task in chosen.tasks
    ]
    output = list[str]()
    outcome = starting.add(project, tasks, _options(project, None), output.append)
    warnings = [*chosen.warnings, *outcome.warnings]
    return _launched(project, project.require_session().name, outcome.action, outcome.agents, output, warnings)


@owner_writes
def pause_session(project: Project) -> Answer:
    """Detach every terminal and close the broker. The CLIs keep running, and start_session resumes."""
    if not (session := project.session):
        return _ended(None, "There is no session.", outcome="no_session")
    before = stopping.pause(project)
    outcome = {"active": "paused", "paused": "already_paused"}.get(before, "already_stopped")
    return _ended(session.name, f"Session '{session.name}' was {before}.", outcome=outcome)


@owner_writes
def stop_session(project: Project) -> Answer:
    """End every CLI. Worktrees and conversations stay, and start_session recovers them."""
    if not (session := project.session):
        return _ended(None, "There is no session.", outcome="no_session")
    outcome = "stopped" if stopping.stop_session(project) else "already_stopped"
    return _ended(session.name, f"Session '{session.name}' is stopped.", outcome=outcome)


@owner_destroys
def purge_session(project: Project, confirm: bool) -> Answer:
    """End the session and remove its worktrees, after a checkpoint of each. Unmerged branches are retained."""
    if not confirm:
        raise UsageError("nothing was purged, since confirm is not true")
    if not (session := project.session):
        return _ended(None, "There is no session.", deleted=[], retained=[])
    output = list[str]()
    report = removal.purge(project, output.append)
    verdicts = [removed.branch for removed in report.removed if removed.branch]
    output += [
        f"`git paw undo {removed.agent.branch}` brings back {', '.join([*removed.unsaved, *removed.kept.names])}"
        for removed in report.removed
        if removed.unsaved or removed.kept.names
    ]
    return _ended(
        session.name,
        "\n".join(output),
        deleted=[verdict.branch for verdict in verdicts if verdict.delete],
        retained=[verdict.branch for verdict in verdicts if not verdict.delete],
        warnings=[*report.warnings, *(f"{agent.branch} is starred, and was left alone" for agent in report.starred)],
    )


def _spec_tasks(project: Project, names: Sequence[str], cli: str | None) -> from_specs.Chosen:
    specs, warnings = from_specs.pending(project, names=names)
    chosen = from_specs.tasks(project, specs, cli)
    return chosen._replace(warnings=warnings + chosen.warnings)


def _options(project: Project, supervisor: bool | None) -> plan.Options:
    supervised = project.config.supervisor.enabled if supervisor is None else supervisor
    return plan.Options("supervisor" if supervised else "bare")


def _launched(
    project: Project, name: str, outcome: str, agents: list[Agent], output: list[str], warnings: list[str]
) -> Answer:
    supervised = project.session and project.session.mode == "supervisor"
    return {
        "outcome": outcome,
        "session_name": name,
        "agents": [{"branch": agent.branch, "agent_id": agent.id, "worktree_path": agent.path} for agent in agents],
        "attach_command": "git paw attach",
        "orchestrator_context": project.root / SIDECAR if supervised else None,
        "output": "\n".join(output),
        "warnings": warnings,
    }


def _ended(name: str | None, output: str, **more: object) -> Answer:
    return {"no_session": name is None, "session_name": name, "output": output, "warnings": [], **more}
