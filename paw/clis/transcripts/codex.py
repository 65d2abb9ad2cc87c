"""Codex's transcripts: sessions/Y/M/D/rollout-<local time>-<id>.jsonl, one more for each sub-agent."""

import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from paw.clis.profile import Env
from paw.clis.profiles.codex import own_folder
from paw.clis.transcripts import tokens
from paw.clis.transcripts.history import Turn, cut, tool_turn
from paw.clis.transcripts.records import Record, get, records, text_of
from paw.clis.transcripts.tokens import Cursor, Reading, Usage

COUNTS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
MAX_FORKS = 100  # of a fork of a fork
# What Codex tells the model in the user's name, and tells it again in any new conversation.
OWN_CONTEXT = ("<environment_context>", "# AGENTS.md instructions", "<turn_aborted>")


def find(conversation_id: str, env: Env) -> Path | None:
    for name in _rollouts(env):
        if name.endswith(f"-{conversation_id}.jsonl") and _header(name).get("id") == conversation_id:
            return Path(name)
    return None


def latest(worktree: str, since: float, env: Env) -> str | None:
    started = []
    for name in _rollouts(env):
        try:
            if os.path.getmtime(name) < since:
                continue
            header = _header(name)
            time = datetime.fromisoformat(get(str, header, "timestamp")).timestamp()
            here = os.path.realpath(get(str, header, "cwd")) == os.path.realpath(worktree)
        except (OSError, ValueError):
            continue
        if here and time >= since and not get(dict, header, "source").get("subagent"):
            started.append((time, get(str, header, "id")))
    return max(started)[1] or None if started else None


def usage(conversation_id: str, env: Env, cursor: Cursor | None = None) -> Reading | None:
    if not (path := find(conversation_id, env)):
        return None
    # A sub-agent at any depth names the top conversation as its session. Each header is read once.
    ours: dict[str, bool] = dict((cursor or {}).get("ours", {}))
    for name in _rollouts(env):
        if name < str(path.parent):
            break
        if name not in ours and (header := _header(name)):
            ours[name] = conversation_id in (header.get("id"), header.get("session_id"))

    def spent(record: Record) -> tuple[str, Usage] | None:
        payload = get(dict, record, "payload")
        if record.get("type") != "token_usage_record":
            return None
        if payload.get("session_id", conversation_id) != conversation_id:
            return None  # copied from the conversation that this one is a fork of
        return get(str, payload, "response_id"), to_usage(get(dict, payload, "usage"))

    reading = tokens.read((Path(name) for name in ours if ours[name]), cursor, b'"token_usage_record"', spent)
    return reading._replace(cursor=reading.cursor | {"ours": ours})


def to_usage(reported: Record) -> Usage:
    return tokens.without_overlap(*tokens.counts(reported, *COUNTS))


def turns(conversation_id: str, env: Env) -> list[Turn]:
    found: list[Turn] = []
    calls: dict[str, int] = {}
    for item in _items(conversation_id, env):
        kind, call = get(str, item, "type"), get(str, item, "call_id")
        if kind == "message" and item.get("role") in ("user", "assistant"):
            texts = [text_of(block) for block in get(list, item, "content")]
            if text := text_of([text for text in texts if not text.startswith(OWN_CONTEXT)]):
                found.append(Turn(item["role"], text))
        elif kind in ("function_call", "custom_tool_call"):
            calls[call] = len(found)
            found.append(tool_turn(get(str, item, "name"), item.get("arguments") or item.get("input")))
        elif kind.endswith("_output") and call in calls:
            found[calls[call]] = found[calls[call]]._replace(output=cut(text_of(item.get("output"))))
    return found


def _items(conversation_id: str, env: Env, end: int = 0, forks: int = 0) -> Iterator[Record]:
    """What the model saw. A fork's file only points at the part that it shares with its parent."""
    if forks > MAX_FORKS or not (path := find(conversation_id, env)):
        return
    base = get(dict, _header(path), "history_base")
    if parent := get(str, base, "thread_id"):
        shared = get(int, base, "end_ordinal_exclusive")
        yield from _items(parent, env, min(shared, end or shared), forks + 1)
    for record in records(path):
        if end and get(int, record, "ordinal") >= end:
            break
        if record.get("type") == "response_item":
            yield get(dict, record, "payload")


def _header(path: str | Path) -> Record:
    first = next(records(Path(path)), {})
    return get(dict, first, "payload") if first.get("type") == "session_meta" else {}


def _rollouts(env: Env) -> Iterator[str]:
    """Newest first, so that finding a recent one does not walk years of them."""
    for folder, below, names in os.walk(own_folder(env) / "sessions"):
        below.sort(reverse=True)
        yield from (f"{folder}/{name}" for name in sorted(names, reverse=True) if name.endswith(".jsonl"))
