"""What the commands that launch agents share: their options, their report, and attaching afterwards."""

import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from paw.cli import options, terminal
from paw.ops import panes
from paw.ops import tasks as building
from paw.ops.tasks import Request, SpecPicker
from paw.panes import windows
from paw.panes.live import DASHBOARD
from paw.session import handed_out
from paw.session.launch import Outcome
from paw.session.plan import Plan
from paw.state.caller import Caller
from paw.state.model import Agent, Task
from paw.state.project import Project
from paw.system.text import counted, one_line


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--cli", metavar="CLI", help="the AI CLI to run")
    prompt = parser.add_mutually_exclusive_group()
    prompt.add_argument("-p", "--prompt", metavar="TEXT", help="the first prompt")
    prompt.add_argument("--prompt-file", metavar="FILE", help="read the first prompt from a file; - is stdin")
    parser.add_argument("--base", metavar="REF", help="where new branches start (default: the main checkout's HEAD)")
    parser.add_argument("-m", "--model", help="the model to ask the CLI for")
    parser.add_argument(
        "--attempts", metavar="N|CLIS", help="give each task to rival agents, such as 3 or claude,codex; one will land"
    )
    parser.add_argument("--host", metavar="HOST", help="the machine to run on, or auto for the one with most room")
    parser.add_argument("--no-rebase", action="store_true", help="leave existing branches as they are")
    parser.add_argument("--dry-run", action="store_true", help="show the plan and change nothing")
    add_background(parser)


def add_background(parser: ArgumentParser) -> None:
    parser.add_argument("--background", action="store_true", help="do not attach")
    options.add_json(parser)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def request(project: Project, args: Namespace) -> Request:
    """Begin a request with what the shared options say of all its tasks."""
    prompt = args.prompt or ""
    if args.prompt_file:
        prompt = options.text_from(None, args.prompt_file)
    return Request(
        specs_format=args.specs_format,
        cli=args.cli,
        prompt=prompt,
        base=args.base,
        model=args.model,
        attempts=args.attempts,
        host=args.host,
        folder=_subfolder(project),
    )


def _subfolder(project: Project) -> str:
    """Return where in its checkout this command runs, or nothing at the top and in git's or git-paw's own folder."""
    current = Path.cwd()
    if not project.here or project.here not in current.parents:
        return ""
    folder = current.relative_to(project.here)
    if folder.parts[0] in (".git", ".git-paw"):
        return ""
    return one_line(str(folder), 500)


def build(project: Project, caller: Caller, wanted: Request, pick: SpecPicker | None = None) -> list[Task]:
    built = building.build(project, caller, wanted, pick)
    terminal.warn_all(built.warnings)
    return built.tasks


def progress(args: Namespace, text: str) -> None:
    if not args.json:
        terminal.say(text)


def preview(args: Namespace, made: Plan) -> None:
    """Show the plan of a dry run."""
    session = made.session
    if args.json:
        agents = [_described(agent) | {"prompt": task.prompt} for agent, task in made.entries]
        terminal.emit({"dry_run": True, "session": session.name, "mode": session.mode, "agents": agents})
        return
    terminal.say(f"Dry run: session {session.name} ({session.mode}), {counted(len(made.entries), 'agent')}")
    rows = []
    for agent, task in made.entries:
        rows.append((agent.branch, agent.cli, _origin(agent), agent.place, one_line(task.prompt, 50)))
    terminal.table(("BRANCH", "CLI", "BASE", "WORKTREE", "PROMPT"), rows, "  ")


def report(project: Project, args: Namespace, outcome: Outcome) -> None:
    """Say what a launch did."""
    session = project.session
    terminal.warn_all(outcome.warnings)
    if outcome.unapplied:
        _warn_unapplied(outcome.unapplied)
    if args.json:
        terminal.emit(
            {
                "session": session.name if session else None,
                "outcome": outcome.action,
                "agents": [_described(agent) for agent in outcome.agents],
                "not_applied": [task.branch for task in outcome.unapplied],
                "skipped": [{"task": task.title, **holder._asdict()} for task, holder in outcome.skipped],
                "warnings": outcome.warnings,
            }
        )
        return

    for task, holder in outcome.skipped:
        terminal.say(f"  skipped: {handed_out.explained(task, holder)}")
    if not session or (outcome.action == "added" and not outcome.agents):
        terminal.say("There is nothing new to hand out.")
        return
    for agent in outcome.agents:
        if agent.phase == "queued":
            after = f", after {', '.join(agent.after)}" if agent.after else ""
            terminal.say(f"  {agent.branch}: queued{after}")
    terminal.say(_headline(session.name, outcome))
    if outcome.action in ("started", "added"):
        for group in dict.fromkeys(agent.group for agent in outcome.agents if agent.group):
            terminal.say(f"Only one attempt at {group} lands. To rank them: git paw compare {shlex.quote(group)}")
    if session.status == "paused":
        terminal.say("The session is paused, so prompts are held until `git paw start`.")
    if outcome.action == "started" and session.broker:
        _suggest_allowlist(project, outcome.agents)


def enter(project: Project, caller: Caller, args: Namespace, launched: Sequence[Agent]) -> None:
    """Attach to a session that has been started, or say how to."""
    if _wants_to_attach(args):
        attach(project, caller, _destination(launched))
    elif not args.json:
        terminal.say("Attach with: git paw attach")


def go_to(project: Project, caller: Caller, args: Namespace, launched: Sequence[Agent]) -> None:
    """Attach to the agents that have been launched, where there is a person who wants to."""
    if launched and _wants_to_attach(args):
        attach(project, caller, _destination(launched))


def _wants_to_attach(args: Namespace) -> bool:
    return terminal.interactive() and not args.json and not args.background


def _destination(launched: Sequence[Agent]) -> str:
    """Name the pane to go to: that of the one agent, or the dashboard for several."""
    if len(launched) > 1:
        return DASHBOARD
    return launched[0].id if launched else ""


def attach(project: Project, caller: Caller, part: str) -> None:
    """Take this terminal to the session, and to the pane that `part` names if there is one."""
    focused = panes.focus(project, caller, part)
    windows.enter(focused.tmux, focused.session_id)


def _warn_unapplied(tasks: Sequence[Task]) -> None:
    asked = []
    for task in tasks:
        asked.append(f"{task.branch} and its prompt" if task.prompt else task.branch)
    terminal.warn(
        f"the session exists already, so this was not applied: {', '.join(asked)}. Use `git paw add` or `git paw tell`."
    )


def _headline(session: str, outcome: Outcome) -> str:
    count = counted(len(outcome.agents), "agent")
    bases = ", ".join(dict.fromkeys(agent.base for agent in outcome.agents))
    headlines = {
        "started": f"Started session '{session}' with {count}, based on {bases}.",
        "added": f"Added {count} to session '{session}', based on {bases}.",
        "attached": f"Session '{session}' is running.",
        "resumed": f"Resumed session '{session}'.",
        "recovered": f"Recovered session '{session}': {count} relaunched.",
    }
    return headlines[outcome.action]


def _suggest_allowlist(project: Project, agents: Sequence[Agent]) -> None:
    if all(agent.cli != "claude" for agent in agents) or project.config.supervisor.agent_approval == "full-auto":
        return
    from paw.ai_clis import setup

    if setup.would_spare_prompts(project):
        terminal.say(
            "Claude Code will ask before each helper call. To stop that:\n  git paw setup-cli claude --allowlist"
        )


def _origin(agent: Agent) -> str:
    if agent.phase == "queued":
        return f"{agent.base} (queued)"
    return f"{agent.base} ({'new branch' if agent.created_branch else 'existing branch'})"


def _described(agent: Agent) -> dict[str, object]:
    return {
        "branch": agent.branch,
        "agent_id": agent.id,
        "cli": agent.cli,
        "base": agent.base,
        "group": agent.group,
        "host": agent.host,
        "worktree_path": agent.path,
        "queued": agent.phase == "queued",
    }
