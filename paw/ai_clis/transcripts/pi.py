"""pi's transcripts: sessions/<folder>/<time>_<id>.jsonl. The records form a tree, and a fork copies them all."""

from pathlib import Path

from paw.ai_clis.profile import Env
from paw.ai_clis.profiles.pi import chosen_sessions, own_folder
from paw.ai_clis.transcripts import tokens
from paw.ai_clis.transcripts.history import Turn, cut, tool_turn
from paw.ai_clis.transcripts.records import Record, first, get, last_branch, last_started, text_of
from paw.ai_clis.transcripts.tokens import Cursor, Reading, Usage

COUNTS = ("input", "output", "cacheRead", "cacheWrite")


def find(conversation_id: str, env: Env) -> Path | None:
    for path in _transcripts(env):
        if path.name.endswith(f"_{conversation_id}.jsonl") and first(path).get("id") == conversation_id:
            return path
    return None


def latest(worktree: str, since: float, env: Env) -> str | None:
    return last_started(_transcripts(env), worktree, since, _start)


def usage(conversation_id: str, env: Env, cursor: Cursor | None = None) -> Reading | None:
    path = find(conversation_id, env)
    if not path:
        return None
    return tokens.read([path], cursor, b'"usage"', _spent)


def turns(conversation_id: str, env: Env) -> list[Turn]:
    path = find(conversation_id, env)
    if not path:
        return []
    found: list[Turn] = []
    calls: dict[str, int] = {}
    for record in last_branch(path, "id", "parentId"):
        message = get(dict, record, "message")
        role = message.get("role")
        text = text_of(message.get("content"))
        call = get(str, message, "toolCallId")
        if role == "toolResult" and call in calls:
            found[calls[call]] = found[calls[call]]._replace(output=cut(text))
        elif role in ("user", "assistant") and text:
            found.append(Turn(role, text))
        for block in get(list, message, "content"):
            if get(str, block, "type") == "toolCall":
                calls[get(str, block, "id")] = len(found)
                found.append(tool_turn(get(str, block, "name"), block.get("arguments")))
    return found


def _transcripts(env: Env) -> list[Path]:
    found = sorted(own_folder(env).glob("sessions/*/*.jsonl"))
    if chosen := chosen_sessions(env):
        found += sorted(chosen.glob("*.jsonl"))
    return found


def _start(header: Record) -> tuple[str, str, str]:
    return get(str, header, "id"), get(str, header, "cwd"), get(str, header, "timestamp")


def _spent(record: Record) -> tuple[str, Usage] | None:
    reported = get(dict, record, "message", "usage") or get(dict, record, "usage")  # the second is a summary's
    if not reported:
        return None
    key = f"{get(str, record, 'id')} {get(str, record, 'timestamp')}"  # an id is unique only within its file
    return key, Usage(*tokens.counts(reported, *COUNTS))
