"""`msg jail`: the pull-request comments that are held because their authors are not trusted."""

import time
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from paw.cli import options, terminal
from paw.errors import UsageError
from paw.state import caller
from paw.state.project import Project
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
    from paw.automation.pull_requests import held_comments

    project = Project.find()
    released = held_comments.released_table(project).all() if args.released else []
    comments = [*held_comments.table(project).all(), *released]
    if args.json or not comments:
        described = [_described(one) | {"released": one in released} for one in comments]
        terminal.answer(args, {"comments": described}, "No comments are held.")
        return
    rows = []
    for one in comments:
        written = age(time.time() - one.at)
        state = "released" if one in released else ""
        rows.append((one.id, one.agent_id, f"#{one.pr}", one.author, one.association, one.kind, written, state))
    terminal.table(("ID", "AGENT", "PR", "AUTHOR", "ASSOCIATION", "KIND", "AGE", "STATE"), rows)


def _show(args: Namespace) -> None:
    from paw.automation.pull_requests import held_comments

    project = Project.find()
    caller.require_owner(project, "read a held comment")
    held = held_comments.find(project, args.id)
    heading = f"Held for {held.agent_id}; `git paw msg jail release {held.id}` delivers it."
    terminal.answer(args, _described(held) | {"body": held.text}, f"{heading}\n\n{held.text}")


def _release(args: Namespace) -> None:
    from paw.automation import notices
    from paw.automation.pull_requests import held_comments

    project = Project.find()
    caller.require_owner(project, "release a held comment")
    if bool(args.id) == args.all or args.all != bool(args.author):
        raise UsageError("give a comment's id, or --all --author LOGIN")
    if args.id:
        chosen = [held_comments.find(project, args.id)]
    else:
        chosen = [
            one for one in held_comments.table(project).all() if one.author.lower() == args.author.lstrip("@").lower()
        ]
    released = held_comments.release(project, chosen)
    if released:
        notices.rouse(project, {one.agent_id for one in released}, resume=True)
    ids = [one.id for one in released]
    terminal.answer(args, {"released": ids}, f"Released {counted(len(ids), 'comment')}.")


def _described(held: "Held") -> dict[str, object]:
    return {key: value for key, value in held._asdict().items() if key != "text"}
