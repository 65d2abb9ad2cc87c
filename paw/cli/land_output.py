"""What `verify`, `land`, `undo --land` and the drive loop say about gates and landings."""

import shlex
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from paw.cli import options, terminal
from paw.gates.gates import Failure
from paw.land import rejections
from paw.land.land import Landing
from paw.land.sensitive import Edit
from paw.ops import land
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system.text import counted, listed


def add_agents(parser: ArgumentParser, otherwise: str) -> None:
    parser.add_argument("agents", metavar="AGENT", nargs="*", help=f"branches, ids or names (default: {otherwise})")
    options.add_json(parser)


def paragraph(headline: str, detail: str = "", log: str | None = None) -> str:
    first, _, rest = detail.partition("\n")
    lines = [f"{headline}: {first}" if first else headline, textwrap.indent(rest, "    ")]
    return "\n".join(filter(None, [*lines, log and f"    Full log: {log}"]))


def sensitive_lines(edits: Sequence[Edit], branch: str) -> list[str]:
    """Name what a branch does to gates, guards and tests, to go under its headline."""
    return [f"    Note: it {edit.text}" for edit in edits if edit.branch == branch]


def flaky_lines(failures: Sequence[Failure]) -> list[str]:
    headline = "Flaky (it passed when run again, so no agent is to blame)"
    return [paragraph(headline, rejections.failure_text(failure), failure.log) for failure in failures]


def described(landing: Landing) -> str:
    """Put a landing into words: each branch's fate, what followed, and the next step."""
    if landing.dry_run:
        landed, rejected, skipped = ("Would land", "Would reject", "Would skip")
    else:
        landed, rejected, skipped = ("Landed", "Rejected", "Skipped")
    lines = flaky_lines(landing.flaky)
    for branch in landing.landed:
        lines.append(f"{landed} {branch}")
        lines += sensitive_lines(landing.sensitive, branch)
    lines += [paragraph(f"{rejected} {one.branch}", one.detail, one.log) for one in landing.rejected]
    lines += [paragraph(f"{skipped} {one.branch}", one.detail) for one in landing.skipped]
    if landing.target_failure:
        headline = f"{landing.target} fails by itself, so no agent is to blame"
        lines.append(paragraph(headline, landing.target_failure.text, landing.target_failure.log))
    afterwards = {"Rebased": landing.refreshed, "Started": landing.started, "Removed": landing.removed}
    lines += [f"{verb} {', '.join(branches)}" for verb, branches in afterwards.items() if branches]
    return "\n".join([*lines, *_next_steps(landing)])


def _next_steps(landing: Landing) -> list[str]:
    lines = []
    if landing.unfinished:
        lines.append(f"To land unfinished work as it is, name it: git paw land {shlex.join(landing.unfinished)}")
    if landing.dry_run:
        return [*lines, "Dry run: no gate command or hook ran, and nothing changed."]
    if landing.rejected:
        lines.append("Each rejection has gone to its agent; run `git paw land` again once it is mended.")
    if not landing.landed:
        return [*lines, "Nothing landed."]
    runs = counted(landing.gate_runs, "gate run")
    way_back = "" if landing.pushed else " To take it back: git paw undo --land"
    lines.append(f"{landing.target} is now at {str(landing.head)[:7]} ({runs}).{way_back}")
    return lines


def undo_landing(project: Project, caller: Caller, args: Namespace) -> None:
    undone = land.take_back(project, caller, terminal.progress)
    terminal.warn_all(undone.warnings)
    text = f"Took back {listed(undone.branches)}: {undone.target} is at {undone.head[:7]} again (was {undone.was[:7]})."
    terminal.answer(args, undone, text)
