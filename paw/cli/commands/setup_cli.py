"""Writes git-paw's entries into an AI CLI's own settings. Nothing else in git-paw does.

Examples:
  git paw setup-cli claude --allowlist --dry-run
  git paw setup-cli claude --allowlist
  git paw setup-cli claude --undo --yes
"""

from argparse import SUPPRESS, ArgumentParser, Namespace

from paw.ai_clis.setup import Plan
from paw.cli import context, options, terminal
from paw.errors import UsageError
from paw.ops import setup

_REFUSED = {
    "trust": "git-paw answers no trust dialog for you; start the CLI once in this repository and answer it there",
    "hooks": "there is nothing to install, since git-paw gives a CLI its hooks each time that it launches it",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("cli", metavar="CLI", help="a detected or custom CLI")
    parser.add_argument(
        "--allowlist",
        action="store_true",
        help="pre-approve calls of git-paw's helpers, and stop agents from editing those",
    )
    for flag in _REFUSED:
        parser.add_argument(f"--{flag}", action="store_true", help=SUPPRESS)
    parser.add_argument("--dry-run", action="store_true", help="print the plan and write nothing")
    parser.add_argument("--yes", action="store_true", help="apply the plan without asking")
    parser.add_argument("--undo", action="store_true", help="remove what git-paw added")
    options.add_json(parser)


def run(args: Namespace) -> None:
    for flag, reason in _REFUSED.items():
        if getattr(args, flag):
            raise UsageError(f"--{flag} is not supported: {reason}")
    if not args.allowlist and not args.undo:
        raise UsageError("say what to do: --allowlist or --undo")
    project, caller = context.find()
    plan = setup.plan_allowlist(project, caller, args.cli, args.undo)
    if not args.json:
        _show(plan)
    applying = plan.needed and not args.dry_run
    if applying:
        _confirm(args)
        setup.apply_allowlist(project, caller, plan)
    if args.json:
        changes = {"add": plan.add, "remove": plan.remove, "keep": plan.keep}
        terminal.emit({"cli": args.cli, "path": plan.path, **changes, "applied": applying})
    elif applying:
        terminal.say("Done." if args.undo else f"Done. To take it back: git paw setup-cli {args.cli} --undo")
    else:
        terminal.say("Dry run: nothing was written." if plan.needed else "Nothing to do.")


def _confirm(args: Namespace) -> None:
    if args.yes:
        return
    if args.json or not terminal.interactive():
        raise UsageError("there is no terminal to confirm on, so nothing was written; pass --yes")
    if not terminal.confirm("Apply this?"):
        raise UsageError("declined, so nothing was written")


def _show(plan: Plan) -> None:
    if plan.needed or plan.keep:
        terminal.say(f"{plan.path}:")
    for sign, entries in (("+", plan.add), ("-", plan.remove), ("=", plan.keep)):
        for entry in entries:
            terminal.say(f"  {sign} {entry.kind:<5}  {entry.rule}")
    if plan.keep:
        terminal.say("The rules marked = stay while the file still allows one of git-paw's scripts.")
    if plan.exclude:
        terminal.say("The file will be listed in git's info/exclude.")
