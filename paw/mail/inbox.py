"""A member's one inbox. `poll`, `msg inbox`, `sweep.sh inbox`, MCP and `GET /messages` are all views of it.

An id is used again when a branch gets a new agent, so an agent's inbox begins where the log stood at its creation.
"""

from collections.abc import Collection, Iterator

from paw.mail import board, deliveries, log, protocol
from paw.mail.log import EVERYONE, Entry
from paw.state import groups
from paw.state.model import SUPERVISOR
from paw.state.project import Project

FREE_TEXT = "paw.msg"
# The types that carry words for one reader, and the field that holds those.
_WORDS = {
    FREE_TEXT: "text",
    deliveries.DROPPED: "text",
    log.WORK_SAVED: "text",
    "agent.answer": "answer",
    "agent.blocked": "needs",
    "agent.feedback": "errors",
    "agent.question": "question",
}


def start(project: Project, member: str) -> int:
    """Return the sequence number up to which mail for this id was an earlier agent's."""
    agent = project.agents.get(member)
    return agent.first_seq if agent else 0


def page(project: Project, owner: str, seq: int, free_text: bool = True) -> list[Entry]:
    """Return the next page: the owner's own mail, and the others' broadcasts since it joined. It consumes nothing."""
    newest = log.head(project.db)
    seq = max(seq, start(project, owner))
    found = _broadcasts(project, owner, max(seq, _joined(project, owner)))
    for address in _addresses(owner) if free_text else [owner]:
        found += log.addressed(project.db, address, seq, log.PAGE)
    # A later query must not reach past what an earlier one could see, or a cursor would skip mail.
    return [entry for entry in sorted(found) if entry.seq <= newest][: log.PAGE]


def letters(project: Project, owner: str, seq: int) -> Iterator[Entry]:
    """Yield what was written to the owner in particular after `seq`, oldest first."""
    seq = max(seq, start(project, owner))
    while entries := log.addressed_to_any(project.db, _addresses(owner), seq, 20):  # each may be large
        yield from (entry for entry in entries if entry.type in _WORDS)
        seq = entries[-1].seq


def words(entry: Entry) -> str:
    """Return what a letter says."""
    said = protocol.fields(entry.envelope)[_WORDS[entry.type]]
    return "\n".join(said) if isinstance(said, list) else str(said)


def may_see(reader: str, first_seq: int, entry: Entry) -> bool:
    """Say whether an entry of the log is this reader's to see: it is public, or the reader sent or received it."""
    if reader == SUPERVISOR or entry.recipient == EVERYONE:
        return True
    if entry.recipient is None and entry.type not in _WORDS:
        return True
    return reader in (entry.sender, entry.recipient) and entry.seq > first_seq


def is_of_rival(entry: Entry, rivals: Collection[str]) -> bool:
    """Say whether one of these members sent an entry, or is what it is about, as the news of a pass is."""
    return entry.sender in rivals or entry.envelope.get("agent_id") in rivals


def _broadcasts(project: Project, owner: str, seq: int) -> list[Entry]:
    """Return at least a page of the broadcasts that are for the owner, or else all that there are."""
    rivals = groups.rival_ids(project, owner)
    found: list[Entry] = []
    while len(found) < log.PAGE:
        entries = log.broadcasts(project.db, seq, owner, log.PAGE)
        found += [entry for entry in entries if not is_of_rival(entry, rivals)]
        if len(entries) < log.PAGE:
            break
        seq = entries[-1].seq
    return found


def _addresses(owner: str) -> list[str]:
    """List the recipients under which the log holds a member's mail. Free text is kept like a topic's."""
    return [owner, f"topic:inbox:{owner}"]


def _joined(project: Project, owner: str) -> int:
    """Return the sequence number from which broadcasts are for a member that git-paw did not launch."""
    if owner == SUPERVISOR or project.agents.get(owner):
        return 0
    joins = [watched.joined for watched in board.watched(project).all() if watched.agent_id == owner]
    row = board.roster(project).get(owner)
    if row:
        joins.append(row.joined)
    return min(joins, default=log.head(project.db))
