"""Ranks rival attempts, the best first: passing the gates, then merging cleanly, then the smaller change.

Only committed work counts. The gates run as for `verify`, but no agent is told of the result.
"""

import shlex
from argparse import ArgumentParser, Namespace

from paw.cli import context, land_output, options, terminal
from paw.land.ranking import Attempt
from paw.ops import attempts
from paw.progress import quietly
from paw.system.run import unwind_on_signals
from paw.system.text import age, listed

_HEADER = ("ATTEMPT", "CLI", "STATE", "GATES", "MERGES", "FILES", "LINES", "TOKENS", "TIME")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("group", metavar="GROUP", nargs="?", help="a group, or one of its attempts (default: the only)")
    parser.add_argument("-q", "--quiet", action="store_true", help="do not show the gates' progress")
    options.add_json(parser)


def run(args: Namespace) -> None:
    project, caller = context.find()
    unwind_on_signals()
    progress = quietly if args.quiet else terminal.progress
    ranking = attempts.compare(project, caller, args.group, progress=progress)
    if args.json:
        terminal.emit(ranking)
        return
    terminal.table(_HEADER, [_row(attempt) for attempt in ranking.attempts])
    for attempt in ranking.attempts:
        for note in _notes(attempt):
            terminal.say(note)
    for line in _next_steps(ranking.attempts):
        terminal.say(line)


def _row(attempt: Attempt) -> tuple[str, ...]:
    state = attempt.state
    if attempt.done and state != "landed":
        state = "done"
    merges = ""
    if attempt.commits:
        merges = "conflicts" if attempt.conflicts else "cleanly"
    return (
        f"{attempt.branch} (picked)" if attempt.picked else attempt.branch,
        attempt.cli,
        state,
        attempt.gates or "-",
        merges,
        str(attempt.files),
        f"+{attempt.added} -{attempt.removed}",
        "" if attempt.tokens is None else f"{attempt.tokens:,}",
        "" if attempt.seconds is None else age(attempt.seconds),
    )


def _notes(attempt: Attempt) -> list[str]:
    """Say what the table has no room for."""
    notes = [f"{attempt.branch}: it {text}" for text in attempt.sensitive]
    if attempt.conflicts:
        notes.append(f"{attempt.branch}: it conflicts with its base in {listed(attempt.conflicts)}")
    if attempt.detail:
        lines = attempt.detail.split("\n")
        summary = [lines[0], *lines[1:][-3:]]  # the log has the rest
        notes.append(land_output.paragraph(attempt.branch, "\n".join(summary), attempt.log))
    return notes


def _next_steps(ranked: list[Attempt]) -> list[str]:
    if not ranked or not ranked[0].commits or any(attempt.picked for attempt in ranked):
        return []
    lines = []
    unfinished = [attempt.branch for attempt in ranked if not attempt.done]
    if unfinished:
        lines.append(f"Not done yet: {listed(unfinished)}.")
    best = ranked[0]
    if best.gates == "failed":
        lines.append("No attempt passes. `git paw verify` hands the failures back to them.")
    else:
        name = shlex.quote(best.branch)
        lines.append(f"Read the first with `git paw diff {name}`; keep it with `git paw pick {name}`.")
    return lines
