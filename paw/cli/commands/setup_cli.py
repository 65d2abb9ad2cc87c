"""Writes git-paw's entries into an AI CLI's own settings. Nothing else in git-paw does.

Examples:
  git paw setup-cli claude --allowlist --dry-run
  git paw setup-cli claude --allowlist
  git paw setup-cli claude --undo --yes
"""

from argparse import ArgumentParser, Namespace

from paw.cli import options, terminal
from paw.clis import setup
from paw.errors import UsageError
from paw.state.project import Project

ITEMS = {
    "allowlist": "pre-approve calls of git-paw's helpers, and stop agents from editing those",
    "trust": "pre-accept the repository as a trusted folder (no CLI supports this yet)",
    "hooks": "install lifecycle hooks (no CLI supports this yet)",
}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("cli", metavar="CLI", help="a detected or custom CLI")
    for item, summary in ITEMS.items():
        parser.add_argument(f"--{item}", action="store_true", help=summary)
    parser.add_argument("--dry-run", action="store_true", help="print the plan and write nothing")
    parser.add_argument("--yes", action="store_true", help="apply the plan without asking")
    parser.add_argument("--undo", action="store_true", help="remove what git-paw added, or the named items of it")
    options.add_json(parser)


def run(args: Namespace) -> None:
    items = [item for item in ITEMS if getattr(args, item)]
    if not items and not args.undo:
        raise UsageError("say what to do: --allowlist, --trust, --hooks or --undo")
    project = Project.find()
    plan = (setup.plan_undo if args.undo else setup.plan)(project, args.cli, items)
    if not args.json:
        _show(plan)
    if applying := plan.needed and not args.dry_run:
        if not args.yes and (args.json or not terminal.interactive()):
            raise UsageError("there is no terminal to confirm on, so nothing was written; pass --yes")
        if not args.yes and not terminal.confirm("Apply this?"):
            raise UsageError("declined, so nothing was written")
        setup.apply(project, plan)
    if args.json:
        changes = {"add": plan.add, "remove": plan.remove, "keep": plan.keep}
        terminal.emit({"cli": args.cli, "path": plan.path, **changes, "applied": applying})
    elif applying:
        terminal.say("Done." if args.undo else f"Done. To take it back: git paw setup-cli {args.cli} --undo")
    else:
        terminal.say("Dry run: nothing was written." if plan.needed else "Nothing to do.")


def _show(plan: setup.Plan) -> None:
    if plan.needed or plan.keep:
        terminal.say(f"{plan.path}:")
    for sign, entries in (("+", plan.add), ("-", plan.remove), ("=", plan.keep)):
        for entry in entries:
            terminal.say(f"  {sign} {entry.kind:<5}  {entry.rule}")
    if plan.keep:
        terminal.say("The rules marked = stay while the file still allows one of git-paw's scripts.")
    if plan.exclude:
        terminal.say("The file will be listed in git's info/exclude.")
