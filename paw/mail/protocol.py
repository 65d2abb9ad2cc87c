"""The broker's wire format: each message type's fields, who speaks in it and whom it is for."""

import json
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from paw.errors import UsageError
from paw.mail.log import EVERYONE
from paw.mail.log import Envelope as Envelope
from paw.state.model import SUPERVISOR
from paw.system.text import one_line, stamp

Check = Callable[[str, Any], Any]  # takes a field's name and value, and returns the value to keep
# What git-paw's own code knows of a message that it wrote, kept beside the words so that nothing has to parse those.
Facts = Mapping[str, Any]
MAX_NESTING = 32
_ID = re.compile(r"supervisor|[a-z0-9][a-z0-9-]*/[a-z0-9][a-z0-9-]*|(?=.*-[a-z0-9])[a-z0-9][a-z0-9-]*")
_REGION_FIELDS = {"function": ["name"], "class": ["name"], "block": ["anchor"], "range": ["start_line", "end_line"]}


class Invalid(UsageError):
    """A message that breaks the protocol. `details` join the error in the broker's reply."""

    def __init__(self, error: str, **details: Any) -> None:
        super().__init__(f"{error}: {details['detail']}" if details else error)
        self.reply = {"error": error, **details}


def identifier(field: str, value: Any) -> str:
    if not isinstance(value, str) or len(value) > 255 or not _ID.fullmatch(value):
        detail = f"{field} must be `supervisor` or two lower-case parts joined by - or /, such as feat-auth"
        raise Invalid("invalid agent_id", value=one_line(str(value)), detail=detail)
    return value


def _string(field: str, value: Any) -> str:
    if not isinstance(value, str):
        raise Invalid(f"{field} is required" if value is None else f"{field} must be a string")
    return value


def _text(field: str, value: Any) -> str:
    if not _string(field, value).strip():
        raise Invalid(f"{field} must not be empty")
    return str(value)


def _party(field: str, value: Any) -> str:
    if len(_text(field, value)) > 255 or not value.isprintable():
        raise Invalid(f"{field} must be a short printable name")
    return str(value)


def filled_in(field: str, value: Any) -> str:
    """Text that is not a template's placeholder, copied as it stood."""
    if re.fullmatch(r"<[^<>]*>", _text(field, value).strip()):
        detail = "put the real text in place of the <placeholder>"
        raise Invalid("field looks like an unfilled placeholder", field=field, value=value, detail=detail)
    return str(value)


def _positive(field: str, value: Any) -> int:
    if type(value) is not int or not 0 < value < 1 << 53:
        raise Invalid(f"{field} must be a whole number above 0")
    return value


def _json(field: str, value: Any, depth: int = 0) -> Any:
    if depth > MAX_NESTING:
        raise Invalid(f"{field} is nested more than {MAX_NESTING} deep")
    if isinstance(value, float) and value - value != 0:
        raise Invalid(f"{field} holds a number that JSON cannot express")
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _json(field, item, depth + 1)
    return value


def _timestamp(field: str, value: Any) -> str:
    if value is None:
        return stamp()
    if not re.fullmatch(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:\d\d)", _string(field, value)):
        raise Invalid(f"{field} must be an RFC 3339 time")
    return str(value)


def _optional(check: Check) -> Check:
    return lambda field, value: None if value is None else check(field, value)


def _list(check: Check, required: bool = False) -> Check:
    def each(field: str, value: Any) -> list[Any]:
        if not isinstance(value, list | None):
            raise Invalid(f"{field} must be a list")
        if required and not value:
            raise Invalid(f"{field} must not be empty")
        return [check(field, item) for item in value or []]

    return each


def _region(field: str, value: Any) -> dict[str, Any]:
    kind = str(value.get("kind")) if isinstance(value, dict) else ""
    if kind not in _REGION_FIELDS:
        raise Invalid(f"each of {field} needs a kind: {', '.join(_REGION_FIELDS)}")
    check = _positive if kind == "range" else _text
    region = {"kind": kind, **{name: check(name, value.get(name)) for name in _REGION_FIELDS[kind]}}
    if kind == "range" and value["start_line"] > value["end_line"]:
        raise Invalid("start_line must not be after end_line")
    return region


def _intent_file(field: str, value: Any) -> Any:
    if not isinstance(value, dict):
        return _text(field, value)
    return {"path": _text("path", value.get("path")), "regions": _list(_region)("regions", value.get("regions"))}


class Kind(NamedTuple):
    fields: Mapping[str, Check]
    speaker: str  # the field that names who is speaking
    to: str | None  # the field that names the inbox, or EVERYONE, SUPERVISOR or None
    layout: str = "usual"  # "usual": agent_id and payload; "payload": payload only; "flat": neither
    owner_only: bool = False


_MAYBE, _STRINGS = _optional(_string), _list(_string)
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
        "agent_id",
        None,
    ),
    "agent.artifact": Kind({"status": _text, "exports": _STRINGS, "modified_files": _STRINGS}, "agent_id", EVERYONE),
    "agent.intent": Kind(
        {"files": _list(_intent_file, True), "summary": _text, "valid_for_seconds": _positive}, "agent_id", EVERYONE
    ),
    "agent.blocked": Kind({"needs": filled_in, "from": _party}, "agent_id", "from"),
    "agent.question": Kind({"question": filled_in}, "agent_id", SUPERVISOR),
    "agent.answer": Kind({"from": _party, "answer": filled_in, "re": _optional(filled_in)}, "from", "agent_id"),
    "agent.feedback": Kind({"from": _party, "errors": _list(filled_in, True)}, "from", "agent_id"),
    "agent.verified": Kind({"verified_by": _party, "message": _MAYBE}, "verified_by", EVERYONE, owner_only=True),
    "agent.advanced-main": Kind(
        {
            "from": _party,
            "merged_branch": _text,
            "new_main_sha": _text,
            "base": _text,
            "merged_at": _timestamp,
            "summary": _MAYBE,
        },
        "from",
        EVERYONE,
        "flat",
        owner_only=True,
    ),
    "agent.learning": Kind(
        {
            "id": _MAYBE,
            "agent_id": identifier,
            "branch_id": _optional(_party),
            "category": _text,
            "title": _text,
            "body": _json,
            "timestamp": _text,
        },
        "agent_id",
        "branch_id",
        "payload",
    ),
    "supervisor.verify-now": Kind({"branch_id": _party}, "", SUPERVISOR, "flat", owner_only=True),
}


def validate(message: Any) -> Envelope:
    """The message as it is stored and served: checked, and without fields that its type does not have."""
    if not isinstance(message, dict):
        raise Invalid("a message must be a JSON object")
    if not (kind := KINDS.get(str(message.get("type")))):
        raise Invalid(f"unknown message type {one_line(str(message.get('type')))}; known: {', '.join(KINDS)}")
    envelope = {"type": message["type"]}
    if kind.layout == "usual":
        envelope["agent_id"] = identifier("agent_id", message.get("agent_id"))
    given = message if kind.layout == "flat" else message.get("payload")
    if not isinstance(given, dict):
        raise Invalid("payload must be a JSON object")
    checked = {name: check(name, given.get(name)) for name, check in kind.fields.items()}
    body = {name: value for name, value in checked.items() if value is not None or name in ("message", "body")}
    return envelope | (body if kind.layout == "flat" else {"payload": body})


def message(kind: str, agent_id: str, /, **payload: Any) -> Envelope:
    """A message of the usual layout. A keyword `sender` stands for the field `from`."""
    fields = {"from" if name == "sender" else name: value for name, value in payload.items()}
    return {"type": f"agent.{kind}", "agent_id": agent_id, "payload": fields}


def learning(agent_id: str, category: str, title: str, body: Any, id: str = "") -> Envelope:
    told = {"category": category, "title": title, "body": body}
    payload = {"id": id or os.urandom(8).hex(), "agent_id": agent_id, "timestamp": stamp(), **told}
    return {"type": "agent.learning", "payload": payload}


def fields(envelope: Envelope) -> dict[str, Any]:
    """Every field, whatever the layout."""
    return {**envelope, **envelope.get("payload", {})}


def tags(envelope: Envelope) -> list[str]:
    """List the kinds of check that a feedback is from. Other publishers say so with `[tag]` before an error."""
    if "tag" in envelope.get("facts", {}):
        return [envelope["facts"]["tag"]]
    marks = (re.match(r"\[([^\]]+)\]", error) for error in envelope["payload"]["errors"])
    return [mark[1] for mark in marks if mark]


def summary(envelope: Envelope) -> str:
    """One safe line that says what a message of any type is about."""
    found = fields(envelope)
    telling = ("status", "message", "summary", "question", "answer", "needs", "errors", "title", "text")
    values = [found[name] for name in (*telling, "merged_branch", "branch_id") if found.get(name)]
    parts = ["; ".join(value) if isinstance(value, list) else str(value) for value in values]
    return one_line(": ".join(parts or [json.dumps(envelope.get("payload", ""))]), 300)
