"""Runs the policy gates on the caller's checkout.

The change is everything since the base: commits, edits and untracked files.
"""

from argparse import ArgumentParser, Namespace

from paw.cli import options, terminal
from paw.cli.governance import governed, listing
from paw.ops import caws


def configure(parser: ArgumentParser) -> None:
    verb = options.verbs(parser)
    made = verb("run", run_gates, "Judge this checkout's whole change; exit 1 if a gate blocks")
    made.add_argument("--spec", metavar="ID", help="judge by this spec, not the worktree's own")
    made.add_argument("--base", metavar="REF", help="measure from here, not from the recorded base")
    verb("list", list_gates, "Show each gate's mode")


def run_gates(args: Namespace) -> int:
    verdict = caws.run_gates(*governed(), args.spec, args.base)
    lines = [f"{verdict.spec_id}, since {verdict.base[:12]}:"]
    for result in verdict.gates:
        lines.append(f"  {result.status:<8}{result.name}")
        lines += [" " * 12 + line for line in result.text.splitlines()]
    terminal.answer(args, verdict._asdict() | {"blocked": verdict.blocked}, "\n".join(lines))
    return int(verdict.blocked)


def list_gates(args: Namespace) -> None:
    modes = caws.gate_modes(*governed())
    document = {"gates": [{"name": name, "mode": mode} for name, mode in modes.items()]}
    listing(args, document, ("GATE", "MODE"), list(modes.items()), "")
