"""Shows or takes ownership of the caller's worktree, and binds it to a spec."""

from argparse import ArgumentParser, Namespace

from paw.cli import options, terminal
from paw.cli.governance import governed
from paw.errors import UsageError
from paw.ops import caws


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--spec", metavar="ID", help="bind this worktree to an active spec")
    parser.add_argument("--takeover", action="store_true", help="take it from its owner; this is logged")
    parser.add_argument("--reason", metavar="TEXT", default="", help="why it is taken over")
    parser.add_argument("--release", action="store_true", help="end its claim and its binding")
    options.add_json(parser)


def run(args: Namespace) -> None:
    if args.release:
        if args.spec or args.takeover:
            raise UsageError("--release goes with neither --spec nor --takeover")
        name = caws.release_claim(*governed())
        terminal.answer(args, {"released": name}, f"Released worktree {name}.")
        return
    claim = caws.claim(*governed(), args.spec, args.takeover, args.reason)
    lines = [f"Worktree {claim.worktree} is claimed by {claim.owner}, for {claim.spec_id or 'no spec'}."]
    lines += [f"  taken from {old.get('session_id')} at {old.get('takenOver_at')}" for old in claim.prior_owners]
    terminal.answer(args, claim, "\n".join(lines))
