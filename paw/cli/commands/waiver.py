"""Creates, lists and revokes waivers.

A waiver hides every violation of the gates that it names, until it expires or is revoked.
"""

from argparse import ArgumentParser, Namespace

from paw.caws import formats, report
from paw.cli import options, terminal
from paw.cli.governance import governed, listing
from paw.ops import caws


def configure(parser: ArgumentParser) -> None:
    verb = options.verbs(parser)
    made = verb("create", create, "Grant a waiver")
    made.add_argument("id", metavar="ID", help="such as WV-1")
    made.add_argument("--title", required=True, metavar="TEXT")
    made.add_argument("--gate", required=True, action="append", help=f"{', '.join(formats.GATES)}; repeatable")
    made.add_argument("--reason", required=True, metavar="TEXT")
    made.add_argument("--approved-by", required=True, metavar="NAME")
    made.add_argument("--expires-at", required=True, metavar="TIME", help="such as 2030-01-31T18:00:00Z")
    made.add_argument("--spec", metavar="ID", help="cover only this spec")
    made = verb("list", list_waivers, "List the waivers in force")
    made.add_argument("--include-revoked", action="store_true")
    made.add_argument("--include-expired", action="store_true")
    verb("show", show, "Show one waiver").add_argument("id", metavar="ID")
    made = verb("revoke", revoke, "End a waiver now")
    made.add_argument("id", metavar="ID")
    made.add_argument("--revoked-by", metavar="NAME")
    made.add_argument("--reason", metavar="TEXT")


def create(args: Namespace) -> None:
    terms = {key: getattr(args, key) for key in ("title", "reason", "approved_by", "expires_at")}
    waiver = caws.grant_waiver(*governed(), args.id, args.gate, args.spec, terms)
    what = f"{', '.join(waiver.gates)} for {waiver.spec_id or 'every spec'}"
    terminal.answer(args, report.waiver_summary(waiver), f"{waiver.id} waives {what} until {waiver.expires_at}.")


def list_waivers(args: Namespace) -> None:
    inactive = []
    if args.include_revoked:
        inactive.append("revoked")
    if args.include_expired:
        inactive.append("expired")
    found = caws.list_waivers(*governed(), also=inactive)
    rows = [
        (one["id"], one["state"], ", ".join(one["gates"]), one["spec_id"] or "all", one["expires_at"], one["title"])
        for one in found["waivers"]
    ]
    header = ("ID", "STATE", "GATES", "SPEC", "EXPIRES", "TITLE")
    listing(args, found, header, rows, "No waiver is in force.", found["problems"])


def show(args: Namespace) -> None:
    found = caws.get_waiver(*governed(), args.id)
    shown = found | {"gates": ", ".join(found["gates"])}
    shown.pop("status", None)
    del shown["revocation"]
    revocation = found["revocation"] or {}
    for key, text in revocation.items():
        shown["revoked_for" if key == "reason" else key] = text
    lines = [f"{key + ':':<13}{value}" for key, value in shown.items() if value]
    terminal.answer(args, found, "\n".join(lines))


def revoke(args: Namespace) -> None:
    waiver = caws.revoke_waiver(*governed(), args.id, args.revoked_by, args.reason)
    terminal.answer(args, report.waiver_summary(waiver), f"Revoked {waiver.id}.")
