"""Tells an agent that is stuck from one that is merely slow, and says so in its status."""

import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from paw.ai_clis import registry, screen
from paw.ai_clis.profile import Look
from paw.config.supervisor import Supervisor
from paw.delivery import screens
from paw.mail import board, log, post, protocol
from paw.state import tables
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
from paw.status import overview
from paw.system.git import Git
from paw.system.text import age, one_line

PROMPT_SECONDS = 30
REPEAT_SECONDS = 300


class Finding(NamedTuple):
    agent_id: str
    phase: str  # empty for an agent that is not stuck
    detail: str
    published: bool = False  # now, rather than within the last REPEAT_SECONDS


class Evidence(NamedTuple):
    screen: screen.Screen
    quiet_for: float  # since its state last changed
    progress: str | None = None  # anything that changes with each commit and each ticked box
    blocked_for: float | None = None  # on the supervisor
    waiting_for: str | None = None  # as its hooks reported
    working: bool = False


class _Memory(NamedTuple):
    progress: str | None = None
    progress_at: float = 0.0
    phase: str = ""
    published_at: float = 0.0


def detect(project: Project) -> list[Finding]:
    """The agents that are stuck."""
    return [finding for finding in survey(project) if finding.phase]


def survey(project: Project) -> list[Finding]:
    """A finding for every agent, stuck or not."""
    here, now = overview.current(project), time.time()
    sights = screens.capture(here.tmux, [view.pane for view in here.views if view.pane and view.running])
    tips, blocked = project.git.refs("refs/heads"), _blocked_since(project)
    findings = []
    for agent, state, _, pane in here.views:
        tip = tips.get(f"refs/heads/{agent.branch}")
        finished = agent.work.done_tip == tip and state not in ("working", "waiting")
        if finished or state in ("landed", "missing") or not pane or pane.id not in sights:
            project.table(tables.STUCK, _Memory).update(agent.id, progress=None)
            findings.append(_record(project, agent.id, "", "done" if finished else state))
            continue
        evidence = Evidence(
            sights[pane.id].screen,
            now - max(agent.activity.since, agent.launch.at),
            f"{agent.launch.id} {tip} {_ticked(agent)}",
            now - blocked[agent.id] if agent.id in blocked and state != "working" else None,
            (agent.activity.waiting_for or "a dialog") if agent.activity.state == "waiting" else None,
            state == "working",
        )
        findings.append(evaluate(project, agent, evidence))
    return findings


def evaluate(project: Project, agent: Agent, evidence: Evidence) -> Finding:
    memories, now = project.table(tables.STUCK, _Memory), time.time()
    with project.db.transaction():
        memory = memories.get(agent.id) or _Memory()
        if evidence.progress not in (None, memory.progress):
            memories.put(agent.id, memory := memory._replace(progress=evidence.progress, progress_at=now))
    unchanged_for = None if evidence.progress is None else now - memory.progress_at
    look = registry.profile(project.config, agent.cli).look
    return _record(project, agent.id, *judge(evidence, unchanged_for, look, project.config.supervisor))


def judge(evidence: Evidence, unchanged_for: float | None, look: Look, limits: Supervisor) -> tuple[str, str]:
    """The first phase that fits, and why. A limit of 0 switches its check off."""
    tail, reading = evidence.screen.tail, screen.read(evidence.screen, look, still=False)
    busy = evidence.working or reading.shows == "busy"
    prompt = evidence.waiting_for or reading.question
    # Higher up, or above a dialog, the same words are history or the agent's own subject.
    last = [] if busy or prompt else tail[-8:]
    if screen.has(last, look.stream_errors):
        shown = [line for line in last if screen.has([line], look.stream_errors)]
        return "stuck-stream-timeout", one_line(shown[-1] if shown else "a stream error")
    if not prompt and re.search(look.paste_buffer, "\n".join(last[-4:])):
        prompt = "pasted text that was never submitted"
    if prompt and evidence.quiet_for >= PROMPT_SECONDS:
        return "stuck-on-prompt", f"{prompt}, for {age(evidence.quiet_for)}"
    if _over(size := _context_size(tail, look), limits.context_bloat_threshold_k):
        return "context-bloat", f"{size:g}k tokens of context"
    if _over(evidence.blocked_for, limits.blocked_on_supervisor_window_seconds):
        return "blocked-on-supervisor", f"unanswered for {age(evidence.blocked_for or 0)}"
    if _over(unchanged_for, limits.no_progress_window_seconds):
        return "no-progress", f"no commit and no ticked box for {age(unchanged_for or 0)}"
    return "", f"at a prompt for only {age(evidence.quiet_for)}" if prompt else "no sign of trouble"


def _over(value: float | None, limit: int) -> bool:
    return value is not None and 0 < limit <= value


def _context_size(tail: Sequence[str], look: Look) -> float:
    hint = re.search(look.context_bloat, " ".join(tail))
    number = hint and re.search(r"\d+(\.\d+)?", hint[hint.lastindex or 0])
    return float(number[0]) if number else 0


def _record(project: Project, agent_id: str, phase: str, detail: str) -> Finding:
    memories, now = project.table(tables.STUCK, _Memory), time.time()
    with project.db.transaction():
        memory, row = memories.get(agent_id) or _Memory(), board.roster(project).get(agent_id)
        if phase == memory.phase and (not phase or now - memory.published_at < REPEAT_SECONDS):
            return Finding(agent_id, phase, detail)
        memories.put(agent_id, memory._replace(phase=phase, published_at=now))
        if phase:
            changed = list(row.modified_files) if row else []
            status = {"status": "working", "phase": phase, "message": detail, "modified_files": changed}
            post.publish(project, protocol.message("status", agent_id, **status))
        elif row and row.phase == memory.phase:
            board.roster(project).update(agent_id, phase=None)
    return Finding(agent_id, phase, detail, bool(phase))


def _blocked_since(project: Project) -> dict[str, float]:
    """When each agent began to wait for the supervisor."""
    rows = board.roster(project).items()
    newest = {entry.sender: entry for entry in log.latest(project.db, 200, ["agent.blocked"])}
    since = {
        member: entry.at
        for member, entry in newest.items()
        if entry.recipient == SUPERVISOR
        and (member in rows and rows[member].status == "blocked")
        and not log.addressed(project.db, member, entry.seq, 1)
    }
    for question in board.questions(project).all():
        since[question.agent_id] = min(question.at, since.get(question.agent_id, question.at))
    return since


def _ticked(agent: Agent) -> int:
    """Boxes ticked since the last commit. Unlike `git diff`, diff-index never writes the index."""
    if not agent.spec_id:
        return 0
    changes = Git(agent.worktree).run("diff-index", "-p", "-U0", "HEAD", "--", "*.md").out
    return len(re.findall(r"(?m)^\+\s*[-*+] \[[xX]\]", changes))
