"""Ends the CLIs and all that they started. Worktrees, branches and conversations stay."""

from argparse import ArgumentParser, Namespace

from paw.cli import context, targets, terminal
from paw.ops import session


def configure(parser: ArgumentParser) -> None:
    targets.add_options(parser)
    parser.add_argument("-f", "--force", action="store_true", help="also if another machine started the session")


def run(args: Namespace) -> None:
    if args.agent or args.children:
        _stop_agents(args)
    else:
        _stop_session(args)


def _stop_agents(args: Namespace) -> None:
    from paw.ops import lifecycle

    project, caller = context.find()
    agents = lifecycle.stop(project, caller, targets.chosen(project, caller, args, lifecycle.stop))
    lines = [f"Stopped {agent.label}. Resume it with: git paw restart {agent.argument}" for agent in agents]
    terminal.answer(args, {"stopped": [agent.branch for agent in agents]}, "\n".join(lines) or "No agent to stop.")


def _stop_session(args: Namespace) -> None:
    project, caller = context.find_relinked(take_over=args.force)
    stopped = session.stop(project, caller, take_over=args.force)
    if not stopped.session:
        terminal.answer(args, {"session": None}, "No active session for this repo.")
        return
    for host in stopped.out_of_reach:
        terminal.warn(f"{host} is out of reach, so its agents run on until it answers again")
    outcome = "stopped; its worktrees stay" if stopped.outcome == "stopped" else "is already stopped"
    text = f"Session '{stopped.session}' {outcome}. Recover it with: git paw start"
    terminal.answer(args, {"session": stopped.session, "status": "stopped"}, text)
