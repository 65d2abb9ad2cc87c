"""Gives an agent a prompt. It arrives once, whole and as the user's words, or is reported as queued or dropped."""

from argparse import ArgumentParser, Namespace

from paw.cli import context, options, terminal
from paw.errors import UsageError
from paw.ops import prompts

WAIT_SECONDS = 3600


def configure(parser: ArgumentParser) -> None:
    parser.set_defaults(intermixed=True)
    options.add_agent(parser, optional=True)
    parser.add_argument("text", metavar="TEXT", nargs="*", help="what to say; - is stdin")
    parser.add_argument("--all", action="store_true", help="tell every running agent")
    parser.add_argument("-f", "--file", metavar="FILE", help="read the text from a file")
    parser.add_argument("--wait", action="store_true", help="return only once it has been delivered")
    parser.add_argument("--raw", action="store_true", help="type it at once, even into a dialog")
    parser.add_argument("--no-newline", action="store_true", help="with --raw: do not press Enter")
    options.add_json(parser)


def run(args: Namespace) -> int:
    if args.no_newline and not args.raw:
        raise UsageError("--no-newline goes only with --raw")
    if not args.all and not args.agent:
        raise UsageError("name the agent to tell, or pass --all")
    project, caller = context.find()
    words = args.text
    if args.all:
        agents = prompts.listeners(project, caller)
        if args.agent:  # with --all, the first word is text too
            words = [args.agent, *words]
    else:
        agents = [args.agent]
    text = options.text_from(" ".join(words) if words else None, args.file)

    if args.raw:
        results = prompts.type_raw(project, caller, agents, text, enter=not args.no_newline)
    else:
        results = prompts.tell_all(project, caller, agents, text, WAIT_SECONDS if args.wait else 0)
    lines = [f"{told.branch}: {told.summary}" for told in results]
    terminal.answer(args, {"deliveries": results}, "\n".join(lines))
    failures = ("queued", "dropped") if args.wait else ("dropped",)
    return int(any(told.state in failures for told in results))
