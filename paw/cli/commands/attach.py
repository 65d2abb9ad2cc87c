"""Takes this terminal to the session."""

import time
from argparse import ArgumentParser, Namespace

from paw.cli import context, launching, options, terminal
from paw.errors import PawError
from paw.ops import agents
from paw.panes.live import Presence
from paw.state.model import Agent
from paw.status import overview


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    parser.add_argument("--pick", action="store_true", help="choose the agent from a list")


def run(args: Namespace) -> None:
    project, caller = context.find()
    here = overview.current(project)
    if not here.home:
        raise PawError("no session is running for this repository; run `git paw start`")
    agent = agents.find(project, caller, args.agent) if args.agent else None
    if agent and not agent.host and not here.of(agent).pane:
        state = here.of(agent).state
        raise PawError(f"{agent.label} has no pane ({state}); `git paw restart {agent.argument}` launches it")
    if not terminal.interactive():
        raise PawError(f"attaching needs a person at a terminal; the tmux session is '{here.home.session}'")
    if args.pick:
        agent = _pick(here) or agent
    launching.attach(project, caller, agent.id if agent else "")


def _pick(here: Presence) -> Agent | None:
    """Ask which of the agents that have a pane to go to, if any has."""
    from paw.cli.pickers import pick_one

    now = time.time()
    choices = {}
    for view in overview.by_urgency(here.views):
        if view.pane or view.running:
            remark = view.waiting_for or view.agent.work.note_shown(now)
            choices[f"{view.agent.label}  {view.state}  {remark}"] = view.agent
    return pick_one("Go to which agent?", choices) if choices else None
