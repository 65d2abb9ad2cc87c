"""Says how a wave ended: the exit report, and the same as .git-paw/session-summary.md."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from paw.ai_clis.transcripts.tokens import Usage, add_up
from paw.automation.unattended import escalations, permission_log
from paw.automation.unattended.drive import Ending
from paw.automation.unattended.escalations import Escalation
from paw.automation.unattended.wave import Standing, Wave
from paw.errors import PawError
from paw.land import merge
from paw.mail import board
from paw.session import leaving
from paw.state.model import SUPERVISOR
from paw.state.project import Project
from paw.status import tokens
from paw.system import checkouts
from paw.system.text import age, counted, one_line, stamp

FILE = ".git-paw/session-summary.md"
HEADER = ("Branch", "CLI", "Phase", "Per git", "Sent back", "Tokens", "Detail")


class Line(NamedTuple):
    branch: str
    agent_id: str
    cli: str
    phase: str
    tip: str | None
    merged: bool
    merge_state: str
    sent_back: int
    tokens: int | None
    detail: str

    @property
    def cells(self) -> tuple[str, ...]:
        spent = "" if self.tokens is None else f"{self.tokens:,}"
        return (self.branch, self.cli, self.phase, self.merge_state, str(self.sent_back or ""), spent, self.detail)


class Report(NamedTuple):
    session: str
    outcome: str
    reason: str
    seconds: int
    gate_runs: int
    agents: Sequence[Line]
    escalations: Sequence[Escalation]
    tokens: Usage | None  # of the agents for which it is known
    orchestrator: str | None  # its last word
    logs: Sequence[str]
    summary: str | None

    @property
    def headline(self) -> str:
        merged = sum(line.merged for line in self.agents)
        wanted = sum(line.phase != "lost" for line in self.agents)
        parts = [f"{merged} of {wanted} merged", age(self.seconds)]
        if self.gate_runs:
            parts.append(counted(self.gate_runs, "gate run"))
        return f"{self.reason[:1].upper()}{self.reason[1:]} ({', '.join(parts)})."


def conclude(project: Project, session: str, ending: Ending) -> Report:
    """Make the report, and write the file unless the session was purged."""
    with project.lock():  # a stop or purge that ended the loop finishes first
        report = _report(project, session, ending)
        if report.summary:
            checkouts.write(project.root, FILE, _markdown(report), 0o600)
    return report


def described(escalation: Escalation) -> str:
    moment = time.strftime("%H:%M:%S", time.localtime(escalation.at))
    resolved = " (resolved)" if escalation.resolved else ""
    return f"{moment} {escalation.question}{resolved}"


def _report(project: Project, session: str, ending: Ending) -> Report:
    usages = {agent_id: count.usage for agent_id, count in tokens.counts(project).items() if count.usage}
    lines = []
    for agent_id, standing in ending.wave.standings.items():
        lines.append(_line(project, ending.wave, standing, usages.get(agent_id)))
    last_word = board.roster(project).get(SUPERVISOR)
    logs = (project.folder / "logs", permission_log.log_file(project, session))
    return Report(
        session=session,
        outcome=ending.outcome,
        reason=ending.reason,
        seconds=round(ending.seconds),
        gate_runs=ending.gate_runs,
        agents=lines,
        escalations=escalations.table(project).all(),
        tokens=add_up(list(usages.values())) if usages else None,
        orchestrator=last_word and one_line(last_word.message or last_word.status, 2000),
        logs=[str(path) for path in logs if path.exists()],
        summary=str(project.root / FILE) if project.session else None,
    )


def _line(project: Project, wave: Wave, standing: Standing, usage: Usage | None) -> Line:
    """Describe one agent by what git says now, which may be newer than its standing."""
    agent = standing.agent
    tip = project.git.tip(agent.branch) or standing.tip
    head = project.git.commit_of(project.base_ref(agent)) or standing.head
    standing = standing._replace(tip=tip, head=head)
    merged = wave.is_merged(standing) and (tip != agent.start or standing.phase == "merged")
    # It may have made the very same change as the rival that landed, or be merged only into an attempt that lost.
    if standing.phase in ("lost", "failed"):
        merged = False
    return Line(
        branch=agent.branch,
        agent_id=agent.id,
        cli=agent.cli,
        phase=standing.phase,
        tip=tip,
        merged=merged,
        merge_state=_merge_state(project, standing, merged),
        sent_back=wave.corrections.of(agent.id).total,
        tokens=usage.total if usage else None,
        detail=_detail(project, standing),
    )


def _merge_state(project: Project, standing: Standing, merged: bool) -> str:
    agent = standing.agent
    if not standing.tip or standing.tip == agent.start:
        return "no commits"
    if merged:
        return f"merged into {agent.base}"
    lacking = merge.work_of(project, agent, standing.tip, standing.head).commits
    if not lacking and standing.phase == "failed":
        return f"only in {agent.base}"
    return f"{counted(len(lacking), 'commit')} not in {agent.base}"


def _detail(project: Project, standing: Standing) -> str:
    notes = [one_line(standing.detail, 300)]
    with suppress(PawError):
        unsaved = leaving.unsaved(project, standing.agent)
        if unsaved:
            notes.append(counted(len(unsaved), "uncommitted change"))
    return "; ".join(note for note in notes if note)


def _markdown(report: Report) -> str:
    escalated = _bullets([described(one) for one in report.escalations])
    parts = [
        f"# Session summary: {report.session}",
        f"Outcome at {stamp()}: **{report.outcome}**. {report.headline}",
        _table(report.agents),
        "## Escalations",
        escalated or "None.",
    ]
    if report.tokens:
        parts += ["## Tokens", _tokens(report.tokens, report.agents)]
    if report.orchestrator:
        parts += ["## The orchestrator's last status", _escaped(report.orchestrator)]
    if report.logs:
        parts += ["## Logs", _bullets(report.logs)]
    return "\n\n".join(parts) + "\n"


def _table(lines: Sequence[Line]) -> str:
    rows = [list(HEADER), ["---"] * len(HEADER)]
    for line in lines:
        rows.append([_escaped(cell) for cell in line.cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _tokens(usage: Usage, lines: Sequence[Line]) -> str:
    kinds = [f"{count:,} {kind.replace('_', ' ')}" for kind, count in usage._asdict().items()]
    text = f"{usage.total:,} in all: {', '.join(kinds)}."
    unknown = [line for line in lines if line.tokens is None]
    if unknown:
        text += f" The count of {counted(len(unknown), 'agent')} is unknown."
    return text


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {_escaped(item)}" for item in items)


def _escaped(text: str) -> str:
    """Escape an agent's words, so that they can make no table cell, tag or link."""
    return text.replace("\\", "\\\\").replace("|", "\\|").replace("<", "\\<").replace("](", "]\\(")
