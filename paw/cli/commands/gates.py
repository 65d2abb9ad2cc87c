"""Runs the policy gates on the caller's checkout.

The change is everything since the base: commits, edits and untracked files.
"""

from argparse import ArgumentParser, Namespace

from paw.caws import verdicts
from paw.caws.store import Store
from paw.cli import options, terminal
from paw.cli.governance import governed, listing
from paw.worktree import snapshot


def configure(parser: ArgumentParser) -> None:
    verb = options.verbs(parser)
    made = verb("run", run_gates, "Judge this checkout's whole change; exit 1 if a gate blocks")
    made.add_argument("--spec", metavar="ID", help="judge by this spec, not the worktree's own")
    made.add_argument("--base", metavar="REF", help="measure from here, not from the recorded base")
    verb("list", list_gates, "Show each gate's mode")


def run_gates(args: Namespace) -> int:
    project = governed()
    present = snapshot.take(project.here or project.root)
    verdict = verdicts.judge_here(project, present.head, present.tree, args.spec, args.base)
    lines = [f"{verdict.spec_id}, since {verdict.base[:12]}:"]
    for result in verdict.gates:
        lines += [f"  {result.status:<8}{result.name}", *(f"{'':<12}{line}" for line in result.text.splitlines())]
    terminal.answer(args, verdict._asdict() | {"blocked": verdict.blocked}, "\n".join(lines))
    return int(verdict.blocked)


def list_gates(args: Namespace) -> None:
    modes = Store(governed()).policy().modes
    document = {"gates": [{"name": name, "mode": mode} for name, mode in modes.items()]}
    listing(args, document, ("GATE", "MODE"), list(modes.items()), "")
