"""Trial-merges each agent's present work, committed or not, with each other agent's and with its base.

Nothing is changed in any worktree. Exits with 1 if anything conflicts, or breaks together.
"""

import re
from argparse import ArgumentParser, Namespace

from paw.cli import absent_hosts, context, options, terminal
from paw.mail import board
from paw.ops import changes
from paw.radar.compare import Finding, Report
from paw.system.text import counted, one_line

MAX_SHOWN = 10  # files of one pair; --json has them all

_NAMES_A_FAILURE = re.compile(r"(Error|Exception|error)(\[\w+\])?: |\bFAIL(ED)?\b|\bpanicked at\b")


def configure(parser: ArgumentParser) -> None:
    options.add_json(parser)


def run(args: Namespace) -> int:
    project, caller = context.find()
    report = changes.radar(project, caller)
    compared, slow = changes.coverage(project, caller)
    absent_hosts.warn(project, project.agents.all(), "the last of its work that arrived was compared")
    for branch, problem in report.unread.items():
        terminal.warn(f"only the commits of {branch} were checked: {problem}")
    if slow:
        terminal.warn(board.slow_warning(list(slow), next(iter(slow.values()))))
    overlaps = [{"branches": found.branches, "files": found.files} for found in report.overlaps]
    document = {"conflicts": report.conflicts, "overlaps": overlaps, "unread": report.unread, "slow": list(slow)}
    document["breaks_together"] = report.breaks_as_json
    terminal.answer(args, document, _text(report, compared))
    return int(bool(report.conflicts or report.unread or report.breaks_together))


def _text(report: Report, agents: int) -> str:
    if not agents:
        return "No agents to compare; run `git paw start`."
    own = [found for found in report.conflicts if found.own_places]
    if own:
        lines = [f"{counted(len(own), 'conflict')}:"]
    elif report.breaks_together:
        lines = ["Everything merges."]
    else:
        lines = [f"No conflicts ({counted(agents, 'agent')})."]
    for found in own:
        with_base = " (its base)" if len(found.agents) == 1 else ""
        lines.append(f"  {_pair(found)}{with_base}")
        lines += _some([place.describe(0) for place in found.own_places])

    inherited = len(report.conflicts) - len(own)
    if inherited:
        lines.append(f"Through a conflict with the base, {counted(inherited, 'more pair')} cannot merge yet.")

    if report.breaks_together:
        lines += ["", "Passing alone, but breaking together:"]
    for broken in report.breaks_together:
        cause = _telling_line(broken.output)
        lines.append(f"  {' and '.join(broken.branches)}")
        lines.append(f"    the {broken.gate} gate fails: {one_line(cause, 200)}".rstrip(": "))
        lines.append(f"    Full log: {broken.log}")

    if report.overlaps:
        lines += ["", "Sharing files, but merging cleanly:"]
    for found in report.overlaps:
        lines.append(f"  {_pair(found)}")
        lines += _some(list(found.files))
    return "\n".join(lines)


def _pair(found: Finding) -> str:
    return " and ".join(found.branches)


def _some(names: list[str]) -> list[str]:
    """Indent the first few names, and count the rest."""
    lines = [f"    {one_line(name)}" for name in names[:MAX_SHOWN]]
    if len(names) > MAX_SHOWN:
        lines.append(f"    and {len(names) - MAX_SHOWN} more")
    return lines


def _telling_line(output: str) -> str:
    """Return the last line that names a failure, or else the last. Test runners tend to end with a mere count."""
    lines = output.split("\n")
    naming = [line for line in lines if _NAMES_A_FAILURE.search(line)]
    return (naming or lines)[-1]
