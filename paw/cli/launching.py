"""What the commands that launch agents share: their options, their report, and attaching afterwards."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from paw.cli import options, terminal
from paw.errors import PawError
from paw.panes import layout, live, windows
from paw.panes.live import DASHBOARD
from paw.session import plan
from paw.session.launch import Outcome
from paw.state import caller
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
    parser.add_argument("--no-rebase", action="store_true", help="leave existing branches as they are")
    parser.add_argument("--dry-run", action="store_true", help="show the plan and change nothing")
    add_background(parser)


def add_background(parser: ArgumentParser) -> None:
    parser.add_argument("--background", action="store_true", help="do not attach")
    options.add_json(parser)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def with_options(project: Project, args: Namespace, tasks: Sequence[Task]) -> list[Task]:
    """The tasks, with what the options say of them all. A shared prompt goes before a task's own."""
    shared = options.text_from(None, args.prompt_file) if args.prompt_file else args.prompt or ""
    parent = caller.worker(project)
    return [
        task._replace(
            cli=args.cli or task.cli,
            prompt="\n\n".join(filter(None, [shared, task.prompt])),
            base=args.base,
            model=args.model,
            parent=parent.id if parent else None,
        )
        for task in tasks
    ]


def progress(args: Namespace, text: str) -> None:
    if not args.json:
        terminal.say(text)


def preview(project: Project, args: Namespace, tasks: Sequence[Task], chosen: plan.Options) -> None:
    plan.check_machine(project)
    made = plan.make(project, tasks, chosen, preview=True)
    if args.json:
        agents = [_described(agent) | {"prompt": task.prompt} for agent, task in made.entries]
        terminal.emit({"dry_run": True, "session": made.session.name, "mode": made.session.mode, "agents": agents})
        return
    terminal.say(f"Dry run: session {made.session.name} ({made.session.mode}), {counted(len(tasks), 'agent')}")
    rows = [
        (agent.branch, agent.cli, _origin(agent), agent.path, one_line(task.prompt, 50)) for agent, task in made.entries
    ]
    terminal.table(("BRANCH", "CLI", "BASE", "WORKTREE", "PROMPT"), rows, "  ")


def report(project: Project, args: Namespace, outcome: Outcome) -> None:
    session = project.require_session()
    for warning in outcome.warnings:
        terminal.warn(warning)
    if outcome.unapplied:
        asked = ", ".join(task.branch + (" and its prompt" if task.prompt else "") for task in outcome.unapplied)
        terminal.warn(
            f"the session exists already, so this was not applied: {asked}. Use `git paw add` or `git paw tell`."
        )
    if args.json:
        terminal.emit(
            {
                "session": session.name,
                "outcome": outcome.action,
                "agents": [_described(agent) for agent in outcome.agents],
                "not_applied": [task.branch for task in outcome.unapplied],
                "warnings": outcome.warnings,
            }
        )
        return
    for agent in outcome.agents:
        if agent.phase == "queued":
            terminal.say(f"  {agent.branch}: queued" + (f", after {', '.join(agent.after)}" if agent.after else ""))
    count, bases = (counted(len(outcome.agents), "agent"), ", ".join(dict.fromkeys(a.base for a in outcome.agents)))
    headlines = {
        "started": f"Started session '{session.name}' with {count}, based on {bases}.",
        "added": f"Added {count} to session '{session.name}', based on {bases}.",
        "attached": f"Session '{session.name}' is running.",
        "resumed": f"Resumed session '{session.name}'.",
        "recovered": f"Recovered session '{session.name}': {count} relaunched.",
    }
    terminal.say(headlines[outcome.action])
    if session.status == "paused":
        terminal.say("The session is paused, so prompts are held until `git paw start`.")
    if outcome.action == "started" and session.broker and any(agent.cli == "claude" for agent in outcome.agents):
        from paw.ai_clis import setup

        if project.config.supervisor.agent_approval != "full-auto" and setup.would_spare_prompts(project):
            terminal.say(
                "Claude Code will ask before each helper call. To stop that:\n  git paw setup-cli claude --allowlist"
            )


def enter(project: Project, args: Namespace, launched: Sequence[Agent]) -> None:
    """Attach, where there is a person who wants to: at the one agent just launched, or at the dashboard of several."""
    if args.json:
        return
    if args.background or not terminal.interactive():
        terminal.say("Attach with: git paw attach")
    else:
        attach(project, DASHBOARD if len(launched) > 1 else next((agent.id for agent in launched), ""))


def attach(project: Project, part: str) -> None:
    """`part` names the pane to go to, if there is one."""
    here = live.look(project)
    if not here.home:
        raise PawError("no session is running for this repository; run `git paw start`")
    tmux, session_id = here.tmux, here.home.session_id
    layout.retile(tmux, session_id, layout.caller_size(tmux), only_if_resized=True)
    if pane := here.parts.get(part):
        tmux(*layout.focusing(pane))
    windows.enter(tmux, session_id)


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
        "worktree_path": agent.path,
        "queued": agent.phase == "queued",
    }
