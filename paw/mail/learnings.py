"""What a session teaches, drawn from the log into a Markdown file that never leaves the machine.

One transaction moves the cursor and stores the text to be appended, so a crash loses and repeats nothing.
"""

import hashlib
import json
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from paw.mail import log, members, post, protocol
from paw.mail.log import Entry
from paw.state import tables
from paw.state.model import SUPERVISOR
from paw.state.project import Project
from paw.system import checkouts
from paw.system.text import age, counted, one_line, stamp

FILE = ".git-paw/session-learnings.md"
HEADINGS = {
    "conflict_event": "Conflict events",
    "stuck_duration": "Where agents got stuck",
    "recovery_cycles": "Recovery cycles",
    "permission_pattern": "Permission patterns",
    "recurring_failure_shape": "Recurring failure shapes",
    "doc_gap": "Documentation gaps",
    "adr_drift": "ADR / architectural drift",
    "scope_mistake": "Scope-mistake signals",
    "tooling_friction": "Tooling friction",
}
OTHER = "Other learnings"
# The field that says whether two learnings of a category are the same one.
_IDENTITY = {
    "recurring_failure_shape": "shape",
    "doc_gap": "convention",
    "adr_drift": "decision_area",
    "scope_mistake": "branches",
    "tooling_friction": "friction",
}
_SOURCES = [f"agent.{kind}" for kind in ("feedback", "blocked", "artifact", "verified", "advanced-main", "learning")]
_NOT_CORRECTIONS = {"conflict-detector", "conflict-ack", "tell"}  # tags of feedback that finds no fault


class Learning(NamedTuple):
    category: str
    title: str
    body: Any


class Section(NamedTuple):
    category: str  # its heading
    entries: list[str]


class _Progress(NamedTuple):
    seq: int = 0
    heading: str = ""  # of this session, in the file
    unwritten: str = ""
    offset: int = 0  # the file's size before that text


class _Struggle(NamedTuple):
    """What one agent is in the middle of."""

    blocked_on: str = ""
    blocked_at: float = 0.0
    reported: bool = False  # as unresolved
    rounds: int = 0  # of feedback


class _Seen(NamedTuple):
    pass


def enabled(project: Project) -> bool:
    settings, session = project.config.supervisor, project.session
    return bool(settings.learnings and session and (settings.enabled or session.mode == "supervisor"))


def flush(project: Project, closing: bool = True) -> None:
    """Append all that is new. When the session is `closing`, that includes who is still blocked."""
    if not enabled(project):
        return
    state = project.table(tables.LEARNINGS, _Progress)
    with project.lock("learnings", 30):
        _write(project)
        while entries := log.since(project.db, (state.get("") or _Progress()).seq, _SOURCES):
            with project.db.transaction():
                _note(project, [found for entry in entries for found in _lessons(project, entry)], entries[-1].seq)
        if closing:
            with project.db.transaction():
                _note(project, list(_unresolved(project)), 0)
        _write(project)


def sections(project: Project) -> list[Section]:
    """The file's bullets by heading, over all sessions. The first four headings are always there."""
    found: dict[str, list[str]] = {heading: [] for heading in list(HEADINGS.values())[:4]}
    entries: list[str] = []
    for line in (checkouts.read_text(project.root, FILE) or "").split("\n"):
        if line.startswith("#"):
            entries = found.setdefault(line[4:].strip(), []) if line.startswith("### ") else []
        elif line.startswith(("- ", "* ")):
            entries.append(line[2:].strip())
    return [Section(*pair) for pair in found.items()]


def _lessons(project: Project, entry: Entry) -> Iterator[tuple[Learning, bool]]:
    """Each with whether it was computed here."""
    fields = protocol.fields(entry.envelope)
    if entry.type == "agent.learning":
        told = Learning(fields["category"], fields["title"], fields["body"])
        if fields.get("id") != _own_id(told) and _is_new(project, _identity(told)):
            yield told, False
    elif entry.type == "agent.feedback" and _NOT_CORRECTIONS.intersection(protocol.tags(entry.envelope)):
        conflict = _conflict(project, fields["agent_id"], fields.get("facts", {}))
        if conflict and _is_new(project, conflict.body):
            yield conflict, True
    elif found := _follow(project, entry, fields):
        yield found, True


def _identity(told: Learning) -> object:
    field = _IDENTITY.get(told.category)
    if isinstance(told.body, dict) and field in told.body:
        value = told.body[field]
        return told.category, sorted(map(str, value)) if isinstance(value, list) else str(value).casefold()
    return told


def _conflict(project: Project, member: str, facts: protocol.Facts) -> Learning | None:
    """Draw the learning from a warning about a conflict between two agents."""
    if "peer" not in facts:
        return None
    kind = facts["conflict"]
    peer = facts["peer"]
    where = ", ".join(facts["files"])
    body: dict[str, Any]
    if kind == "ownership":
        body = {"shape": "ownership_violation", "violator": member, "owner": peer, "file": where}
        return Learning("conflict_event", f"ownership violation: {member} changed {where} of {peer}", body)
    pair = sorted([member, peer])
    specs = [agent.spec_id for agent in map(project.agents.get, pair) if agent and agent.spec_id]
    if kind == "in-flight":
        body = {"shape": "in_flight"}
    elif len(specs) == 2 and specs[0] == specs[1]:
        body = {"shape": "forward_intra_spec"}
    else:
        body = {"shape": "forward_cross_spec"}
    if facts.get("regions"):
        body["regions"] = facts["regions"]
    body |= {"agents": pair, "spec_ids": sorted(set(specs)), "files": where}
    return Learning("conflict_event", f"{kind} conflict: {' and '.join(pair)} in {where}", body)


def _follow(project: Project, entry: Entry, fields: dict[str, Any]) -> Learning | None:
    """A block ends with the agent's next artifact; rounds of feedback, when it is verified or lands."""
    name = fields.get("merged_branch") or fields["agent_id"]
    member = members.on_the_wire(project, name)
    struggles = project.table(tables.LEARNINGS_AGENTS, _Struggle)
    old = struggles.get(member) or _Struggle()
    match entry.type:
        case "agent.feedback":
            struggles.put(member, old._replace(rounds=old.rounds + 1))
        case "agent.blocked" if not old.blocked_on:
            struggles.put(member, old._replace(blocked_on=fields["from"], blocked_at=entry.at))
        case "agent.artifact" if old.blocked_on:
            struggles.put(member, _Struggle(rounds=old.rounds))
            return _blocked(member, old, entry.at, True)
        case "agent.verified" | "agent.advanced-main" if old.rounds:
            struggles.put(member, old._replace(rounds=0))
            title = f"{member}: {counted(old.rounds, 'round')} of feedback before it passed"
            return Learning("recovery_cycles", title, {"agent_id": member, "count": old.rounds})
    return None


def _unresolved(project: Project) -> Iterator[tuple[Learning, bool]]:
    struggles = project.table(tables.LEARNINGS_AGENTS, _Struggle)
    for member, struggle in struggles.items().items():
        if struggle.blocked_on and not struggle.reported:
            struggles.update(member, reported=True)
            yield _blocked(member, struggle, time.time(), False), True


def _blocked(member: str, struggle: _Struggle, until: float, resolved: bool) -> Learning:
    seconds, other = int(until - struggle.blocked_at), struggle.blocked_on
    title = f"{member}: blocked on {other} for {age(seconds)}{'' if resolved else ', unresolved'}"
    body = {"agent_id": member, "blocked_on": other, "duration_seconds": seconds, "resolved": resolved}
    return Learning("stuck_duration", title, body)


def _note(project: Project, lessons: list[tuple[Learning, bool]], seq: int) -> None:
    """Store the text that the file is owed, and publish what was computed."""
    state = project.table(tables.LEARNINGS, _Progress)
    old = state.get("") or _Progress(heading=f"## Session Learnings — {stamp()}")
    bullets: dict[str, list[str]] = {heading: [] for heading in (*HEADINGS.values(), OTHER)}
    for learning, computed in lessons:
        facts = (
            ""
            if computed or not learning.body
            else json.dumps(learning.body, ensure_ascii=False, separators=(",", ":"))
        )
        line = f"- {one_line(learning.title, 1000)} {one_line(facts, 4000)}".rstrip()
        bullets[HEADINGS.get(learning.category, OTHER)].append(line)
        if computed and project.config.supervisor.learnings_config.broker_publish == "auto":
            post.publish(project, protocol.learning(SUPERVISOR, *learning, _own_id(learning)))
    text = "".join("\n".join([f"\n### {heading}\n", *lines, ""]) for heading, lines in bullets.items() if lines)
    offset = old.offset
    if text and not old.unwritten:
        offset = len(checkouts.read(project.root, FILE) or b"")
    state.put("", old._replace(seq=max(seq, old.seq), unwritten=old.unwritten + text, offset=offset))


def _write(project: Project) -> None:
    state = project.table(tables.LEARNINGS, _Progress)
    if not (progress := state.get("")) or not progress.unwritten:
        return
    old = checkouts.read(project.root, FILE) or b""
    new = progress.unwritten.encode(errors="replace")
    if new not in old[progress.offset :]:  # or else a process was killed just after writing it
        heading = f"{progress.heading}\n".encode()
        if heading not in old:
            new = (b"\n" if old else b"") + heading + new
        checkouts.write(project.root, FILE, old + new)
    state.update("", unwritten="")


def _is_new(project: Project, identity: object) -> bool:
    seen, key = project.table(tables.LEARNINGS_SEEN, _Seen), _digest(identity)
    if new := seen.get(key) is None:
        seen.put(key, _Seen())
    return new


def _own_id(learning: Learning) -> str:
    """By which a computed learning is known when it comes round again in the log."""
    return _digest(["computed", learning])


def _digest(value: object) -> str:
    return hashlib.blake2s(json.dumps(value, sort_keys=True).encode(), digest_size=8).hexdigest()
