"""Counts how often each agent's work has been sent back. It reads the log, so a new loop counts on."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from paw.mail import inbox, log, members, protocol
from paw.mail.log import Entry
from paw.state.project import Project

_TYPES = ("agent.feedback", "agent.artifact", "agent.verified", "agent.advanced-main")


class Correction(NamedTuple):
    cycles: int = 0  # since it last passed
    errors: Sequence[str] = ()  # of the latest feedback
    feedback_seq: int = 0
    feedback_at: float = 0.0
    done_seq: int = 0  # when it last said that it was done
    total: int = 0  # every time that its work went back
    tag: str = ""  # the kind of check that the latest feedback is from

    @property
    def open(self) -> bool:
        return self.feedback_seq > self.done_seq


class Corrections:
    def __init__(self, project: Project, tags: Collection[str]) -> None:
        self.project = project
        self._tags = tags
        self._found: dict[tuple[str, int], Correction] = {}  # by id and start, so a later agent begins afresh
        self._seq = 0
        self._landing_seq = 0

    def of(self, member: str) -> Correction:
        return self._found.get((member, inbox.start(self.project, member)), Correction())

    def catch_up(self) -> None:
        while entries := log.since(self.project.db, self._seq, _TYPES):
            for entry in entries:
                self._take(entry)
            self._seq = entries[-1].seq

    def is_free(self, member: str, tag: str) -> bool:
        """A conflict with what has landed since the last feedback is no failure of the agent's."""
        return tag == "conflict" and self._landing_seq > self.of(member).feedback_seq

    def _take(self, entry: Entry) -> None:
        if entry.type == "agent.advanced-main":
            self._landing_seq = entry.seq
            return
        member = members.on_the_wire(self.project, entry.envelope["agent_id"])
        start = inbox.start(self.project, member)
        if entry.seq > start:
            self._found[member, start] = self._after(member, entry)

    def _after(self, member: str, entry: Entry) -> Correction:
        """Work out where a member stands after this entry."""
        known = self.of(member)
        payload = entry.envelope["payload"]
        if entry.type == "agent.verified":
            return Correction(done_seq=known.done_seq, total=known.total)
        if entry.type == "agent.artifact":
            return known._replace(done_seq=entry.seq) if payload["status"] == "done" else known
        tags = [tag for tag in protocol.tags(entry.envelope) if tag in self._tags]
        if not tags:
            return known
        cycles = known.cycles if self.is_free(member, tags[0]) else known.cycles + 1
        return Correction(cycles, payload["errors"], entry.seq, entry.at, known.done_seq, known.total + 1, tags[0])
