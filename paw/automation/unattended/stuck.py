"""Tells an agent that is stuck from one that is merely slow, and says so in its status."""

import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from paw.ai_clis import registry, screen
from paw.ai_clis.profile import Look
from paw.config.supervisor import Supervisor
from paw.hosts import host
from paw.hosts.observed import ObservedAgent
from paw.mail import board, log, post, protocol
from paw.state import tables
from paw.state.database import Table
from paw.state.model import SUPERVISOR, Agent
from paw.state.project import Project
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
    """List the agents that are stuck."""
    return [finding for finding in survey(project) if finding.phase]


def survey(project: Project) -> list[Finding]:
    """Return a finding for every agent, stuck or not."""
    agents = host.observe(project, read_screens=True).values()
    screens = host.of(project).screens([agent for agent, seen in agents if seen.running])
    tips = project.git.refs("refs/heads")
    blocked_since = _blocked_since(project)

    findings = []
    for one in agents:
        agent, seen = one
        tip = tips.get(f"refs/heads/{agent.branch}")
        if agent.work.done_tip == tip and seen.state not in ("working", "waiting"):
            finding = _not_at_work(project, agent, "done")
        elif seen.state in ("landed", "missing") or agent.id not in screens:
            finding = _not_at_work(project, agent, seen.state)
        else:
            evidence = _evidence(project, one, screens[agent.id], tip, blocked_since.get(agent.id))
            finding = evaluate(project, agent, evidence)
        findings.append(finding)
    return findings


def _not_at_work(project: Project, agent: Agent, why: str) -> Finding:
    """Clear an agent, and start its clock afresh for when it works again."""
    _memories(project).update(agent.id, progress=None)
    return _record(project, agent.id, "", why)


def _evidence(
    project: Project, one: ObservedAgent, shown: screen.Screen, tip: str | None, blocked_since: float | None
) -> Evidence:
    agent = one.agent
    now = time.time()
    working = one.seen.state == "working"
    ticked = host.of(project).ticked_boxes(agent) if agent.spec_id else 0
    blocked_for = None
    if blocked_since is not None and not working:
        blocked_for = now - blocked_since
    waiting_for = None
    if agent.activity.state == "waiting":
        waiting_for = agent.activity.waiting_for or "a dialog"
    return Evidence(
        screen=shown,
        quiet_for=now - max(agent.activity.since, agent.launch.at),
        progress=f"{agent.launch.id} {tip} {ticked}",
        blocked_for=blocked_for,
        waiting_for=waiting_for,
        working=working,
    )


def evaluate(project: Project, agent: Agent, evidence: Evidence) -> Finding:
    """Judge an agent by this evidence and by when it last made progress, and record the verdict."""
    unchanged_for = None
    if evidence.progress is not None:
        unchanged_for = _seconds_unchanged(project, agent, evidence.progress)
    look = registry.look(project.config, agent)
    phase, detail = judge(evidence, unchanged_for, look, project.config.supervisor)
    return _record(project, agent.id, phase, detail)


def _seconds_unchanged(project: Project, agent: Agent, progress: str) -> float:
    now = time.time()
    with project.db.transaction():
        memory = _memories(project).get(agent.id) or _Memory()
        if progress != memory.progress:
            memory = memory._replace(progress=progress, progress_at=now)
            _memories(project).put(agent.id, memory)
    return now - memory.progress_at


def judge(evidence: Evidence, unchanged_for: float | None, look: Look, limits: Supervisor) -> tuple[str, str]:
    """Return the first phase that fits, and why. A limit of 0 switches its check off."""
    tail = evidence.screen.tail
    reading = screen.read(evidence.screen, look, still=False)
    busy = evidence.working or reading.shows == "busy"
    prompt = evidence.waiting_for or reading.question

    # Higher up, or above a dialog, the same words are history or the agent's own subject.
    if not busy and not prompt:
        stream_error = _stream_error(tail[-8:], look)
        if stream_error:
            return "stuck-stream-timeout", stream_error
        if re.search(look.paste_buffer, "\n".join(tail[-4:])):
            prompt = "pasted text that was never submitted"
    if prompt and evidence.quiet_for >= PROMPT_SECONDS:
        return "stuck-on-prompt", f"{prompt}, for {age(evidence.quiet_for)}"
    size = _context_size(tail, look)
    if _over(size, limits.context_bloat_threshold_k):
        return "context-bloat", f"{size:g}k tokens of context"
    if _over(evidence.blocked_for, limits.blocked_on_supervisor_window_seconds):
        return "blocked-on-supervisor", f"unanswered for {age(evidence.blocked_for or 0)}"
    if _over(unchanged_for, limits.no_progress_window_seconds):
        return "no-progress", f"no commit and no ticked box for {age(unchanged_for or 0)}"
    if prompt:
        return "", f"at a prompt for only {age(evidence.quiet_for)}"
    return "", "no sign of trouble"


def _stream_error(lines: Sequence[str], look: Look) -> str | None:
    if not screen.has(lines, look.stream_errors):
        return None
    for line in reversed(lines):
        if screen.has([line], look.stream_errors):
            return one_line(line)
    return "a stream error"  # its words are spread over two lines


def _over(value: float | None, limit: int) -> bool:
    return value is not None and 0 < limit <= value


def _context_size(tail: Sequence[str], look: Look) -> float:
    """Read the thousands of tokens from a CLI's hint that its context is large. Return 0 if it shows none."""
    hint = re.search(look.context_bloat, " ".join(tail))
    if not hint:
        return 0
    number = re.search(r"\d+(\.\d+)?", hint[hint.lastindex or 0])
    return float(number[0]) if number else 0


def _record(project: Project, agent_id: str, phase: str, detail: str) -> Finding:
    """Publish a phase when it is new or has lasted, and take it off the roster when it ends."""
    now = time.time()
    with project.db.transaction():
        memory = _memories(project).get(agent_id) or _Memory()
        said_lately = now - memory.published_at < REPEAT_SECONDS
        if phase == memory.phase and (not phase or said_lately):
            return Finding(agent_id, phase, detail)

        _memories(project).put(agent_id, memory._replace(phase=phase, published_at=now))
        row = board.roster(project).get(agent_id)
        if phase:
            changed = list(row.modified_files) if row else []
            status = {"status": "working", "phase": phase, "message": detail, "modified_files": changed}
            post.publish(project, protocol.message("status", agent_id, **status))
        elif row and row.phase == memory.phase:
            board.roster(project).update(agent_id, phase=None)
    return Finding(agent_id, phase, detail, published=bool(phase))


def _blocked_since(project: Project) -> dict[str, float]:
    """Say when each agent began to wait for the supervisor."""
    rows = board.roster(project).items()
    newest = {entry.sender: entry for entry in log.latest(project.db, 200, ["agent.blocked"])}
    since = {}
    for member, entry in newest.items():
        still_blocked = member in rows and rows[member].status == "blocked"
        if entry.recipient != SUPERVISOR or not still_blocked:
            continue
        replies = log.addressed(project.db, member, entry.seq, 1)
        if not replies:
            since[member] = entry.at
    for question in board.questions(project).all():
        earlier = since.get(question.agent_id, question.at)
        since[question.agent_id] = min(question.at, earlier)
    return since


def _memories(project: Project) -> Table[_Memory]:
    return project.table(tables.STUCK, _Memory)
