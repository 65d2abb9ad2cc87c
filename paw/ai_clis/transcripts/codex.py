"""Codex's transcripts: sessions/Y/M/D/rollout-<local time>-<id>.jsonl, one more for each sub-agent."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from paw.ai_clis.home import STORES, Tenant
from paw.ai_clis.profile import Env
from paw.ai_clis.profiles.codex import BORROWED, borrowed, borrowed_by, own_folder, store
from paw.ai_clis.transcripts import tokens
from paw.ai_clis.transcripts.history import Turn, cut, tool_turn
from paw.ai_clis.transcripts.records import Record, get, last_started, opened, parse, records, text_of
from paw.ai_clis.transcripts.tokens import Cursor, Reading, Usage

COUNTS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
_DAY_END = len("rollout-2027-01-01")
MAX_LENT_LINE = 1 << 28  # a line may hold images
MAX_FORKS = 100  # of a fork of a fork
# What Codex tells the model in the user's name, and tells it again in any new conversation.
OWN_CONTEXT = ("<environment_context>", "# AGENTS.md instructions", "<turn_aborted>")


def find(conversation_id: str, env: Env) -> Path | None:
    for name in _rollouts(env):
        if name.endswith(f"-{conversation_id}.jsonl") and _header(name).get("id") == conversation_id:
            return Path(name)
    return None


def latest(worktree: str, since: float, env: Env) -> str | None:
    return last_started(map(Path, _rollouts(env)), worktree, since, _start)


def _start(record: Record) -> tuple[str, str, str]:
    header = get(dict, record, "payload")
    if record.get("type") != "session_meta" or get(dict, header, "source").get("subagent"):
        return "", "", ""
    return get(str, header, "id"), get(str, header, "cwd"), get(str, header, "timestamp")


def usage(conversation_id: str, env: Env, cursor: Cursor | None = None) -> Reading | None:
    path = find(conversation_id, env)
    if not path:
        return None
    # A sub-agent at any depth names the top conversation as its session. Each header is read once.
    ours: dict[str, bool] = dict((cursor or {}).get("ours", {}))
    for name in _rollouts(env, since=path.name[:_DAY_END]):
        if name in ours:
            continue
        header = _header(name)
        if header:
            ours[name] = conversation_id in (header.get("id"), header.get("session_id"))

    def spent(record: Record) -> tuple[str, Usage] | None:
        payload = get(dict, record, "payload")
        if record.get("type") != "token_usage_record":
            return None
        if payload.get("session_id", conversation_id) != conversation_id:
            return None  # copied from the conversation that this one is a fork of
        return get(str, payload, "response_id"), to_usage(get(dict, payload, "usage"))

    paths = [Path(name) for name, is_ours in ours.items() if is_ours]
    reading = tokens.read(paths, cursor, b'"token_usage_record"', spent)
    if not reading.messages and not cursor and _counted_the_old_way(path):
        return None
    return reading._replace(cursor=reading.cursor | {"ours": ours})


def _counted_the_old_way(path: Path) -> bool:
    """Tell whether a Codex before 0.153 wrote this. It keeps no count for each response, which is not to say 0."""
    payloads = (get(dict, record, "payload") for record in records(path))
    return any(payload.get("type") == "token_count" and payload.get("info") for payload in payloads)


def adopt(tenant: Tenant, conversation_id: str | None) -> None:
    """Link a conversation that began outside the sandbox into the agent's own folder."""
    path = find(conversation_id, tenant.env) if conversation_id else None
    if path and _holder(path, tenant.env).parent.name != STORES:
        _lend_ancestors(path, tenant)
        _link(path, store(tenant))


def borrow(tenant: Tenant, conversation_id: str) -> None:
    """Give the agent the conversation of which it is a fork, as that stands now."""
    path = find(conversation_id, tenant.env)
    if path:
        _lend_ancestors(path, tenant)
        _lend(path, tenant)


def _lend_ancestors(path: Path, tenant: Tenant) -> None:
    """Lend what a conversation shares with those that it is a fork of.

    Look only where the conversation's own Codex could, since an agent may have written this header.
    """
    holder = _holder(path, tenant.env)
    candidates = list(holder.rglob("*.jsonl"))
    if holder.parent.name == STORES:
        candidates += borrowed_by(holder).glob("*.jsonl")
    for _ in range(MAX_FORKS):
        base = get(dict, _header(path), "history_base")
        parent = get(str, base, "thread_id")
        found = [file for file in candidates if file.name.endswith(f"-{parent}.jsonl")]
        if not parent or not found:
            return
        path = found[0]
        _lend(path, tenant, get(int, base, "end_ordinal_exclusive"))


def _lend(path: Path, tenant: Tenant, end: int = 0) -> None:
    """Copy a conversation up to the record numbered `end`, or whole. The agent then sees none of its later turns."""
    folder = borrowed(tenant)
    if sys.platform == "darwin":  # the folder is among all conversations, where a copy could pass for the original
        _link(path, folder)
        return
    draft = folder.parent / "draft"
    with opened(path) as original, draft.open("wb") as copy:
        for line in iter(lambda: original.readline(MAX_LENT_LINE), b""):
            if not line.endswith(b"\n") or (end and get(int, parse(line), "ordinal") >= end):
                break
            copy.write(line)
    draft.replace(folder / path.name)


def _holder(path: Path, env: Env) -> Path:
    """Return the sandboxed agent's folder that a file is in, or else the folder of all conversations."""
    sessions = own_folder(env) / "sessions"
    parts = path.relative_to(sessions).parts
    return sessions.joinpath(*parts[:2]) if parts[0] == STORES else sessions


def _link(path: Path, folder: Path) -> None:
    with suppress(FileExistsError):
        os.link(path, folder / path.name, follow_symlinks=False)


def to_usage(reported: Record) -> Usage:
    return tokens.without_overlap(*tokens.counts(reported, *COUNTS))


def turns(conversation_id: str, env: Env) -> list[Turn]:
    found: list[Turn] = []
    calls: dict[str, int] = {}  # where each tool call is among those
    for item in _items(conversation_id, env):
        kind = get(str, item, "type")
        call = get(str, item, "call_id")
        if kind == "message":
            found += _said(item)
        elif kind in ("function_call", "custom_tool_call"):
            calls[call] = len(found)
            arguments = item.get("arguments") or item.get("input")
            found.append(tool_turn(get(str, item, "name"), arguments))
        elif kind.endswith("_output") and call in calls:
            position = calls[call]
            output = cut(text_of(item.get("output")))
            found[position] = found[position]._replace(output=output)
    return found


def _said(message: Record) -> list[Turn]:
    """Return a message as a turn, less what Codex itself put in, if anything is left."""
    texts = map(text_of, get(list, message, "content"))
    text = text_of([part for part in texts if not part.startswith(OWN_CONTEXT)])
    if text and message.get("role") in ("user", "assistant"):
        return [Turn(message["role"], text)]
    return []


def _items(conversation_id: str, env: Env, end: int = 0, forks: int = 0) -> Iterator[Record]:
    """List what the model saw. A fork's file only points at the part that it shares with its parent."""
    path = find(conversation_id, env)
    if not path or forks > MAX_FORKS:
        return
    base = get(dict, _header(path), "history_base")
    parent = get(str, base, "thread_id")
    if parent:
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


def _rollouts(env: Env, since: str = "") -> Iterator[str]:
    """List the files whose names sort after `since`. The newest come first, so that a search need not walk years."""
    sessions = own_folder(env) / "sessions"
    for folder, below, names in os.walk(sessions):
        below[:] = sorted(set(below) - {BORROWED}, reverse=True)
        in_store = Path(folder).is_relative_to(sessions / STORES)
        for name in sorted(names, reverse=True):
            if name >= since and name.endswith(".jsonl"):
                yield f"{folder}/{name}"
            elif name.startswith("rollout-") and name < since and not in_store:
                return
