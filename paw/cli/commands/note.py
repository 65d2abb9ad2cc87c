"""Sets the line that `list` and the dashboard show for an agent."""

import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from paw.cli import options, terminal
from paw.config.automation import seconds
from paw.errors import UsageError
from paw.state import caller
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.text import one_line


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("words", metavar="[AGENT] TEXT", nargs="*", help="inside an agent's worktree, only the text")
    parser.add_argument("--agent", metavar="AGENT", help="the agent, wherever this is run")
    parser.add_argument("--clear", action="store_true", help="remove the note")
    parser.add_argument("--ttl", metavar="DURATION", type=_duration, help="show it only this long, such as 10m")
    options.add_json(parser)
    parser.set_defaults(intermixed=True)


def run(args: Namespace) -> None:
    project = Project.find()
    agent, words = _agent_and_text(project, args)
    if not words and not args.clear:
        raise UsageError("give the note's text, or --clear")
    if args.clear and args.ttl is not None:
        raise UsageError("--ttl is for a new note, so it does not go with --clear")
    caller.require_authority(project, [agent], "set a note for")
    note = "" if args.clear else one_line(" ".join(words))
    until = None if args.ttl is None else time.time() + args.ttl
    project.agents.update_work(agent.id, note=note, note_until=until)
    terminal.answer(args, {"branch": agent.branch, "note": note}, f"{agent.label}: {note or 'note cleared'}")


def _agent_and_text(project: Project, args: Namespace) -> tuple[Agent, list[str]]:
    """Find whose note it is. The first word names the agent only where nothing else does."""
    if args.agent:
        return project.agent(args.agent), args.words
    own = caller.worker(project) or project.agent_here()
    if own:
        return own, args.words
    if len(args.words) > 1 or (args.words and args.clear):
        return project.agent(args.words[0]), args.words[1:]
    return project.agent(None), args.words


def _duration(text: str) -> float:
    try:
        return seconds(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from error
