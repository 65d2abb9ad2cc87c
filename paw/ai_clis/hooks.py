"""What a CLI's lifecycle hook tells us. The three CLIs that have hooks send much the same JSON."""

import json
import re
from typing import Any, NamedTuple

from paw.ai_clis import failures
from paw.state.model import Failure
from paw.system.text import one_line


class Report(NamedTuple):
    event: str = ""  # the CLI's own name for it
    conversation: str | None = None
    prompt: str = ""
    request: str = "permission"  # what a dialog asks for
    from_subagent: bool = False
    failure: Failure | None = None  # what ended the turn early
    reply: str = ""  # the words with which the turn ended


def read(payload: str) -> Report:
    """Read a hook's JSON. What is missing or of the wrong type is left at its default: a hook never fails a turn."""
    try:
        data = _table(json.loads(payload))
    except (ValueError, RecursionError):
        return Report()
    return Report(
        event=_text(data, "hook_event_name"),
        conversation=conversation_id(_text(data, "session_id")),
        prompt=_text(data, "prompt"),
        request=_request(data),
        from_subagent=bool(data.get("agent_id")),
        failure=_failure(data),
        reply=_text(data, "last_assistant_message") or _text(data, "prompt_response"),
    )


def conversation_id(told: str | None) -> str | None:
    """Return an id if it is fit to become an argument and part of a file name."""
    if told and re.fullmatch(r"\w[\w-]{0,99}", told, re.ASCII):
        return told
    return None


def _failure(data: dict[str, Any]) -> Failure | None:
    """Read Claude Code's StopFailure. Codex and Gemini show an error only on the screen."""
    if _text(data, "hook_event_name") != "StopFailure":
        return None
    text = _text(data, "last_assistant_message") or _text(data, "error_details")
    return failures.described(text, _text(data, "error"))


def _request(data: dict[str, Any]) -> str:
    """Say in one line what a dialog asks for."""
    given = _table(data.get("tool_input") or data.get("details"))
    questions = given.get("questions")
    if isinstance(questions, list) and questions:
        question = _text(_table(questions[0]), "question")
        return one_line(f"question: {question}")
    tool = _text(data, "tool_name")
    subject = _text(given, "command") or _text(given, "file_path") or _text(given, "url") or _text(given, "title")
    if tool == "apply_patch":
        subject = ", ".join(re.findall(r"^\*\*\* \w+ File: (.+)", subject, re.MULTILINE))
    elif tool == "Bash":
        tool = ""
    return one_line(f"permission: {tool} {subject}").rstrip(":")


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(table: dict[str, Any], key: str) -> str:
    value = table.get(key)
    return value if isinstance(value, str) else ""
