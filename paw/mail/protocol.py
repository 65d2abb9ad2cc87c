"""The broker's wire format: each message type's fields, who speaks in it and whom it is for."""

import json
import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from paw.errors import UsageError
from paw.mail.log import EVERYONE
from paw.mail.log import Envelope as Envelope
from paw.state.model import SUPERVISOR
from paw.system.text import one_line, stamp

Validator = Callable[[str, Any], Any]  # takes a field's name and value, and returns the value to keep
# What git-paw's own code knows of a message that it wrote, kept beside the words so that nothing has to parse those.
Facts = Mapping[str, Any]
MAX_NESTING = 32
_ID = re.compile(r"supervisor|[a-z0-9][a-z0-9-]*/[a-z0-9][a-z0-9-]*|(?=.*-[a-z0-9])[a-z0-9][a-z0-9-]*")
_REGION_FIELDS = {
    "function": ["name"],
    "class": ["name"],
    "block": ["anchor"],
    "range": ["start_line", "end_line"],
}


class Invalid(UsageError):
    """A message that breaks the protocol. `details` join the error in the broker's reply."""

    def __init__(self, error: str, **details: Any) -> None:
        message = error
        if details:
            message += f": {details['detail']}"
        super().__init__(message)
        self.reply = {"error": error, **details}


def identifier(field: str, value: Any) -> str:
    """Accept an agent's id."""
    if not isinstance(value, str) or len(value) > 255 or not _ID.fullmatch(value):
        detail = f"{field} must be `supervisor` or two lower-case parts joined by - or /, such as feat-auth"
        raise Invalid("invalid agent_id", value=one_line(str(value)), detail=detail)
    return value


def _string(field: str, value: Any) -> str:
    if value is None:
        raise Invalid(f"{field} is required")
    if not isinstance(value, str):
        raise Invalid(f"{field} must be a string")
    return value


def _text(field: str, value: Any) -> str:
    if not _string(field, value).strip():
        raise Invalid(f"{field} must not be empty")
    return str(value)


def _member_name(field: str, value: Any) -> str:
    if len(_text(field, value)) > 255 or not value.isprintable():
        raise Invalid(f"{field} must be a short printable name")
    return str(value)


def filled_in(field: str, value: Any) -> str:
    """Accept text that is not a template's placeholder, copied as it stood."""
    if re.fullmatch(r"<[^<>]*>", _text(field, value).strip()):
        detail = "put the real text in place of the <placeholder>"
        raise Invalid("field looks like an unfilled placeholder", field=field, value=value, detail=detail)
    return str(value)


def _positive(field: str, value: Any) -> int:
    if type(value) is not int or not 0 < value < 1 << 53:
        raise Invalid(f"{field} must be a whole number above 0")
    return value


def _json(field: str, value: Any, depth: int = 0) -> Any:
    """Accept any value that can be written as JSON again."""
    if depth > MAX_NESTING:
        raise Invalid(f"{field} is nested more than {MAX_NESTING} deep")
    if isinstance(value, float) and not math.isfinite(value):
        raise Invalid(f"{field} holds a number that JSON cannot express")
    if isinstance(value, dict):
        for item in value.values():
            _json(field, item, depth + 1)
    elif isinstance(value, list):
        for item in value:
            _json(field, item, depth + 1)
    return value


def _timestamp(field: str, value: Any) -> str:
    if value is None:
        return stamp()
    if not re.fullmatch(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:\d\d)", _string(field, value)):
        raise Invalid(f"{field} must be an RFC 3339 time")
    return str(value)


def _optional(check: Validator) -> Validator:
    """Make a validator that also accepts a missing value."""
    return lambda field, value: None if value is None else check(field, value)


def _list(check: Validator, required: bool = False) -> Validator:
    """Make a validator for a list of what `check` accepts. A missing list is an empty one."""

    def each(field: str, value: Any) -> list[Any]:
        if not isinstance(value, list | None):
            raise Invalid(f"{field} must be a list")
        if required and not value:
            raise Invalid(f"{field} must not be empty")
        return [check(field, item) for item in value or []]

    return each


def _region(field: str, value: Any) -> dict[str, Any]:
    """Accept a part of a file: a function, a class, a block or a range of lines."""
    kind = str(value.get("kind")) if isinstance(value, dict) else ""
    if kind not in _REGION_FIELDS:
        raise Invalid(f"each of {field} needs a kind: {', '.join(_REGION_FIELDS)}")
    check = _positive if kind == "range" else _text
    region: dict[str, Any] = {"kind": kind}
    for name in _REGION_FIELDS[kind]:
        region[name] = check(name, value.get(name))
    if kind == "range" and region["start_line"] > region["end_line"]:
        raise Invalid("start_line must not be after end_line")
    return region


def _intent_file(field: str, value: Any) -> Any:
    """Accept a path, or a path with the regions of it that are meant."""
    if not isinstance(value, dict):
        return _text(field, value)
    return {"path": _text("path", value.get("path")), "regions": _list(_region)("regions", value.get("regions"))}


class Kind(NamedTuple):
    fields: Mapping[str, Validator]
    speaker: str  # the field that names who is speaking
    to: str | None  # the field that names the inbox, or EVERYONE, SUPERVISOR or None
    layout: str = "usual"  # "usual": agent_id and payload; "payload": payload only; "flat": neither
    owner_only: bool = False


_MAYBE = _optional(_string)
_STRINGS = _list(_string)
KINDS = {
    "agent.status": Kind(
        {
            "status": _text,
            "modified_files": _STRINGS,
            "message": _MAYBE,
            "cli": _MAYBE,
            "phase": _MAYBE,
            "detail": _json,
            "activity": _MAYBE,
        },
        speaker="agent_id",
        to=None,
    ),
    "agent.artifact": Kind(
        {"status": _text, "exports": _STRINGS, "modified_files": _STRINGS},
        speaker="agent_id",
        to=EVERYONE,
    ),
    "agent.intent": Kind(
        {"files": _list(_intent_file, required=True), "summary": _text, "valid_for_seconds": _positive},
        speaker="agent_id",
        to=EVERYONE,
    ),
    "agent.blocked": Kind(
        {"needs": filled_in, "from": _member_name},
        speaker="agent_id",
        to="from",
    ),
    "agent.question": Kind(
        {"question": filled_in},
        speaker="agent_id",
        to=SUPERVISOR,
    ),
    "agent.answer": Kind(
        {"from": _member_name, "answer": filled_in, "re": _optional(filled_in)},
        speaker="from",
        to="agent_id",
    ),
    "agent.feedback": Kind(
        {"from": _member_name, "errors": _list(filled_in, required=True)},
        speaker="from",
        to="agent_id",
    ),
    "agent.verified": Kind(
        {"verified_by": _member_name, "message": _MAYBE},
        speaker="verified_by",
        to=EVERYONE,
        owner_only=True,
    ),
    "agent.advanced-main": Kind(
        {
            "from": _member_name,
            "merged_branch": _text,
            "new_main_sha": _text,
            "base": _text,
            "merged_at": _timestamp,
            "summary": _MAYBE,
        },
        speaker="from",
        to=EVERYONE,
        layout="flat",
        owner_only=True,
    ),
    "agent.learning": Kind(
        {
            "id": _MAYBE,
            "agent_id": identifier,
            "branch_id": _optional(_member_name),
            "category": _text,
            "title": _text,
            "body": _json,
            "timestamp": _text,
        },
        speaker="agent_id",
        to="branch_id",
        layout="payload",
    ),
    "supervisor.verify-now": Kind(
        {"branch_id": _member_name},
        speaker="",
        to=SUPERVISOR,
        layout="flat",
        owner_only=True,
    ),
}
_KEPT_WHEN_NULL = ("message", "body")
# The fields that `summary` shows, in this order.
_SUMMARY_FIELDS = (
    "status",
    "message",
    "summary",
    "question",
    "answer",
    "needs",
    "errors",
    "title",
    "text",
    "merged_branch",
    "branch_id",
)


def validate(message: Any) -> Envelope:
    """Check a message, and return it as it is stored and served: without fields that its type does not have."""
    if not isinstance(message, dict):
        raise Invalid("a message must be a JSON object")
    type_name = str(message.get("type"))
    kind = KINDS.get(type_name)
    if not kind:
        raise Invalid(f"unknown message type {one_line(type_name)}; known: {', '.join(KINDS)}")

    envelope: Envelope = {"type": type_name}
    if kind.layout == "flat":
        return envelope | _checked_fields(kind, message)
    if kind.layout == "usual":
        envelope["agent_id"] = identifier("agent_id", message.get("agent_id"))
    payload = message.get("payload")
    if not isinstance(payload, dict):
        raise Invalid("payload must be a JSON object")
    envelope["payload"] = _checked_fields(kind, payload)
    return envelope


def _checked_fields(kind: Kind, given: dict[str, Any]) -> dict[str, Any]:
    checked = {}
    for name, check in kind.fields.items():
        value = check(name, given.get(name))
        if value is not None or name in _KEPT_WHEN_NULL:
            checked[name] = value
    return checked


def message(kind: str, agent_id: str, /, **payload: Any) -> Envelope:
    """Build a message of the usual layout. A keyword `sender` stands for the field `from`."""
    fields = {"from" if name == "sender" else name: value for name, value in payload.items()}
    return {"type": f"agent.{kind}", "agent_id": agent_id, "payload": fields}


def learning(agent_id: str, category: str, title: str, body: Any, id: str = "") -> Envelope:
    """Build an `agent.learning` message."""
    payload = {
        "id": id or os.urandom(8).hex(),
        "agent_id": agent_id,
        "timestamp": stamp(),
        "category": category,
        "title": title,
        "body": body,
    }
    return {"type": "agent.learning", "payload": payload}


def fields(envelope: Envelope) -> dict[str, Any]:
    """Return every field of a message, whatever its layout."""
    return {**envelope, **envelope.get("payload", {})}


def tags(envelope: Envelope) -> list[str]:
    """List the kinds of check that a feedback is from. Other publishers say so with `[tag]` before an error."""
    if "tag" in envelope.get("facts", {}):
        return [envelope["facts"]["tag"]]
    marks = (re.match(r"\[([^\]]+)\]", error) for error in envelope["payload"]["errors"])
    return [mark[1] for mark in marks if mark]


def summary(envelope: Envelope) -> str:
    """Say in one safe line what a message of any type is about."""
    found = fields(envelope)
    parts = []
    for name in _SUMMARY_FIELDS:
        value = found.get(name)
        if not value:
            continue
        if isinstance(value, list):
            value = "; ".join(value)
        parts.append(str(value))
    if not parts:
        parts.append(json.dumps(envelope.get("payload", "")))
    return one_line(": ".join(parts), 300)
