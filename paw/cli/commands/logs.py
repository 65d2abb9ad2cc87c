"""Shows the end of an agent's output, without attaching.

It comes from the log where there is one, and otherwise from the pane. For a stopped agent, or a
full-screen CLI that keeps no scrollback, the conversation that the CLI saved is shown.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress

from paw.cli import context, options, terminal
from paw.errors import UsageError
from paw.ops import agents, output
from paw.system import environment
from paw.system.run import replace_process


def configure(parser: ArgumentParser) -> None:
    options.add_agent(parser, optional=True)
    parser.add_argument("-f", "--follow", action="store_true", help="keep printing until its CLI ends")
    parser.add_argument(
        "-n", "--lines", type=options.positive, default=300, metavar="N", help="how many lines (default: 300)"
    )
    options.add_json(parser)


def run(args: Namespace) -> None:
    if args.follow and args.json:
        raise UsageError("--follow prints as it goes, so it cannot give one JSON object")
    project, caller = context.find()
    agent = agents.find(project, caller, args.agent)
    if agent.host and args.follow:
        agents.mark_read(project, caller, agent)
        replace_process(output.follower(project, caller, agent, args.lines), environment.inherited())
    found = output.latest(project, caller, agent, args.lines)
    if args.json:
        terminal.emit({"branch": agent.branch, "source": found.source, "lines": found.lines})
        return
    agents.mark_read(project, caller, agent)
    with suppress(KeyboardInterrupt):  # the usual way to stop following
        _say(found.lines)
        if args.follow:
            for lines in found.more:
                _say(lines)


def _say(lines: Sequence[str]) -> None:
    if lines:
        terminal.say("\n".join(lines))
