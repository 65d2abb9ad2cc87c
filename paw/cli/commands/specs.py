"""Takes CAWS specs through their life.

Changes are made in the main checkout's .caws/specs/, and are not committed.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from paw.caws import diagnosis, formats, lifecycle, report, yamltext
from paw.caws.formats import Spec
from paw.caws.store import MAX_BYTES
from paw.cli import options, terminal
from paw.cli.governance import governed, listing
from paw.errors import PawError
from paw.ops import caws
from paw.system import files

_PARTS = {"in": "", "out": "-out", "support": "-support"}


def configure(parser: ArgumentParser) -> None:
    verb = options.verbs(parser)

    def on_spec(name: str, run: options.Run, summary: str) -> ArgumentParser:
        made = verb(name, run, summary)
        made.add_argument("id", metavar="ID", help="such as AUTH-1")
        return made

    _configure_create(on_spec("create", create, "Write a new spec"))
    made = verb("list", list_specs, "List the specs")
    made.add_argument("--status", choices=formats.STATES, help="only those in this state")
    made.add_argument("--archived", action="store_true", help="include archived specs")
    on_spec("show", show, "Print a spec")
    verb("validate", validate, "Check a spec file").add_argument("file", metavar="FILE")
    on_spec("activate", activate, "Make a draft active")
    made = on_spec("amend-scope", amend_scope, "Change what a spec may touch")
    for part, suffix in _PARTS.items():
        _add_repeated(made, f"--add{suffix}", "PATH", f"add to scope.{part}")
        _add_repeated(made, f"--remove{suffix}", "PATH", f"remove from scope.{part}")
    made.add_argument("--reason", metavar="TEXT")
    made = on_spec("close", close, "Close an active spec that has no worktree")
    made.add_argument("--reason", metavar="TEXT")
    made.add_argument("--resolution", choices=formats.RESOLUTIONS)
    made.add_argument("--merge-commit", metavar="REF")
    made.add_argument("--superseded-by", metavar="ID")
    on_spec("reopen", reopen, "Make a closed spec active again").add_argument("--reason", metavar="TEXT")
    on_spec("archive", archive, "Move a closed spec to the archive")
    on_spec("retire-draft", retire_draft, "Delete a draft; it can be restored")
    on_spec("recover", recover, "Print an archived or retired spec").add_argument("--out", metavar="FILE")
    made = on_spec("restore", restore, "Bring an archived or retired spec back")
    made.add_argument("--as", dest="state", choices=("draft", "active"), default="draft")
    made.add_argument("--apply", action="store_true", help="do it; without this, only say what would happen")


def _configure_create(parser: ArgumentParser) -> None:
    parser.add_argument("--title", required=True, metavar="TEXT")
    parser.add_argument("--mode", required=True, choices=formats.MODES)
    parser.add_argument("--risk-tier", required=True, type=int, choices=(1, 2, 3), help="1 is the strictest")
    _add_repeated(parser, "--scope-in", "PATH", "a file, folder or glob that may be changed")
    _add_repeated(parser, "--scope-out", "PATH", "a file or folder that may not")
    _add_repeated(parser, "--acceptance", "TEXT", "'given A; when B; then C'")
    _add_repeated(parser, "--contract", "NAME:TYPE[:PATH]", "tiers 1 and 2 need one, except for a chore")
    _add_repeated(parser, "--module", "NAME", "a module that the change affects")
    _add_repeated(parser, "--invariant", "TEXT", "what must stay true")
    for flag in ("--observability", "--rollback", "--security"):
        _add_repeated(parser, flag, "TEXT", "tier 1 needs one")
    parser.add_argument("--draft", action="store_true", help="leave it a draft rather than active")


def create(args: Namespace) -> None:
    new = lifecycle.NewSpec._make(getattr(args, field) for field in lifecycle.NewSpec._fields)
    _changed(args, caws.create_spec(*governed(), new), "Created")


def list_specs(args: Namespace) -> None:
    found = caws.list_specs(*governed(), args.status, archived=args.archived)
    keys = ("id", "lifecycle_state", "risk_tier", "mode", "worktree", "title")
    rows = [[spec[key] or "" for key in keys] for spec in found["specs"]]
    header = ("ID", "STATE", "TIER", "MODE", "WORKTREE", "TITLE")
    listing(args, found, header, rows, "No specs; `git paw specs create` writes one.", found["problems"])


def show(args: Namespace) -> None:
    found = caws.get_spec(*governed(), args.id)
    terminal.answer(args, found, found["text"].rstrip())


def validate(args: Namespace) -> None:
    spec = formats.spec_from(yamltext.parse(files.read_text(Path(args.file), MAX_BYTES), args.file), args.file)
    for finding in diagnosis.unmatchable_entries(spec):
        terminal.warn(f"{finding.detail}. {finding.remedy}")
    terminal.answer(args, report.spec_summary(spec), f"{spec.id} is valid.")


def activate(args: Namespace) -> None:
    _changed(args, caws.activate_spec(*governed(), args.id), "Activated")


def amend_scope(args: Namespace) -> None:
    add = {"in": args.add, "out": args.add_out, "support": args.add_support}
    remove = {"in": args.remove, "out": args.remove_out, "support": args.remove_support}
    if not any([*add.values(), *remove.values()]):
        raise PawError("say what to change, with --add or --remove")
    _changed(args, caws.amend_scope(*governed(), args.id, add, remove, args.reason), "Amended")


def close(args: Namespace) -> None:
    spec = caws.close_spec(*governed(), args.id, args.reason, args.resolution, args.merge_commit, args.superseded_by)
    _changed(args, spec, "Closed")


def reopen(args: Namespace) -> None:
    _changed(args, caws.reopen_spec(*governed(), args.id, args.reason), "Reopened")


def archive(args: Namespace) -> None:
    _changed(args, caws.archive_spec(*governed(), args.id), "Archived")


def retire_draft(args: Namespace) -> None:
    _changed(args, caws.retire_draft(*governed(), args.id), "Retired")


def recover(args: Namespace) -> None:
    text = caws.recover_spec(*governed(), args.id)
    if args.out:
        with open(args.out, "xb") as file:
            file.write(text.encode())
    terminal.answer(args, {"id": args.id, "text": text}, f"Wrote {args.out}." if args.out else text.rstrip())


def restore(args: Namespace) -> None:
    if args.apply:
        _changed(args, caws.restore_spec(*governed(), args.id, args.state), "Restored")
    else:
        caws.recover_spec(*governed(), args.id)
        terminal.answer(args, {"id": args.id, "applied": False}, f"--apply would restore {args.id} as {args.state}.")


def _changed(args: Namespace, spec: Spec, done: str) -> None:
    terminal.answer(args, report.spec_summary(spec), f"{done} {spec.id} ({spec.file}, not committed).")


def _add_repeated(parser: ArgumentParser, flag: str, metavar: str, summary: str) -> None:
    parser.add_argument(flag, metavar=metavar, action="append", default=[], help=f"{summary}; repeatable")
