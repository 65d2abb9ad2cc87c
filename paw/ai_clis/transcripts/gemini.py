"""Gemini CLI's transcripts: tmp/<project>/chats/session-<time>-<id's start>.jsonl, sub-agents in <id>/.

A file is a journal: a message is written again whenever it changes, and `$` records edit the list.
"""

import glob
from pathlib import Path

from paw.ai_clis.profile import Env
from paw.ai_clis.profiles.gemini import own_folder
from paw.ai_clis.transcripts import tokens
from paw.ai_clis.transcripts.history import Turn, tool_turn
from paw.ai_clis.transcripts.records import Record, first, get, records, text_of
from paw.ai_clis.transcripts.tokens import Cursor, Reading, Usage

# Gemini resumes no conversation that holds only these, and writes the first before any prompt.
NOT_PROMPTS = ("<session_context>", "<hook_context>", "/", "?")


def find(conversation_id: str, env: Env) -> Path | None:
    return next(iter(_transcripts(conversation_id, env)), None)


def usage(conversation_id: str, env: Env, cursor: Cursor | None = None) -> Reading | None:
    paths = _transcripts(conversation_id, env)
    if not paths:
        return None
    chats = paths[0].parent
    owners = [conversation_id]
    for owner in owners:  # grows, as sub-agents may have their own
        for path in sorted((chats / owner).glob("*.jsonl")):
            if path.stem not in owners:
                paths.append(path)
                owners.append(path.stem)
    return tokens.read(paths, cursor, b'"tokens"', _spent)


def turns(conversation_id: str, env: Env) -> list[Turn]:
    path = find(conversation_id, env)
    if not path:
        return []
    messages: dict[str, Record] = {}
    for record in records(path):
        _apply(record, messages)
    return [turn for message in messages.values() for turn in _said(message)]


def _transcripts(conversation_id: str, env: Env) -> list[Path]:
    """List the files of this conversation in which something was said, newest first."""
    projects = own_folder(env) / "tmp"
    pattern = f"*/chats/session-*-{glob.escape(conversation_id[:8])}.jsonl"
    found = []
    for name in sorted(glob.glob(pattern, root_dir=projects), reverse=True):
        path = projects / name
        if first(path).get("sessionId") == conversation_id and _has_turns(path):
            found.append(path)
    return found


def _has_turns(path: Path) -> bool:
    return any(any(map(_said, _messages(record))) for record in records(path))


def _messages(record: Record) -> list[Record]:
    """List the messages that a record writes: a whole new list of them, or itself."""
    written = get(list, record, "$set", "messages") or [record]
    return [message for message in written if get(str, message, "id")]


def _apply(record: Record, messages: dict[str, Record]) -> None:
    """Change the messages, which are by id, as a record of the journal says."""
    target = get(str, record, "$rewindTo")
    patch = get(dict, record, "$patch")
    if target:
        _rewind(target, messages)
    elif patch:
        _patch(patch, messages)
    else:
        if "messages" in get(dict, record, "$set"):
            messages.clear()
        for message in _messages(record):
            messages[message["id"]] = message


def _rewind(target: str, messages: dict[str, Record]) -> None:
    """Drop a message and all that came after it."""
    while messages:
        dropped, _ = messages.popitem()
        if dropped == target:
            return


def _patch(patch: Record, messages: dict[str, Record]) -> None:
    for update in (patch, *get(list, patch, "updates")):
        key = get(str, update, "id")
        if key in messages and "content" in update:
            messages[key]["content"] = update["content"]
    for key in get(list, patch, "removeIds"):
        messages.pop(get(str, key), None)
    for key in get(list, patch, "orderIds"):
        if get(str, key) in messages:
            messages[key] = messages.pop(key)


def _said(message: Record) -> list[Turn]:
    """List a message's turns, less the model's thoughts."""
    parts = get(list, message, "content") or [message.get("content")]
    spoken = [part for part in parts if not get(bool, part, "thought")]
    text = text_of(spoken).strip()
    kind = message.get("type")
    said = []
    if kind == "user" and text and not text.startswith(NOT_PROMPTS):
        said.append(Turn("user", text))
    elif kind == "gemini":
        if text:
            said.append(Turn("assistant", text))
        for call in get(list, message, "toolCalls"):
            said.append(_call(get(dict, call)))
    return said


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
