"""Counts how often each agent's work has been sent back. It reads the log, so a new loop counts on."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from paw.mail import log, protocol
from paw.mail.log import Entry
from paw.state.model import agent_id
from paw.state.project import Project

_TYPES = ("agent.feedback", "agent.artifact", "agent.verified", "agent.advanced-main")


class Correction(NamedTuple):
    cycles: int = 0  # since it last passed
    errors: Sequence[str] = ()  # of the latest feedback
    feedback_seq: int = 0
    feedback_at: float = 0.0
    done_seq: int = 0  # when it last said that it was done
    total: int = 0  # every time that its work went back

    @property
    def open(self) -> bool:
        return self.feedback_seq > self.done_seq


class Corrections:
    def __init__(self, project: Project, tags: Collection[str]) -> None:
        self.project, self._marks = project, tuple(f"[{tag}]" for tag in tags)
        self._found: dict[str, Correction] = {}
        self._seq = self._landing_seq = 0

    def of(self, member: str) -> Correction:
        return self._found.get(member, Correction())

    def catch_up(self) -> None:
        while entries := log.since(self.project.db, self._seq, _TYPES):
            for entry in entries:
                self._take(entry)
            self._seq = entries[-1].seq

    def is_free(self, member: str, tag: str) -> bool:
        """A conflict with what has landed since the last feedback is no failure of the agent's."""
        return tag == "conflict" and self._landing_seq > self.of(member).feedback_seq

    def _take(self, entry: Entry) -> None:
        fields = protocol.fields(entry.envelope)
        member = agent_id(fields.get("agent_id", ""))
        known = self.of(member)
        if entry.type == "agent.advanced-main":
            self._landing_seq = entry.seq
        elif entry.type == "agent.verified":
            self._found[member] = Correction(done_seq=known.done_seq, total=known.total)
        elif fields.get("status") == "done":
            self._found[member] = known._replace(done_seq=entry.seq)
        elif tagged := [error for error in fields.get("errors", []) if error.startswith(self._marks)]:
            cycles = known.cycles + (not self.is_free(member, tagged[0][1:].partition("]")[0]))
            self._found[member] = Correction(
                cycles, fields["errors"], entry.seq, entry.at, known.done_seq, known.total + 1
            )
