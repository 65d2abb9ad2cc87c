"""What the governance commands share: finding a governed project, and listing as a table or as JSON."""

from argparse import Namespace
from collections.abc import Sequence

from paw.cli import context, terminal
from paw.errors import UsageError
from paw.state.caller import Caller
from paw.state.project import NoRepository, Project


class Ungoverned(UsageError):
    """The repository has no `.caws/`."""


def governed() -> tuple[Project, Caller]:
    """Find the project and the caller. As in CAWS, having nothing to work on is exit status 2, and a refusal is 1."""
    try:
        project, caller = context.find()
    except NoRepository as error:
        raise UsageError(str(error)) from error
    if not project.governed:
        raise Ungoverned("this repository has no .caws/ folder; run `git paw init --governance`")
    return project, caller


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
        terminal.answer(args, document, empty)
    else:
        terminal.table(header, rows)
