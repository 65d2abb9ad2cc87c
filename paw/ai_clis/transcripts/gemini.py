"""Gemini CLI's transcripts: tmp/<project>/chats/session-<time>-<id's start>.jsonl, sub-agents in <id>/.

A file is a journal: a message is written again whenever it changes, and `$` records edit the list.
"""

import glob
from pathlib import Path

from paw.ai_clis.profile import Env
from paw.ai_clis.profiles.gemini import own_folder
from paw.ai_clis.transcripts import tokens
from paw.ai_clis.transcripts.history import Turn, tool_turn
from paw.ai_clis.transcripts.records import Record, get, records, text_of
from paw.ai_clis.transcripts.tokens import Cursor, Reading, Usage

# Gemini resumes no conversation that holds only these, and writes the first before any prompt.
NOT_PROMPTS = ("<session_context>", "<hook_context>", "/", "?")


def find(conversation_id: str, env: Env) -> Path | None:
    return next(iter(_transcripts(conversation_id, env)), None)


def usage(conversation_id: str, env: Env, cursor: Cursor | None = None) -> Reading | None:
    if not (paths := _transcripts(conversation_id, env)):
        return None
    owners = [conversation_id]
    for owner in owners:  # grows, as sub-agents may have their own
        found = [path for path in sorted((paths[0].parent / owner).glob("*.jsonl")) if path.stem not in owners]
        paths += found
        owners += (path.stem for path in found)
    return tokens.read(paths, cursor, b'"tokens"', _spent)


def turns(conversation_id: str, env: Env) -> list[Turn]:
    if not (path := find(conversation_id, env)):
        return []
    messages: dict[str, Record] = {}
    for record in records(path):
        _apply(record, messages)
    return [turn for message in messages.values() for turn in _said(message)]


def _transcripts(conversation_id: str, env: Env) -> list[Path]:
    """The files of this conversation in which something was said, newest first."""
    projects = own_folder(env) / "tmp"
    names = glob.glob(f"*/chats/session-*-{glob.escape(conversation_id[:8])}.jsonl", root_dir=projects)
    return [
        path
        for path in (projects / name for name in sorted(names, reverse=True))
        if next(records(path), {}).get("sessionId") == conversation_id
        and any(_said(message) for record in records(path) for message in _messages(record))
    ]


def _messages(record: Record) -> list[Record]:
    return [message for message in get(list, record, "$set", "messages") or [record] if get(str, message, "id")]


def _apply(record: Record, messages: dict[str, Record]) -> None:
    if target := get(str, record, "$rewindTo"):
        while messages and messages.popitem()[0] != target:
            pass
    elif patch := get(dict, record, "$patch"):
        for update in (patch, *get(list, patch, "updates")):
            if (key := get(str, update, "id")) in messages and "content" in update:
                messages[key]["content"] = update["content"]
        for key in get(list, patch, "removeIds"):
            messages.pop(get(str, key), None)
        for key in get(list, patch, "orderIds"):
            if get(str, key) in messages:
                messages[key] = messages.pop(key)
    else:
        if "messages" in get(dict, record, "$set"):
            messages.clear()
        messages.update((message["id"], message) for message in _messages(record))


def _said(message: Record) -> list[Turn]:
    parts = get(list, message, "content") or [message.get("content")]
    text = text_of([part for part in parts if not get(bool, part, "thought")]).strip()
    if message.get("type") == "user":
        return [Turn("user", text)] if text and not text.startswith(NOT_PROMPTS) else []
    if message.get("type") != "gemini":
        return []
    calls = [_call(get(dict, call)) for call in get(list, message, "toolCalls")]
    return [Turn("assistant", text), *calls] if text else calls


def _call(call: Record) -> Turn:
    responses = [get(dict, part, "functionResponse", "response") for part in get(list, call, "result")]
    output = text_of([response.get("output") or response.get("error") for response in responses])
    return tool_turn(get(str, call, "name"), call.get("args"), output)


def _spent(record: Record) -> tuple[str, Usage] | None:
    if record.get("tokens") is None:
        return None
    reported = get(dict, record, "tokens")
    prompt, tool, output, thoughts, cached = tokens.counts(reported, "input", "tool", "output", "thoughts", "cached")
    return get(str, record, "id"), tokens.without_overlap(prompt + tool, output + thoughts, cached)
