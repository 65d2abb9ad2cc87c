"""What `verify`, `land`, `undo --land` and the drive loop say about gates and landings."""

import textwrap
from argparse import ArgumentParser, Namespace

from paw.cli import options, terminal
from paw.integrate import landings
from paw.integrate.land import Landing
from paw.state.model import Agent
from paw.state.project import Project
from paw.system.text import counted, listed


def add_agents(parser: ArgumentParser, otherwise: str) -> None:
    parser.add_argument("agents", metavar="AGENT", nargs="*", help=f"branches, ids or names (default: {otherwise})")
    options.add_json(parser)


def named(project: Project, args: Namespace) -> list[Agent] | None:
    return project.agents_named(args.agents) or None


def paragraph(headline: str, detail: str = "", log: str | None = None) -> str:
    first, _, rest = detail.partition("\n")
    lines = [f"{headline}: {first}" if first else headline, textwrap.indent(rest, "    ")]
    return "\n".join(filter(None, [*lines, log and f"    Full log: {log}"]))


def described(landing: Landing) -> str:
    landed, rejected, skipped = ("Would land", "Would reject", "Would skip")
    if not landing.dry_run:
        landed, rejected, skipped = ("Landed", "Rejected", "Skipped")
    lines = [f"{landed} {branch}" for branch in landing.landed]
    lines += [paragraph(f"{rejected} {one.branch}", one.detail, one.log) for one in landing.rejected]
    lines += [paragraph(f"{skipped} {one.branch}", one.detail) for one in landing.skipped]
    if red := landing.target_failure:
        lines.append(paragraph(f"{landing.target} fails by itself, so no agent is to blame", red.text, red.log))
    afterwards = {"Rebased": landing.refreshed, "Started": landing.started, "Removed": landing.removed}
    lines += [f"{verb} {', '.join(branches)}" for verb, branches in afterwards.items() if branches]
    if landing.rejected and not landing.dry_run:
        lines.append("Each rejection has gone to its agent; run `git paw land` again once it is mended.")
    if landing.dry_run:
        lines.append("Dry run: no gate command ran, and nothing changed.")
    elif landing.landed:
        runs = counted(landing.gate_runs, "gate run")
        lines.append(
            f"{landing.target} is now at {str(landing.head)[:7]} ({runs}). To take it back: git paw undo --land"
        )
    else:
        lines.append("Nothing landed.")
    return "\n".join(lines)


def undo_landing(project: Project, args: Namespace) -> None:
    undone = landings.undo(project, terminal.progress)
    for warning in undone.warnings:
        terminal.warn(warning)
    text = f"Took back {listed(undone.branches)}: {undone.target} is at {undone.head[:7]} again (was {undone.was[:7]})."
    terminal.answer(args, undone, text)
