"""What a session teaches, drawn from the log into a Markdown file that never leaves the machine.

One transaction moves the cursor and stores the text to be appended, so a crash loses and repeats nothing.
"""

import hashlib
import json
import time
from collections.abc import Collection, Iterator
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


class _Found(NamedTuple):
    learning: Learning
    computed: bool  # here, and not told by an agent
    teller: str = ""  # the member that told it


class Section(NamedTuple):
    category: str  # its heading
    entries: list[str]


class _Progress(NamedTuple):
    seq: int = 0
    heading: str = ""  # of this session, in the file
    unwritten: str = ""
    offset: int = 0  # the file's size before that text


class _AgentHistory(NamedTuple):
    """What one agent is in the middle of."""

    blocked_on: str = ""
    blocked_at: float = 0.0
    reported: bool = False  # as unresolved
    rounds: int = 0  # of feedback


class _Teller(NamedTuple):
    """The attempt that told a learning, kept by the digest of its bullet."""

    agent_id: str


class _Seen(NamedTuple):
    """Marks a learning as recorded. Its key says it all."""


def enabled(project: Project) -> bool:
    """Say whether this session records learnings, which needs a supervisor."""
    settings = project.config.supervisor
    session = project.session
    if not settings.learnings or not session:
        return False
    return bool(settings.enabled or session.mode == "supervisor")


def flush(project: Project, closing: bool = True) -> None:
    """Append all that is new. When the session is `closing`, that includes who is still blocked."""
    if not enabled(project):
        return
    with project.lock("learnings", 30):
        _write_pending(project)
        while entries := _unread_entries(project):
            with project.db.transaction():
                found: list[_Found] = []
                for entry in entries:
                    found += _learnings_in(project, entry)
                _store_pending(project, found, entries[-1].seq)
        if closing:
            with project.db.transaction():
                _store_pending(project, list(_unresolved(project)), 0)
        _write_pending(project)


def _unread_entries(project: Project) -> list[Entry]:
    progress = project.table(tables.LEARNINGS, _Progress).get("") or _Progress()
    return log.since(project.db, progress.seq, _SOURCES)


def sections(project: Project, without: Collection[str] = ()) -> list[Section]:
    """List the file's bullets by heading, over all sessions. The first four headings are always there.

    What the attempts in `without` told is left out.
    """
    tellers = project.table(tables.LEARNINGS_BY_ATTEMPTS, _Teller).items() if without else {}
    hidden = {digest for digest, teller in tellers.items() if teller.agent_id in without}
    always = list(HEADINGS.values())[:4]
    by_heading: dict[str, list[str]] = {heading: [] for heading in always}
    bullets: list[str] = []
    text = checkouts.read_text(project.root, FILE) or ""
    for line in text.split("\n"):
        if line.startswith("### "):
            heading = line.removeprefix("### ").strip()
            bullets = by_heading.setdefault(heading, [])
        elif line.startswith("#"):
            bullets = []  # which belong to no section
        elif line.startswith(("- ", "* ")) and _digest(line) not in hidden:
            bullets.append(line[2:].strip())
    return [Section(heading, entries) for heading, entries in by_heading.items()]


def _learnings_in(project: Project, entry: Entry) -> Iterator[_Found]:
    """Yield what one entry of the log teaches that is new."""
    fields = protocol.fields(entry.envelope)
    if entry.type == "agent.learning":
        told = Learning(fields["category"], fields["title"], fields["body"])
        if fields.get("id") != _own_id(told) and _is_new(project, _identity(told)):
            yield _Found(told, computed=False, teller=entry.sender)
    elif entry.type == "agent.feedback" and _NOT_CORRECTIONS.intersection(protocol.tags(entry.envelope)):
        conflict = _conflict(project, fields["agent_id"], fields.get("facts", {}))
        if conflict and _is_new(project, conflict.body):
            yield _Found(conflict, computed=True)
    else:
        learning = _advance_history(project, entry, fields)
        if learning:
            yield _Found(learning, computed=True)


def _identity(told: Learning) -> object:
    """Return what two reports of the same learning have in common."""
    field = _IDENTITY.get(told.category)
    if not isinstance(told.body, dict) or field not in told.body:
        return told
    value = told.body[field]
    if isinstance(value, list):
        return told.category, sorted(map(str, value))
    return told.category, str(value).casefold()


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


def _advance_history(project: Project, entry: Entry, fields: dict[str, Any]) -> Learning | None:
    """Track an agent's blocks and rounds of feedback, and return a learning when one of them ends.

    A block ends with the agent's next artifact; rounds of feedback, when it is verified or lands.
    """
    name = fields.get("merged_branch") or fields["agent_id"]
    member = members.on_the_wire(project, name)
    histories = project.table(tables.LEARNINGS_AGENTS, _AgentHistory)
    old = histories.get(member) or _AgentHistory()
    match entry.type:
        case "agent.feedback":
            histories.put(member, old._replace(rounds=old.rounds + 1))
        case "agent.blocked" if not old.blocked_on:
            histories.put(member, old._replace(blocked_on=fields["from"], blocked_at=entry.at))
        case "agent.artifact" if old.blocked_on:
            histories.put(member, _AgentHistory(rounds=old.rounds))
            return _blocked(member, old, entry.at, resolved=True)
        case "agent.verified" | "agent.advanced-main" if old.rounds:
            histories.put(member, old._replace(rounds=0))
            title = f"{member}: {counted(old.rounds, 'round')} of feedback before it passed"
            return Learning("recovery_cycles", title, {"agent_id": member, "count": old.rounds})
    return None


def _unresolved(project: Project) -> Iterator[_Found]:
    """Yield each block that has not ended, once."""
    histories = project.table(tables.LEARNINGS_AGENTS, _AgentHistory)
    for member, history in histories.items().items():
        if history.blocked_on and not history.reported:
            histories.update(member, reported=True)
            learning = _blocked(member, history, time.time(), resolved=False)
            yield _Found(learning, computed=True)


def _blocked(member: str, history: _AgentHistory, until: float, resolved: bool) -> Learning:
    seconds = int(until - history.blocked_at)
    title = f"{member}: blocked on {history.blocked_on} for {age(seconds)}"
    if not resolved:
        title += ", unresolved"
    body = {
        "agent_id": member,
        "blocked_on": history.blocked_on,
        "duration_seconds": seconds,
        "resolved": resolved,
    }
    return Learning("stuck_duration", title, body)


def _store_pending(project: Project, found: list[_Found], seq: int) -> None:
    """Store the text that the file is owed, and publish what was computed."""
    state = project.table(tables.LEARNINGS, _Progress)
    old = state.get("") or _Progress(heading=f"## Session Learnings — {stamp()}")
    for one in found:
        learning = one.learning
        teller = project.agents.get(one.teller)
        if teller and teller.group:
            project.table(tables.LEARNINGS_BY_ATTEMPTS, _Teller).put(_digest(_bullet(one)), _Teller(teller.id))
        if one.computed and project.config.supervisor.learnings_config.broker_publish == "auto":
            message = protocol.learning(SUPERVISOR, learning.category, learning.title, learning.body, _own_id(learning))
            post.publish(project, message)

    text = _markdown(found)
    offset = old.offset
    if text and not old.unwritten:
        offset = len(checkouts.read(project.root, FILE) or b"")
    new = old._replace(seq=max(seq, old.seq), unwritten=old.unwritten + text, offset=offset)
    state.put("", new)


def _markdown(found: list[_Found]) -> str:
    """Write learnings as bullets under their headings."""
    bullets = dict.fromkeys([*HEADINGS.values(), OTHER], "")
    for one in found:
        heading = HEADINGS.get(one.learning.category, OTHER)
        bullets[heading] += _bullet(one) + "\n"
    return "".join(f"\n### {heading}\n\n{lines}" for heading, lines in bullets.items() if lines)


def _bullet(found: _Found) -> str:
    learning = found.learning
    details = ""
    if learning.body and not found.computed:
        details = json.dumps(learning.body, ensure_ascii=False, separators=(",", ":"))
    return f"- {one_line(learning.title, 1000)} {one_line(details, 4000)}".rstrip()


def _write_pending(project: Project) -> None:
    """Append the stored text to the file, exactly once."""
    state = project.table(tables.LEARNINGS, _Progress)
    progress = state.get("")
    if not progress or not progress.unwritten:
        return
    content = checkouts.read(project.root, FILE) or b""
    pending = progress.unwritten.encode(errors="replace")
    if pending not in content[progress.offset :]:  # or else a process was killed just after writing it
        heading = f"{progress.heading}\n".encode()
        if not content:
            content = heading
        elif heading not in content:
            content += b"\n" + heading
        checkouts.write(project.root, FILE, content + pending)
    state.update("", unwritten="")


def _is_new(project: Project, identity: object) -> bool:
    """Say whether this is seen for the first time, and remember it."""
    seen = project.table(tables.LEARNINGS_SEEN, _Seen)
    key = _digest(identity)
    if seen.get(key) is not None:
        return False
    seen.put(key, _Seen())
    return True


def _own_id(learning: Learning) -> str:
    """Return the id by which a computed learning is known when it comes round again in the log."""
    return _digest(["computed", learning])


def _digest(value: object) -> str:
    return hashlib.blake2s(json.dumps(value, sort_keys=True).encode(), digest_size=8).hexdigest()
