"""Shows a real session from start to finish, in under a minute.

Its agents follow scripts, so it needs no AI CLI. It has a repository, a tmux server and a port of its own,
and removes them all afterwards.
"""

import os
from argparse import ArgumentParser, Namespace

from paw.cli import options, terminal
from paw.demo import stage, story
from paw.errors import PawError

PACE_SECONDS = 0.7


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--background", action="store_true", help="print the story, and do not show it in tmux")
    options.add_json(parser)


def run(args: Namespace) -> int:
    watched = not (args.background or args.json) and terminal.interactive() and _has_room()
    reader = _Reader(quiet=args.json)
    status = 0
    try:
        with story.stage(PACE_SECONDS if watched else 0) as rig:
            if watched:
                with stage.opened(rig.project) as theatre:
                    story.Story(rig, theatre).tell()
            else:
                story.Story(rig, reader).tell()
    except stage.Left:
        status = 2
    except PawError as error:
        raise PawError(f"the demo stopped: {error}\n`git paw doctor` checks this machine.") from error
    width = max(len(command) for command, _ in story.EVERY_DAY)
    ending = [
        "That was a real session with scripted agents, and it has been removed.",
        "In a repository of your own, four commands do the everyday work:\n",
        *(f"  {command:<{width}}  {purpose}" for command, purpose in story.EVERY_DAY),
    ]
    if not watched:  # the story stands above it
        ending.insert(0, "")
    terminal.answer(args, {"story": reader.lines}, "\n".join(ending))
    return status


def _has_room() -> bool:
    width, height = os.get_terminal_size()
    columns, lines = stage.SMALLEST
    return width >= columns and height >= lines and os.environ.get("TERM", "dumb") != "dumb"


class _Reader:
    """An audience that gets the story as text, and needs no time for it."""

    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        self.lines: list[str] = []

    def scene(self, text: str) -> None:
        self.output(f"\n{text}" if self.lines else text)

    def command(self, line: str) -> None:
        self.output(f"$ {line}")

    def output(self, text: str) -> None:
        self.lines += text.split("\n")
        if not self.quiet:
            terminal.say(text)

    def watch(self, part: str) -> None:
        pass

    def linger(self, seconds: float) -> None:
        pass
