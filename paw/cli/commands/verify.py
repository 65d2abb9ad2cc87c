"""Runs the gates on each agent's tip, merged with its base.

The gates are the `[supervisor]` commands, such as `test_command`. They run in a scratch worktree, and
see only what is committed. A failure goes back to its agent, and makes this command exit 1.
"""

from argparse import ArgumentParser, Namespace

from paw.cli import context, land_output, terminal
from paw.ops import land
from paw.system.run import unwind_on_signals

_HEADLINES = {"passed": "Passed", "conflict": "Failed", "gate": "Failed", "base": "Cannot judge", "skipped": "Skipped"}


def configure(parser: ArgumentParser) -> None:
    land_output.add_agents(parser, "all")


def run(args: Namespace) -> int:
    project, caller = context.find()
    unwind_on_signals()
    verdicts = land.verify(project, caller, args.agents or None, progress=terminal.progress)
    lines = []
    for verdict in verdicts:
        lines += land_output.flaky_lines(verdict.flaky)
        headline = f"{_HEADLINES[verdict.result]} {verdict.branch}"
        lines.append(land_output.paragraph(headline, verdict.detail, verdict.log))
        lines += land_output.sensitive_lines(verdict.sensitive, verdict.branch)
    document = {"verdicts": [one._asdict() | {"passed": one.passed} for one in verdicts]}
    terminal.answer(args, document, "\n".join(lines) or "There are no agents.")
    return int(any(verdict.failed for verdict in verdicts))
