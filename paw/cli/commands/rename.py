"""Gives an agent a name to go by. Its branch, worktree and id stay."""

import re
from argparse import ArgumentParser, Namespace

from paw.cli import options, terminal
from paw.errors import PawError
from paw.panes import live, roster, windows
from paw.state import caller
from paw.state.model import SUPERVISOR
from paw.state.project import Project


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser)
    parser.add_argument("name", metavar="NAME", help="letters, digits, and . _ - after the first")
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, name = Project.find(), args.name
    if not re.fullmatch(r"[^\W_][\w.-]{0,127}", name) or ".." in name or name in (SUPERVISOR, "orchestrator"):
        raise PawError(f"{name!r} cannot be a name: use up to 128 letters, digits, and . _ - after the first")
    with project.lock():
        agent = project.agent(args.agent)
        caller.require_authority(project, [agent], "rename")
        for other in project.agents.all():
            if other.id != agent.id and name in (other.name, other.id, other.branch):
                raise PawError(f"'{name}' already stands for {other.branch}")
        project.agents.update(agent.id, name=name)
        here = live.look(project)
        if pane := here.parts.get(agent.id):
            here.tmux(*windows.titled(pane.id, name))
            roster.tidy(project, here.session_id)
    terminal.answer(args, {"branch": agent.branch, "name": name}, f"{agent.branch} now goes by {name}.")
