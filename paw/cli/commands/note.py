"""Sets the line that `list` and the dashboard show for an agent."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from paw.cli import context, options, terminal
from paw.config.automation import seconds
from paw.errors import UsageError
from paw.ops import agents
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("words", metavar="[AGENT] TEXT", nargs="*", help="inside an agent's worktree, only the text")
    parser.add_argument("--agent", metavar="AGENT", help="the agent, wherever this is run")
    parser.add_argument("--clear", action="store_true", help="remove the note")
    parser.add_argument("--ttl", metavar="DURATION", type=_duration, help="show it only this long, such as 10m")
    options.add_json(parser)
    parser.set_defaults(intermixed=True)


def run(args: Namespace) -> None:
    project, caller = context.find()
    name, words = _agent_and_text(caller, args)
    agent = agents.find(project, caller, name)
    if not words and not args.clear:
        raise UsageError("give the note's text, or --clear")
    if args.clear and args.ttl is not None:
        raise UsageError("--ttl is for a new note, so it does not go with --clear")
    text = "" if args.clear else " ".join(words)
    note = agents.note(project, caller, agent, text, args.ttl)
    terminal.answer(args, {"branch": agent.branch, "note": note}, f"{agent.label}: {note or 'note cleared'}")


def _agent_and_text(caller: Caller, args: Namespace) -> tuple[Any, list[str]]:
    """Tell the agent's name from the text. The first word names the agent only where nothing else does."""
    if args.agent or caller.member != SUPERVISOR:
        return args.agent, args.words
    if len(args.words) > 1 or (args.words and args.clear):
        return args.words[0], args.words[1:]
    return None, args.words


def _duration(text: str) -> float:
    try:
        return seconds(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from error
