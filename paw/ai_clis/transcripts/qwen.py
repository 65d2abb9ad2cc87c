"""Qwen Code's transcripts: projects/<folder>/chats/<id>.jsonl. The records form a tree."""

from pathlib import Path

from paw.ai_clis.profile import Env
from paw.ai_clis.profiles.qwen import runtime_folder
from paw.ai_clis.transcripts import tokens
from paw.ai_clis.transcripts.history import Turn, cut, tool_turn
from paw.ai_clis.transcripts.records import Record, first, get, last_branch, last_started, text_of
from paw.ai_clis.transcripts.tokens import Cursor, Reading, Usage

COUNTS = ("input_token_count", "output_token_count", "cached_content_token_count")
RESPONSE = "qwen-code.api_response"  # logged for every request, also those that it makes for itself


def find(conversation_id: str, env: Env) -> Path | None:
    for path in _transcripts(env):
        if path.stem == conversation_id and first(path):
            return path
    return None


def latest(worktree: str, since: float, env: Env) -> str | None:
    return last_started(_transcripts(env), worktree, since, _start)


def usage(conversation_id: str, env: Env, cursor: Cursor | None = None) -> Reading | None:
    path = find(conversation_id, env)
    if not path:
        return None
    return tokens.read([path], cursor, RESPONSE.encode(), _spent)


def turns(conversation_id: str, env: Env) -> list[Turn]:
    path = find(conversation_id, env)
    if not path:
        return []
    found: list[Turn] = []
    calls: dict[str, int] = {}
    for record in last_branch(path, "uuid", "parentUuid"):
        parts = get(list, record, "message", "parts")
        text = text_of([part for part in parts if not get(bool, part, "thought")])
        if text and record.get("type") in ("user", "assistant"):
            found.append(Turn(record["type"], text))
        for part in parts:
            if call := get(dict, part, "functionCall"):
                calls[get(str, call, "id")] = len(found)
                found.append(tool_turn(get(str, call, "name"), call.get("args")))
            position = calls.get(get(str, part, "functionResponse", "id") or "none")
            if position is not None:
                response = get(dict, part, "functionResponse", "response")
                output = text_of(response.get("output") or response.get("error"))
                found[position] = found[position]._replace(output=cut(output))
    return found


def _transcripts(env: Env) -> list[Path]:
    return sorted(runtime_folder(env).glob("projects/*/chats/*.jsonl"))


def _start(header: Record) -> tuple[str, str, str]:
    return get(str, header, "sessionId"), get(str, header, "cwd"), get(str, header, "timestamp")


def _spent(record: Record) -> tuple[str, Usage] | None:
    event = get(dict, record, "systemPayload", "uiEvent")
    if event.get("event.name") != RESPONSE:
        return None
    return get(str, record, "uuid"), tokens.without_overlap(*tokens.counts(event, *COUNTS))
