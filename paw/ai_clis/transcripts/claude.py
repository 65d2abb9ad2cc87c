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
    path = find(conversation_id, env)
    if not path:
        return None
    subagents = sorted((path.with_suffix("") / "subagents").rglob("*.jsonl"))
    return tokens.read([path, *subagents], cursor, b'"assistant"', _spent)


def turns(conversation_id: str, env: Env) -> list[Turn]:
    """List the branch that ends in the last message. A rewind leaves the abandoned one in the file."""
    path = find(conversation_id, env)
    if not path:
        return []
    tree = _Tree()
    for record in records(path):
        tree.add(record)
    return tree.last_branch()


class _Tree:
    """The turns of a transcript's records, each of which names its parent."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._said: dict[str, list[tuple[str, Turn]]] = {}
        self._outputs: dict[str, str] = {}  # by tool call
        self._previous = ""
        self._last_message = ""

    def add(self, record: Record) -> None:
        uuid = get(str, record, "uuid")
        if not uuid or record.get("isSidechain"):
            return
        parent = get(str, record, "parentUuid")
        if parent and parent not in self._parents:  # its line was torn
            parent = self._previous
        self._parents[uuid] = parent
        self._said[uuid] = list(_said(record))
        self._previous = uuid
        if _is_message(record):
            self._last_message = uuid
        for block in get(list, record, "message", "content"):
            call = get(str, block, "tool_use_id")
            if call:
                self._outputs[call] = cut(text_of(block.get("content")))

    def last_branch(self) -> list[Turn]:
        branch = []
        uuid = self._last_message
        while uuid in self._parents:
            for call, turn in reversed(self._said[uuid]):
                branch.append(turn._replace(output=self._outputs.get(call, "")))
            uuid = self._parents.pop(uuid)  # so that a cycle ends
        branch.reverse()
        return branch


def _is_message(record: Record) -> bool:
    return record.get("type") in ("user", "assistant") and not record.get("isSidechain")


def _said(record: Record) -> Iterator[tuple[str, Turn]]:
    """List a record's turns, each with the id of its tool call if it is one."""
    attachment = get(dict, record, "attachment")
    if attachment.get("type") in ("queued_command", "hook_additional_context"):  # these arrive mid-turn
        text = text_of(attachment.get("prompt") or attachment.get("content"))
        if text:
            yield "", Turn("user", text)
        return
    message = get(dict, record, "message")
    if not _is_message(record) or message.get("model") == SYNTHETIC:
        return
    text = text_of(message.get("content"))
    if text:
        yield "", Turn(record["type"], text)
    for block in get(list, message, "content"):
        if get(str, block, "type") == "tool_use":
            turn = tool_turn(get(str, block, "name"), block.get("input"))
            yield get(str, block, "id"), turn


def _spent(record: Record) -> tuple[str, Usage] | None:
    message = get(dict, record, "message")
    if record.get("type") != "assistant" or message.get("model") == SYNTHETIC:
        return None
    key = get(str, message, "id") or get(str, record, "uuid")
    return key, Usage(*tokens.counts(get(dict, message, "usage"), *COUNTS))
