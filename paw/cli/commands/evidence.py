"""Records and lists evidence in the audit log.

Examples of --data:
  test  {"command": "pytest", "exit_code": 0}  or  {"name": "unit", "status": "pass"}
  ac    {"criterion_id": "A1", "status": "pass", "evidence_ref": "tests/test_login.py"}
  gate  {"gate_id": "budget_limit", "mode": "block", "result": "pass"}
"""

import json
import sys
from argparse import ArgumentParser, Namespace

from paw.caws import evidence
from paw.cli import options, terminal
from paw.cli.governance import governed, listing
from paw.errors import PawError
from paw.ops import caws
from paw.system.text import counted, one_line


def configure(parser: ArgumentParser) -> None:
    verb = options.verbs(parser)
    made = verb("record", record, "Append a piece of evidence")
    made.add_argument("--type", required=True, choices=evidence.EVENTS)
    made.add_argument("--spec", required=True, metavar="ID")
    made.add_argument("--data", required=True, metavar="JSON", help="an object, or - for standard input")
    made.add_argument("--actor-kind", choices=evidence.ACTOR_KINDS)
    made.add_argument("--actor-id", metavar="NAME")
    made = verb("list", list_evidence, "List evidence, oldest first")
    made.add_argument("--type", choices=[*evidence.EVENTS, "all"], help="all: every event of the log")
    made.add_argument("--spec", metavar="ID")
    made.add_argument("-n", "--limit", type=options.positive, metavar="N", help="only the newest N")
    verb("verify", verify, "Check the log's hash chain; exit 1 if it is broken")


def record(args: Namespace) -> None:
    project, caller = governed()
    try:
        data = json.loads(options.text_from(args.data, None).removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise PawError(f"--data is not valid JSON: {error}") from error
    event = caws.record_evidence(project, caller, args.type, args.spec, data, args.actor_kind, args.actor_id)
    if event["seq"] is None:
        terminal.answer(args, event, "The log's machine is out of reach; this will be recorded when it is back.")
        return
    terminal.answer(args, event, f"Recorded event {event['seq']}: {event['event']} for {args.spec}.")


def list_evidence(args: Namespace) -> None:
    events = caws.list_evidence(*governed(), args.spec, args.type, args.limit or sys.maxsize)
    rows = [
        (event["seq"], event["ts"], event.get("spec_id", ""), event["event"], _summary(event["data"]))
        for event in ([] if args.json else events)
    ]
    listing(args, {"events": events}, ("SEQ", "TIME", "SPEC", "EVENT", "DATA"), rows, "No evidence.")


def verify(args: Namespace) -> int:
    health = caws.check_log(*governed())
    lines = health.problems or [f"The chain is intact: {counted(health.events, 'event')}."]
    terminal.answer(args, health, "\n".join([*lines, *filter(None, [health.replaced])]))
    return int(bool(health.problems))


def _summary(data: dict[str, object]) -> str:
    return one_line(" ".join(f"{key}={value}" for key, value in data.items() if value != []), 70)
