"""Puts the log's entries into words for a person, and leaves out what programs say only to each other."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from paw.mail import log, protocol
from paw.state.model import SUPERVISOR
from paw.state.project import Project
from paw.system.text import listed

_STATUS = "agent.status"
_FOR_PROGRAMS = ("agent.learning", "supervisor.verify-now")
_RARELY_ROUTINE = (*(kind for kind in protocol.KINDS if kind not in (_STATUS, *_FOR_PROGRAMS)), "paw.tell")


class Message(NamedTuple):
    key: str  # no other message has it, in any repository
    repository: str
    about: str  # the agent, by the name that its row has
    event: str  # a word or two, such as `asks`
    style: str  # of the event
    text: str
    entry: log.Entry

    def in_full(self) -> str:
        """Return the whole text, and below it the message as it was sent."""
        return f"{self.text}\n\n{json.dumps(self.entry.envelope, indent=2, ensure_ascii=False)}".lstrip("\n")


class Reader:
    """Follows one repository's log."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._read_to = 0
        self._types: Sequence[str] = ()
        self._known: list[Message] = []

    def latest(self, types: Sequence[str], labels: Mapping[str, str]) -> list[Message]:
        """Return all messages of these types or, with no types, those worth reading. The newest come first."""
        db = self._project.db
        most = self._project.config.dashboard.broker_log.max_messages
        if types != self._types:
            self._types = types
            self._read_to = 0
            self._known = []
        if log.head(db) - self._read_to > most:
            self._known = []
            new = self._newest(most)
        else:
            new = log.since(db, self._read_to, types, most)
        self._read_to = log.cursor(new, self._read_to)

        wanted = [self._message(entry, labels) for entry in reversed(new) if types or not is_routine(entry)]
        self._known = [*wanted, *self._known][:most]
        return self._known

    def _newest(self, most: int) -> list[log.Entry]:
        """Read the end of the log, oldest first. A flood of routine reports must not hide all else."""
        entries = log.latest(self._project.db, most, self._types)
        if self._types or not entries:
            return entries
        earlier = log.latest(self._project.db, most, _RARELY_ROUTINE)
        return [entry for entry in earlier if entry.seq < entries[0].seq] + entries

    def _message(self, entry: log.Entry, labels: Mapping[str, str]) -> Message:
        fields = protocol.fields(entry.envelope)
        member = str(fields.get("merged_branch") or fields.get("agent_id") or entry.sender)
        event, style, text = _in_words(entry, fields, labels)
        key = f"{self._project.key} {entry.seq}"
        return Message(key, self._project.name, labels.get(member, member), event, style, text, entry)


def is_routine(entry: log.Entry) -> bool:
    """Say whether an entry is bookkeeping, such as the watcher's list of changed files."""
    if entry.type == _STATUS:
        fields = protocol.fields(entry.envelope)
        return fields.get("status") in ("working", "idle") and not fields.get("message") and not fields.get("phase")
    if entry.envelope.get("facts", {}).get("tag") == "conflict-ack":
        return True
    return entry.type in _FOR_PROGRAMS


def _in_words(entry: log.Entry, fields: dict[str, Any], labels: Mapping[str, str]) -> tuple[str, str, str]:
    """Return what happened to the agent, its style, and what was said."""
    other = str(fields.get("from", ""))
    other = labels.get(other, other)
    by = "" if other in ("", SUPERVISOR) else f"from {other}: "
    match entry.type:
        case "agent.question":
            return "asks", "yellow", fields["question"]
        case "agent.answer":
            return "was answered", "cyan", by + fields["answer"]
        case "paw.tell":
            return "was told", "cyan", by + fields["text"]
        case "agent.feedback":
            return "got feedback", "red", by + "\n".join(fields["errors"])
        case "agent.blocked":
            return "is blocked", "yellow", f"needs from {other}: {fields['needs']}"
        case "agent.intent":
            return "plans", "", fields["summary"]
        case "agent.verified":
            return "verified", "green", fields.get("message") or ""
        case "agent.advanced-main":
            return "landed", "magenta", f"on {fields['base']}"
        case "agent.artifact":
            event = "is done" if fields["status"] == "done" else fields["status"]
            return event, "green", listed(fields.get("modified_files", []))
        case "agent.status" if fields.get("message"):
            return "says", "", fields["message"]
        case "agent.status":
            return fields["status"], "", fields.get("phase") or listed(fields.get("modified_files", []))
    return entry.type.rpartition(".")[2], "", protocol.summary(entry.envelope)
