"""What `verify`, `land`, `undo --land` and the drive loop say about gates and landings."""

import shlex
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from paw.automation.land_watch import Watched
from paw.cli import options, terminal
from paw.gates.gates import Failure
from paw.land import rejections
from paw.land.land import Landing
from paw.land.sensitive import Edit
from paw.ops import land
from paw.state.caller import Caller
from paw.state.project import Project
from paw.system.text import counted, listed

_ENDINGS = {
    "completed": "There is no more to wait for.",
    "session-ended": "The session is not running.",
    "interrupted": "Stopped watching.",
}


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


def described(landing: Landing, watching: bool = False) -> str:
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
    if not watching:
        lines += _next_steps(landing)
    elif landing.landed:
        lines.append(_new_head(landing))
    return "\n".join(lines)


def end_of_watch(watched: Watched) -> str:
    """Say why `land --watch` has ended, what it landed, and what is left."""
    lines = [f"{_ENDINGS[watched.ended]} Landed: {', '.join(watched.landed) or 'nothing'}."]
    if watched.rejected:
        lines.append(f"Sent back, and not mended yet: {', '.join(one.branch for one in watched.rejected)}")
    lines += [paragraph(f"Held back {one.branch}", one.detail) for one in watched.skipped]
    return "\n".join(lines)


def _next_steps(landing: Landing) -> list[str]:
    lines = []
    if landing.unfinished:
        lines.append(f"To land unfinished work as it is, name it: git paw land {shlex.join(landing.unfinished)}")
    if landing.dry_run:
        return [*lines, "Dry run: no gate command or hook ran, and nothing changed."]
    if landing.rejected:
        lines.append("Each rejection has gone to its agent. Once it is mended: git paw land")
    if not landing.landed:
        return [*lines, "Nothing landed."]
    return [*lines, _new_head(landing)]


def _new_head(landing: Landing) -> str:
    runs = counted(landing.gate_runs, "gate run")
    way_back = "" if landing.pushed else " To take it back: git paw undo --land"
    return f"{landing.target} is now at {str(landing.head)[:7]} ({runs}).{way_back}"


def undo_landing(project: Project, caller: Caller, args: Namespace) -> None:
    undone = land.take_back(project, caller, terminal.progress)
    terminal.warn_all(undone.warnings)
    text = f"Took back {listed(undone.branches)}: {undone.target} is at {undone.head[:7]} again (was {undone.was[:7]})."
    terminal.answer(args, undone, text)
