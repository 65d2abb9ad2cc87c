"""Says what would keep a session from working, and what to do about it.

It repairs nothing and changes nothing. Exits with 1 if a check fails; a warning alone does not.
"""

from argparse import ArgumentParser, Namespace
from collections import Counter

from paw.cli import options, terminal
from paw.doctor import report
from paw.doctor.check import Check
from paw.system.text import counted

_MARKS = {"ok": "✓", "warn": "⚠", "fail": "✗"}


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--live", action="store_true", help="also run a whole session in a throwaway repository")
    parser.add_argument("--disk", action="store_true", help="also measure the disk that git-paw uses here")
    options.add_json(parser)


def run(args: Namespace) -> int:
    checks: list[Check] = []
    for check in report.checks(args.live, args.disk):
        if not args.json:
            _show(check, checks[-1].group if checks else None)
        checks.append(check)
    counts = Counter(check.status for check in checks)
    status = report.worst(checks)
    summary = f"\n{counts['ok']} passed, {counted(counts['warn'], 'warning')}, {counts['fail']} failed."
    terminal.answer(args, {"status": status, "checks": checks, "disk_measured": args.disk}, summary)
    return int(status == "fail")


def _show(check: Check, last_group: str | None) -> None:
    if check.group != last_group:
        terminal.say(f"\n{check.group}" if last_group else check.group)
    terminal.say(f"  {_MARKS[check.status]} {check.name}: {check.detail}".replace("\n", "\n      "))
    if check.status != "ok":
        terminal.say(f"    ↳ {check.remedy}")
