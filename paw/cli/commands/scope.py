"""Says whether a path is in a spec's scope.

Paths are given from the repository's root, and need not exist.
"""

from argparse import ArgumentParser, Namespace

from paw.caws.schema import Malformed, Missing
from paw.cli import options, terminal
from paw.cli.governance import Ungoverned, governed, listing
from paw.ops import caws


def configure(parser: ArgumentParser) -> None:
    verb = options.verbs(parser)
    for made in (
        verb("show", show, "Explain the decision for a path"),
        verb("check", check, "The same, and exit 1 unless the path is admitted"),
    ):
        made.add_argument("path", metavar="PATH")
        made.add_argument("--spec", metavar="ID", help="judge by this spec, not the worktree's own")
    verb("contention", contention, "List the worktrees whose specs cover a path").add_argument("path", metavar="PATH")


def check(args: Namespace) -> int:
    found = caws.check_scope(*governed(), args.path, args.spec)
    terminal.answer(args, found, f"{found.decision}: {found.message} [{found.rule}]")
    return int(found.decision != "admit")


def show(args: Namespace) -> None:
    try:
        check(args)
    except (Missing, Malformed, Ungoverned) as error:
        terminal.answer(args, {"decision": "error", "path": args.path, "message": str(error)}, f"no decision: {error}")


def contention(args: Namespace) -> None:
    specs = caws.claimants(*governed(), args.path)
    document = {"path": args.path, "claims": [{"worktree": spec.worktree, "spec_id": spec.id} for spec in specs]}
    rows = [(spec.worktree, spec.id) for spec in specs]
    listing(args, document, ("WORKTREE", "SPEC"), rows, "No worktree's spec covers it.")
