"""Copilot CLI's transcripts: session-state/<id>/events.jsonl. A sandboxed agent has such a folder of its own."""

import os
from pathlib import Path

from paw.ai_clis.home import STORES, Tenant
from paw.ai_clis.profile import Env
from paw.ai_clis.profiles.copilot import own_folder, store
from paw.ai_clis.transcripts import tokens
from paw.ai_clis.transcripts.history import Turn, cut, tool_turn
from paw.ai_clis.transcripts.records import Record, get, last_started, records
from paw.ai_clis.transcripts.tokens import Cursor, Reading, Usage

COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
RESPONSE = "session.usage_record"


def find(conversation_id: str, env: Env) -> Path | None:
    for path in _transcripts(env):
        if path.parent.name == conversation_id and any(event.get("type") == "user.message" for event in records(path)):
            return path
    return None


def latest(worktree: str, since: float, env: Env) -> str | None:
    return last_started(_transcripts(env), worktree, since, _start)


def usage(conversation_id: str, env: Env, cursor: Cursor | None = None) -> Reading | None:
    path = find(conversation_id, env)
    if not path:
        return None
    reading = tokens.read([path], cursor, RESPONSE.encode(), _spent)
    if not cursor and not reading.messages:  # older versions keep no count for each response, which is not to say 0
        return None
    return reading


def turns(conversation_id: str, env: Env) -> list[Turn]:
    path = find(conversation_id, env)
    if not path:
        return []
    found: list[Turn] = []
    calls: dict[str, int] = {}
    for event in records(path):
        kind = event.get("type")
        data = get(dict, event, "data")
        text = get(str, data, "content")
        call = get(str, data, "toolCallId")
        if kind == "user.message" and text:
            found.append(Turn("user", text))
        elif kind == "assistant.message" and text:
            found.append(Turn("assistant", text))
        elif kind == "tool.execution_start":
            calls[call] = len(found)
            found.append(tool_turn(get(str, data, "toolName"), data.get("arguments")))
        elif kind == "tool.execution_complete" and call in calls:
            output = get(str, data, "result", "content") or get(str, data, "error", "message")
            found[calls[call]] = found[calls[call]]._replace(output=cut(output))
    return found


def adopt(tenant: Tenant, conversation_id: str | None) -> None:
    """Move a conversation that went on outside the sandbox into the agent's own folder."""
    if conversation_id:
        _unlock(store(tenant) / conversation_id)
        _move(conversation_id, own_folder(tenant.env) / "session-state", store(tenant))


def release(tenant: Tenant, conversation_id: str) -> None:
    """Move a conversation to where Copilot looks for it outside the sandbox."""
    _unlock(store(tenant) / conversation_id)
    _move(conversation_id, store(tenant), own_folder(tenant.env) / "session-state")


def _unlock(folder: Path) -> None:
    """Delete the locks of an ended sandbox. They name its process ids, which are now those of other processes."""
    if not folder.is_symlink():
        for lock in folder.glob("inuse.*"):
            lock.unlink(missing_ok=True)


def _move(conversation_id: str, source: Path, target: Path) -> None:
    folder = source / conversation_id
    if folder.is_dir() and not folder.is_symlink() and not os.path.lexists(target / conversation_id):
        target.mkdir(mode=0o700, exist_ok=True)
        folder.rename(target / conversation_id)


def _transcripts(env: Env) -> list[Path]:
    folder = own_folder(env)
    return [*folder.glob(f"{STORES}/*/*/events.jsonl"), *folder.glob("session-state/*/events.jsonl")]


def _start(header: Record) -> tuple[str, str, str]:
    data = get(dict, header, "data")
    return get(str, data, "sessionId"), get(str, data, "context", "cwd"), get(str, data, "startTime")


def _spent(event: Record) -> tuple[str, Usage] | None:
    if event.get("type") != RESPONSE:
        return None
    return get(str, event, "id"), tokens.without_overlap(*tokens.counts(get(dict, event, "data", "usage"), *COUNTS))
