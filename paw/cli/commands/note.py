"""Sets the line that `list` and the dashboard show for an agent."""

import time
from argparse import ArgumentParser, Namespace

from paw.cli import options, terminal
from paw.errors import UsageError
from paw.state import caller
from paw.state.project import Project
from paw.system.text import one_line


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("words", metavar="[AGENT] TEXT", nargs="*", help="inside an agent's worktree, only the text")
    parser.add_argument("--agent", metavar="AGENT", help="the agent, wherever this is run")
    parser.add_argument("--clear", action="store_true", help="remove the note")
    options.add_json(parser)
    parser.set_defaults(intermixed=True)


def run(args: Namespace) -> None:
    project, words = Project.find(), list(args.words)
    own = None if args.agent else caller.worker(project) or project.agent_here()
    agent = own or project.agent(args.agent or (words.pop(0) if len(words) > 1 or (words and args.clear) else None))
    if not words and not args.clear:
        raise UsageError("give the note's text, or --clear")
    caller.require_authority(project, [agent], "set a note for")
    note = "" if args.clear else one_line(" ".join(words))
    project.agents.update(agent.id, note=note, note_at=time.time())
    terminal.answer(args, {"branch": agent.branch, "note": note}, f"{agent.label}: {note or 'note cleared'}")
