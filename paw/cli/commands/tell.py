"""Gives an agent a prompt. It arrives once, whole and as the user's words, or is reported as queued or dropped."""

from argparse import ArgumentParser, Namespace

from paw.cli import options, terminal
from paw.delivery import tell
from paw.errors import PawError, UsageError
from paw.panes import live
from paw.state import caller
from paw.state.model import SUPERVISOR
from paw.state.project import Project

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
    project = Project.find()
    words = [args.agent, *args.text] if args.all and args.agent else args.text
    worker = caller.worker(project)
    if args.all:
        views = live.look(project).views
        agents = [view.agent for view in views if view.running and not view.agent.headless and view.agent != worker]
        if not agents:
            raise PawError("no agent is running; `git paw start` recovers them")
    else:
        agents = [project.agent(args.agent)]
    caller.require_authority(project, agents, "tell")
    text = options.text_from(" ".join(words) if words else None, args.file)
    if args.raw:
        for agent in agents:
            tell.type_raw(project, agent, text, not args.no_newline)
        results = [tell.Told(agent.branch, "delivered") for agent in agents]
    else:
        results = tell.tell(project, agents, text, worker.id if worker else SUPERVISOR, WAIT_SECONDS * args.wait)
    lines = [f"{told.branch}: {told.summary}" for told in results]
    terminal.answer(args, {"deliveries": results}, "\n".join(lines))
    failures = ("queued", "dropped") if args.wait else ("dropped",)
    return int(any(told.state in failures for told in results))
