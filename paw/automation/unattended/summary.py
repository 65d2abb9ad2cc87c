"""How a wave ended: the exit report, and the same as .git-paw/session-summary.md."""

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
from paw.session import removal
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
        parts = [f"{merged} of {len(self.agents)} merged", age(self.seconds)]
        parts += [counted(self.gate_runs, "gate run")] if self.gate_runs else []
        return f"{self.reason[:1].upper()}{self.reason[1:]} ({', '.join(parts)})."


def conclude(project: Project, session: str, ending: Ending) -> Report:
    """The file is written unless the session was purged."""
    with project.lock():  # a stop or purge that ended the loop finishes first
        spent = {name: count.usage for name, count in tokens.counts(project).items()}
        lines = [_line(project, ending.wave, one, spent.get(name)) for name, one in ending.wave.standings.items()]
        known, row = list(filter(None, spent.values())), board.roster(project).get(SUPERVISOR)
        logs = (project.folder / "logs", permission_log.log_file(project, session))
        report = Report(
            *(session, ending.outcome, ending.reason, round(ending.seconds), ending.gate_runs, lines),
            escalations=escalations.table(project).all(),
            tokens=add_up(known) if known else None,
            orchestrator=row and one_line(row.message or row.status, 2000),
            logs=[str(path) for path in logs if path.exists()],
            summary=str(project.root / FILE) if project.session else None,
        )
        if report.summary:
            checkouts.write(project.root, FILE, _markdown(report), 0o600)
    return report


def described(escalation: Escalation) -> str:
    moment = time.strftime("%H:%M:%S", time.localtime(escalation.at))
    return f"{moment} {escalation.question}{' (resolved)' if escalation.resolved else ''}"


def _line(project: Project, wave: Wave, standing: Standing, usage: Usage | None) -> Line:
    agent, notes = standing.agent, [one_line(standing.detail, 300)]
    tip = project.git.tip(agent.branch) or standing.tip
    standing = standing._replace(tip=tip, head=project.git.commit_of(project.base_ref(agent)) or standing.head)
    merged = wave.is_merged(standing) and (tip != agent.start or standing.phase == "merged")
    if not tip or tip == agent.start:
        state = "no commits"
    elif merged:
        state = f"merged into {agent.base}"
    else:
        lacking = merge.work_of(project, agent, tip, standing.head).commits
        state = f"{counted(len(lacking), 'commit')} not in {agent.base}"
    with suppress(PawError):
        if unsaved := removal.unsaved(project, agent):
            notes.append(counted(len(unsaved), "uncommitted change"))
    return Line(
        *(agent.branch, agent.id, agent.cli, standing.phase, tip, merged, state),
        sent_back=wave.corrections.of(agent.id).total,
        tokens=usage.total if usage else None,
        detail="; ".join(filter(None, notes)),
    )


def _markdown(report: Report) -> str:
    rows = [HEADER, ["---"] * len(HEADER), *([_text(cell) for cell in line.cells] for line in report.agents)]
    parts = [
        f"# Session summary: {report.session}",
        f"Outcome at {stamp()}: **{report.outcome}**. {report.headline}",
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        "## Escalations",
        "\n".join(f"- {_text(described(one))}" for one in report.escalations) or "None.",
    ]
    if usage := report.tokens:
        kinds = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in usage._asdict().items())
        unknown = sum(line.tokens is None for line in report.agents)
        rest = f" The count of {counted(unknown, 'agent')} is unknown." if unknown else ""
        parts += ["## Tokens", f"{usage.total:,} in all: {kinds}.{rest}"]
    if report.orchestrator:
        parts += ["## The orchestrator's last status", _text(report.orchestrator)]
    if report.logs:
        parts += ["## Logs", "\n".join(f"- {_text(path)}" for path in report.logs)]
    return "\n\n".join(parts) + "\n"


def _text(text: str) -> str:
    """So that an agent's words can make no table cell, tag or link."""
    return text.replace("\\", "\\\\").replace("|", "\\|").replace("<", "\\<").replace("](", "]\\(")
