"""`msg jail`: the pull-request comments that are held because their authors are not trusted."""

import time
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from paw.cli import context, options, terminal
from paw.errors import UsageError
from paw.system.text import age, counted

if TYPE_CHECKING:  # every `msg` command imports this file, and few need the jail
    from paw.automation.pull_requests.held_comments import Held


def configure(parser: ArgumentParser) -> None:
    verb = options.verbs(parser)
    listing = verb("list", _list, "list the held comments, without their text", "ls")
    listing.add_argument("--released", action="store_true", help="also those that have been released")
    verb("show", _show, "show one, with its text").add_argument("id", metavar="ID")
    release = verb("release", _release, "deliver held comments to their agents")
    release.add_argument("id", metavar="ID", nargs="?")
    release.add_argument("--all", action="store_true", help="all those by --author")
    release.add_argument("--author", metavar="LOGIN")


def _list(args: Namespace) -> None:
    from paw.ops import held_comments

    project, caller = context.find()
    found = held_comments.listed(project, caller, args.released)
    if args.json or not found:
        described = [_described(one) | {"released": released} for one, released in found]
        terminal.answer(args, {"comments": described}, "No comments are held.")
        return
    rows = []
    for one, released in found:
        written = age(time.time() - one.at)
        state = "released" if released else ""
        rows.append((one.id, one.agent_id, f"#{one.pr}", one.author, one.association, one.kind, written, state))
    terminal.table(("ID", "AGENT", "PR", "AUTHOR", "ASSOCIATION", "KIND", "AGE", "STATE"), rows)


def _show(args: Namespace) -> None:
    from paw.ops import held_comments

    project, caller = context.find()
    held = held_comments.read(project, caller, args.id)
    heading = f"Held for {held.agent_id}; `git paw msg jail release {held.id}` delivers it."
    terminal.answer(args, _described(held) | {"body": held.text}, f"{heading}\n\n{held.text}")


def _release(args: Namespace) -> None:
    from paw.ops import held_comments

    if bool(args.id) == args.all or args.all != bool(args.author):
        raise UsageError("give a comment's id, or --all --author LOGIN")
    project, caller = context.find()
    released = held_comments.release(project, caller, args.id, args.author or "")
    ids = [one.id for one in released]
    terminal.answer(args, {"released": ids}, f"Released {counted(len(ids), 'comment')}.")


def _described(held: "Held") -> dict[str, object]:
    return {key: value for key, value in held._asdict().items() if key != "text"}
