"""What the governance commands share: finding a governed project, and printing a result either way."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from paw.cli import terminal
from paw.errors import UsageError
from paw.state.project import NoRepository, Project


class Ungoverned(UsageError):
    """The repository has no `.caws/`."""


def governed() -> Project:
    """As in CAWS, having nothing to work on is exit status 2, and a refusal is 1."""
    try:
        project = Project.find()
    except NoRepository as error:
        raise UsageError(str(error)) from error
    if not (project.root / ".caws").is_dir():
        raise Ungoverned("this repository has no .caws/ folder; run `git paw init --governance`")
    return project


def answer(args: Namespace, document: object, text: str) -> None:
    if args.json:
        terminal.emit(document)
    else:
        terminal.say(text)


def listing(
    args: Namespace,
    document: object,
    header: Sequence[str],
    rows: Sequence[Sequence[object]],
    empty: str,
    problems: Sequence[str] = (),
) -> None:
    for problem in problems:
        terminal.warn(f"skipped {problem}")
    if args.json or not rows:
        answer(args, document, empty)
    else:
        terminal.table(header, rows)


def add_repeated(parser: ArgumentParser, flag: str, metavar: str, summary: str) -> None:
    parser.add_argument(flag, metavar=metavar, action="append", default=[], help=f"{summary}; repeatable")
