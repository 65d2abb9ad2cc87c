"""Ends the CLIs and all that they started. Worktrees, branches and conversations stay."""

from argparse import ArgumentParser, Namespace

from paw.cli import targets, terminal
from paw.session import stopping
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    targets.add_options(parser)
    parser.add_argument("-f", "--force", action="store_true", help="also if another machine started the session")


def run(args: Namespace) -> None:
    project = Project.find() if args.agent or args.children else targets.project_anywhere(args.force)
    if args.agent or args.children:
        stopping.stop_agents(project, agents := targets.chosen(project, args, "stop"))
        lines = [f"Stopped {agent.label}. Resume it with: git paw restart {agent.argument}" for agent in agents]
        terminal.answer(args, {"stopped": [agent.branch for agent in agents]}, "\n".join(lines) or "No agent to stop.")
    elif session := project.session:
        targets.require_whole_session(project, "stop")
        was_running = stopping.stop_session(project, take_over=args.force)
        outcome = "stopped; its worktrees stay" if was_running or args.force else "is already stopped"
        text = f"Session '{session.name}' {outcome}. Recover it with: git paw start"
        terminal.answer(args, {"session": session.name, "status": "stopped"}, text)
    else:
        terminal.answer(args, {"session": None}, "No active session for this repo.")
