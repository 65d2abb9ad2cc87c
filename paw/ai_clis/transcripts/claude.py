"""Claude Code's transcripts: projects/<folder>/<id>.jsonl, with sub-agents below <id>/subagents/."""

import glob
from collections.abc import Iterator
from pathlib import Path

from paw.ai_clis.profile import Env
from paw.ai_clis.profiles.claude import own_folder
from paw.ai_clis.transcripts import tokens
from paw.ai_clis.transcripts.history import Turn, cut, tool_turn
from paw.ai_clis.transcripts.records import Record, get, records, text_of
from paw.ai_clis.transcripts.tokens import Cursor, Reading, Usage

COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
SYNTHETIC = "<synthetic>"  # the model named on what Claude Code says itself, such as API errors


def find(conversation_id: str, env: Env) -> Path | None:
    # The folder is named after where the conversation began, which a moved worktree no longer tells.
    projects = own_folder(env) / "projects"
    for name in sorted(glob.glob(f"*/{glob.escape(conversation_id)}.jsonl", root_dir=projects)):
        if any(map(_is_message, records(projects / name))):
            return projects / name
    return None


def usage(conversation_id: str, env: Env, cursor: Cursor | None = None) -> Reading | None:
    if not (path := find(conversation_id, env)):
        return None
    subagents = sorted((path.with_suffix("") / "subagents").rglob("*.jsonl"))
    return tokens.read([path, *subagents], cursor, b'"assistant"', _spent)


def turns(conversation_id: str, env: Env) -> list[Turn]:
    """The branch that ends in the last message: a rewind leaves the abandoned one in the file."""
    if not (path := find(conversation_id, env)):
        return []
    nodes: dict[str, tuple[str, list[tuple[str, Turn]]]] = {}
    outputs: dict[str, str] = {}
    previous = leaf = ""
    for record in records(path):
        if not (uuid := get(str, record, "uuid")) or record.get("isSidechain"):
            continue
        parent = get(str, record, "parentUuid")
        # Where the parent's line was torn, the record before it stands in.
        nodes[uuid] = (parent if parent in nodes or not parent else previous, list(_said(record)))
        previous = uuid
        leaf = uuid if _is_message(record) else leaf
        for block in get(list, record, "message", "content"):
            if call := get(str, block, "tool_use_id"):
                outputs[call] = cut(text_of(block.get("content")))
    branch: list[Turn] = []
    while leaf in nodes:
        leaf, said = nodes.pop(leaf)
        branch += (turn._replace(output=outputs.get(call, "")) for call, turn in reversed(said))
    return branch[::-1]


def _is_message(record: Record) -> bool:
    return record.get("type") in ("user", "assistant") and not record.get("isSidechain")


def _said(record: Record) -> Iterator[tuple[str, Turn]]:
    """A record's turns, each with the id of its tool call if it is one."""
    message, attachment = get(dict, record, "message"), get(dict, record, "attachment")
    if attachment.get("type") in ("queued_command", "hook_additional_context"):  # these arrive mid-turn
        if text := text_of(attachment.get("prompt") or attachment.get("content")):
            yield "", Turn("user", text)
    elif _is_message(record) and message.get("model") != SYNTHETIC:
        if text := text_of(message.get("content")):
            yield "", Turn("user" if record["type"] == "user" else "assistant", text)
        for block in get(list, message, "content"):
            if get(str, block, "type") == "tool_use":
                yield get(str, block, "id"), tool_turn(get(str, block, "name"), block.get("input"))


def _spent(record: Record) -> tuple[str, Usage] | None:
    message = get(dict, record, "message")
    if record.get("type") != "assistant" or message.get("model") == SYNTHETIC:
        return None
    key = get(str, message, "id") or get(str, record, "uuid")
    return key, Usage(*tokens.counts(get(dict, message, "usage"), *COUNTS))
