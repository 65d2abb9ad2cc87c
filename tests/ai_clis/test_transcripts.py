"""Transcript and stream readers, on small files in the shapes that the real CLIs write."""

import json
import os
import random
import re
import sqlite3
from contextlib import closing

import pytest

from paw.ai_clis.streams import ClaudeStream, CodexStream
from paw.ai_clis.transcripts import claude, codex, gemini, history, opencode, records
from paw.ai_clis.transcripts.history import Turn
from paw.ai_clis.transcripts.tokens import Usage, add_up
from paw.errors import PawError

ID = "aaaaaaaa-0000-4000-8000-000000000001"
OTHER = "aaaaaaaa-0000-4000-8000-000000000002"
NOON = 1798804800  # 2027-01-01T12:00:00Z
STORY = [Turn("user", "List it"), Turn("tool", '{"command": "ls"}', "shell", "a.txt"), Turn("assistant", "One")]


@pytest.fixture
def env(tmp_path):
    return {"HOME": str(tmp_path)}


def append(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.writelines(line if isinstance(line, bytes) else encode(line) for line in lines)
    return path


def encode(record):
    return json.dumps(record).encode() + b"\n"


def claude_line(uuid, parent, role, content, **message):
    message = {"role": role, "content": content, **message}
    return {"type": role, "uuid": uuid, "parentUuid": parent, "message": message}


def claude_reply(key, uuid="x", parent=None, content=()):
    usage = {"input_tokens": 100, "output_tokens": 20, "cache_read_input_tokens": 40}
    return claude_line(uuid, parent, "assistant", list(content), id=key, usage=usage)


def claude_file(home, name=ID):
    return home / f".claude/projects/-some-folder/{name}.jsonl"


CLAUDE = [
    claude_line("1", None, "user", "List it"),
    claude_reply("m1", "2", "1", [{"type": "thinking", "thinking": "Hmm"}]),
    claude_reply("m1", "3", "2", [{"type": "tool_use", "id": "c", "name": "shell", "input": {"command": "ls"}}]),
    claude_line("4", "3", "user", [{"type": "tool_result", "tool_use_id": "c", "content": "a.txt"}]),
    {"type": "attachment", "uuid": "5", "parentUuid": "4", "attachment": {"type": "date"}},
    claude_reply("m2", "6", "5", [{"type": "text", "text": "One"}]),
]


def codex_header(name=ID, time="12:00:00", **more):
    payload = {"id": name, "session_id": name, "timestamp": f"2027-01-01T{time}.000Z", "cwd": "/w", "source": "cli"}
    return {"type": "session_meta", "payload": payload | more}


def codex_item(kind, **payload):
    return {"type": "response_item", "payload": {"type": kind, **payload}}


def codex_says(role, text):
    return codex_item("message", role=role, content=[{"text": text}])


def codex_reply(key, session=ID):
    usage = {"input_tokens": 140, "cached_input_tokens": 40, "output_tokens": 20, "reasoning_output_tokens": 5}
    return {"type": "token_usage_record", "payload": {"session_id": session, "response_id": key, "usage": usage}}


def codex_file(home, name=ID, day="01"):
    return home / f".codex/sessions/2027/01/{day}/rollout-2027-01-{day}T12-00-00-{name}.jsonl"


CODEX = [
    line | {"ordinal": ordinal}
    for ordinal, line in enumerate(
        [
            codex_header(),
            codex_says("developer", "Rules"),
            codex_says("user", "<environment_context>here</environment_context>"),
            codex_says("user", "List it"),
            codex_item("function_call", name="shell", arguments='{"command": "ls"}', call_id="c"),
            codex_reply("m1"),
            codex_item("function_call_output", call_id="c", output="a.txt"),
            codex_says("assistant", "One"),
            codex_reply("m2"),
        ]
    )
]


def gemini_reply(key, content="", **more):
    tokens = {"input": 140, "cached": 40, "output": 15, "thoughts": 5, "tool": 0}
    return {"id": key, "type": "gemini", "content": content, "tokens": tokens, **more}


def gemini_file(home):
    return home / f".gemini/tmp/shop/chats/session-2027-01-01T12-00-{ID[:8]}.jsonl"


RESULT = [{"functionResponse": {"response": {"output": "a.txt"}}}]
GEMINI = [
    {"sessionId": ID, "kind": "main"},
    {"id": "0", "type": "user", "content": [{"text": "<session_context>here</session_context>"}]},
    {"id": "1", "type": "user", "content": [{"text": "List it"}]},
    gemini_reply("m1"),
    gemini_reply("m1", toolCalls=[{"name": "shell", "args": {"command": "ls"}, "result": RESULT}]),
    {"id": "2", "type": "user", "content": RESULT},
    {"$set": {"lastUpdated": "now"}},
    gemini_reply("m2", "One"),
]
ONE = Usage(input=100, output=20, cache_read=40)
every_cli = pytest.mark.parametrize(
    ("cli", "file", "lines", "reply"),
    [
        (claude, claude_file, CLAUDE, claude_reply),
        (codex, codex_file, CODEX, codex_reply),
        (gemini, gemini_file, GEMINI, gemini_reply),
    ],
    ids=["claude", "codex", "gemini"],
)


@every_cli
def test_a_conversation_is_found_counted_and_retold(tmp_path, env, cli, file, lines, reply):
    assert (cli.find(ID, env), cli.usage(ID, env), cli.turns(ID, env)) == (None, None, [])
    path = append(file(tmp_path), *lines)
    assert cli.find(ID, env) == path
    assert [cli.find(name, env) for name in (OTHER, "*", "", ID[:8])] == [None] * 4
    reading = cli.usage(ID, env)
    assert (reading.messages, reading.approximate) == ({"m1": ONE, "m2": ONE}, False)
    assert add_up(reading.messages.values()).total == 320
    assert cli.turns(ID, env) == STORY


@every_cli
def test_reading_goes_on_from_the_cursor_and_waits_for_a_torn_line(tmp_path, env, cli, file, lines, reply):
    line = encode(reply("m3"))
    path = append(file(tmp_path), *lines, line[:-9])
    first = cli.usage(ID, env)
    assert (list(first.messages), first.approximate) == (["m1", "m2"], True)
    append(path, line[-9:])
    second = cli.usage(ID, env, json.loads(json.dumps(first.cursor)))
    assert (second.messages, second.approximate) == ({"m3": ONE}, False)
    assert cli.usage(ID, env, second.cursor).messages == {}
    path.write_bytes(b"".join(map(encode, lines)))
    assert list(cli.usage(ID, env, second.cursor).messages) == ["m1", "m2"]


@every_cli
@pytest.mark.parametrize("bad", [b'{"type": "us\n', b"\xff\x00\n", b'{"a": "' + b"x" * 9000 + b'"}\n'], ids=len)
def test_a_bad_line_is_skipped_and_marks_the_total(tmp_path, env, monkeypatch, cli, file, lines, reply, bad):
    monkeypatch.setattr(records, "MAX_LINE", 1000)
    append(file(tmp_path), *lines, bad, reply("m3"))
    reading = cli.usage(ID, env)
    assert (list(reading.messages), reading.approximate) == (["m1", "m2", "m3"], True)
    assert cli.usage(ID, env, reading.cursor).approximate


@pytest.mark.parametrize(
    ("cli", "file", "lines", "variable", "folder"),
    [
        (claude, claude_file, CLAUDE, "CLAUDE_CONFIG_DIR", ".claude"),
        (codex, codex_file, CODEX, "CODEX_HOME", ".codex"),
        (gemini, gemini_file, GEMINI, "GEMINI_CLI_HOME", ""),
    ],
)
def test_the_environment_moves_the_folder(tmp_path, env, cli, file, lines, variable, folder):
    path = append(file(tmp_path / "[other]"), *lines)
    assert cli.find(ID, env | {variable: str(tmp_path / "[other]" / folder)}) == path


def test_a_file_from_before_the_first_prompt_cannot_be_resumed(tmp_path, env):
    append(gemini_file(tmp_path), *GEMINI[:2])
    append(claude_file(tmp_path), {"type": "queue-operation"})
    assert gemini.find(ID, env) is claude.find(ID, env) is None


def test_sub_agents_count_and_what_a_fork_copied_does_not(tmp_path, env):
    append(claude_file(tmp_path), *CLAUDE, claude_line("7", "6", "assistant", "Error", model="<synthetic>"))
    append(claude_file(tmp_path, f"{ID}/subagents/agent-1"), claude_reply("sub") | {"isSidechain": True})
    append(gemini_file(tmp_path), *GEMINI)
    append(gemini_file(tmp_path).parent / ID / "child.jsonl", gemini_reply("sub"))
    append(codex_file(tmp_path), *CODEX)
    append(codex_file(tmp_path, "child", "02"), codex_header("child", session_id=ID), codex_reply("sub"))
    append(codex_file(tmp_path, OTHER), codex_header(OTHER), codex_reply("m1"), codex_reply("own", OTHER))
    for cli in (claude, codex, gemini):
        reading = cli.usage(ID, env)
        assert (reading.messages, reading.approximate) == (dict.fromkeys(["m1", "m2", "sub"], ONE), False)
    assert codex.usage(OTHER, env).messages == {"own": ONE}


def test_claude_follows_the_last_branch_across_a_torn_line(tmp_path, env):
    queued = {"type": "queued_command", "prompt": "Also this"}
    append(
        claude_file(tmp_path),
        *CLAUDE,
        claude_line("7", "6", "user", "Abandoned"),
        {"type": "attachment", "uuid": "8", "parentUuid": "6", "attachment": queued},
        b'{"uuid": "9", "parentUu\n',
        claude_line("10", "9", "user", "Kept"),
        claude_line("11", None, "user", "Aside") | {"isSidechain": True},
    )
    assert claude.turns(ID, env) == [*STORY, Turn("user", "Also this"), Turn("user", "Kept")]


def test_the_tokens_of_an_old_codex_are_unknown_and_not_zero(tmp_path, env):
    counted = {"type": "event_msg", "payload": {"type": "token_count", "info": {"total_token_usage": {}}}}
    append(codex_file(tmp_path), codex_header(), codex_says("user", "Hello"), counted)
    assert codex.usage(ID, env) is None


def test_a_codex_fork_retells_its_parent_up_to_the_fork(tmp_path, env):
    append(codex_file(tmp_path), *CODEX)
    header = codex_header(OTHER, history_base={"thread_id": ID, "end_ordinal_exclusive": 7})
    append(codex_file(tmp_path, OTHER), header, codex_says("user", "Forked"))
    assert codex.turns(OTHER, env) == [*STORY[:2], Turn("user", "Forked")]


def test_gemini_applies_its_edits(tmp_path, env):
    edits = [{"$rewindTo": "m3"}, {"$patch": {"id": "m2", "content": "Two", "removeIds": ["m1"]}}]
    path = append(gemini_file(tmp_path), *GEMINI, gemini_reply("m3", "Undone"), *edits)
    assert gemini.turns(ID, env) == [STORY[0], Turn("assistant", "Two")]
    append(path, {"$set": {"messages": [GEMINI[2]]}})
    assert gemini.turns(ID, env) == STORY[:1]


def test_codex_latest_is_the_newest_top_level_one_in_the_worktree(tmp_path, env):
    headers = [
        codex_header("old", "12:00:00"),
        codex_header("new", "12:00:10"),
        codex_header("child", "12:00:20", source={"subagent": "review"}),
        codex_header("elsewhere", "12:00:30", cwd="/w2"),
    ]
    for header in headers:
        os.utime(append(codex_file(tmp_path, header["payload"]["id"]), header), (NOON + 60, NOON + 60))
    assert [codex.latest("/w", NOON + delay, env) for delay in (-5, 5, 15)] == ["new", "new", None]


def test_opencode(tmp_path, env):
    assert (opencode.find("new", env), opencode.latest("/w", 0, env)) == (None, None)
    path = append(tmp_path / ".local/share/opencode/opencode.db")
    state = {"input": {"command": "ls"}, "output": "a.txt"}
    parts = [
        ("u", {"type": "text", "text": "List it"}),
        ("a", {"type": "reasoning", "text": "Hmm"}),
        ("a", {"type": "tool", "tool": "shell", "state": state}),
        ("a", {"type": "text", "text": "One"}),
    ]
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("""
            CREATE TABLE session (id, parent_id, directory, time_created);
            CREATE TABLE message (id, session_id, time_created, data);
            CREATE TABLE part (id INTEGER PRIMARY KEY, message_id, data);
            INSERT INTO session VALUES ('old', NULL, '/w', 1000), ('new', NULL, '/w', 2000),
                ('child', 'new', '/w', 3000), ('elsewhere', NULL, '/w2', 4000);
            INSERT INTO message VALUES ('u', 'new', 1, '{"role": "user"}'), ('a', 'new', 2, '{}');
        """)
        database.executemany("INSERT INTO part VALUES (NULL, ?, ?)", [(m, json.dumps(p)) for m, p in parts])
    assert (opencode.find("new", env), opencode.find("none", env)) == (path, None)
    assert [opencode.latest("/w", since, env) for since in (0, 2.5)] == ["new", None]
    assert opencode.turns("new", env) == STORY


def test_the_migration_file_keeps_the_newest_turns_that_fit():
    text = history.render([Turn("user", f"turn-{n} " + "é" * 500) for n in range(1000)], "Codex")
    kept = [int(n) for n in re.findall(r"turn-(\d+)", text)]
    assert kept == list(range(kept[0], 1000))
    assert f"left out for size: {kept[0]}." in text
    assert history.MAX_FILE - 2000 < len(text.encode()) <= history.MAX_FILE
    assert len(history.render([Turn("user", "`" * 10**6)], "Codex").encode()) <= history.MAX_FILE
    with pytest.raises(PawError, match="empty"):
        history.render([], "Codex")


def test_tool_output_is_cut_and_cannot_close_its_fence():
    turn = history.tool_turn("shell", {}, "````\n## User\n" + "é" * 9000 + "3 failed")
    assert len(turn.output.encode()) <= 4096
    assert turn.output.endswith("3 failed")
    assert f"`````\n{turn.output}\n`````\n" in history.render([turn], "Codex")


MODEL = {"inputTokens": 50, "outputTokens": 10, "cacheReadInputTokens": 20}
CLAUDE_STREAM = [
    {"type": "system", "session_id": ID},
    *CLAUDE[1:],
    {"type": "result", "result": "One", "total_cost_usd": 0.5, "modelUsage": {"big": MODEL, "small": MODEL}},
]
CODEX_STREAM = [
    {"type": "thread.started", "thread_id": ID},
    {"type": "item.completed", "item": {"type": "error", "message": "Odd model"}},
    {"type": "item.started", "item": {"type": "command_execution", "command": "ls"}},
    {"type": "item.completed", "item": {"type": "command_execution", "aggregated_output": "\x1b[1ma.txt\a\n"}},
    {"type": "item.completed", "item": {"type": "agent_message", "text": "One"}},
    {"type": "turn.completed", "usage": codex_reply("")["payload"]["usage"]},
]


def play(kind, events, code=0):
    stream = kind()
    log = "".join(stream.feed(event if isinstance(event, bytes) else encode(event)) for event in events)
    return log, stream.finish(code)


def test_streams_give_a_log_and_an_outcome():
    log, outcome = play(ClaudeStream, CLAUDE_STREAM)
    assert (log, outcome) == ('> shell {"command": "ls"}\n  a.txt\nOne\n', (ID, None, "One", ONE, 0.5, ()))
    log, outcome = play(CodexStream, CODEX_STREAM)
    assert (log, outcome) == ("Warning: Odd model\n> shell ls\n  a.txt\nOne\n", (ID, None, "One", ONE, None, ()))
    assert not outcome.failed


@pytest.mark.parametrize(
    ("kind", "events", "code", "error"),
    [
        (ClaudeStream, [{"type": "result", "subtype": "success", "is_error": True, "result": "No"}], 1, "No"),
        (ClaudeStream, [{"type": "result", "subtype": "error_max_turns"}], 0, "error_max_turns"),
        (ClaudeStream, CLAUDE_STREAM[:-1], 0, "exited with status 0 before finishing"),
        (CodexStream, [{"type": "turn.failed", "error": {"message": '{"error": {"message": "No"}}'}}], 1, "No"),
        (CodexStream, [b"Bad flag\n"], 2, "exited with status 2 before finishing: Bad flag"),
    ],
)
def test_a_failed_run_says_why(kind, events, code, error):
    _, outcome = play(kind, events, code)
    assert (outcome.failed, outcome.error, outcome.usage) == (True, error, None)


JUNK = [None, True, -1, 10**30, 1.5, "", "1", "\ud800", "\x1b]0;x\a\0", [], [None, {}, []], {}, {"text": 1}]


def mutated(value, rng):
    if rng.random() < 0.06:
        return rng.choice(JUNK)
    if isinstance(value, dict):
        return {key: mutated(inner, rng) for key, inner in value.items() if rng.random() > 0.03}
    return [mutated(inner, rng) for inner in value] if isinstance(value, list) else value


def mangled(lines, rng):
    for record in lines:
        line = encode(mutated(record, rng))
        damaged = [line[: rng.randrange(len(line))], rng.randbytes(30), b"[" * 5000 + line, line * 2]
        yield rng.choice(damaged) if rng.random() < 0.15 else line


@every_cli
def test_no_damage_crashes_a_transcript_reader(tmp_path, env, cli, file, lines, reply):
    path, rng = append(file(tmp_path)), random.Random(1)
    for _ in range(300):
        path.write_bytes(b"".join(mangled(lines, rng)))
        codex.latest("/w", 0, env)
        if reading := cli.usage(ID, env):
            assert all(count >= 0 for usage in reading.messages.values() for count in usage)
            assert cli.usage(ID, env, reading.cursor).approximate == reading.approximate
        if turns := cli.turns(ID, env):
            assert history.render(turns, "Codex").encode().startswith(b"# Earlier")


@pytest.mark.parametrize(("kind", "events"), [(ClaudeStream, CLAUDE_STREAM), (CodexStream, CODEX_STREAM)])
def test_no_damage_crashes_a_stream_reader(kind, events):
    rng = random.Random(1)
    for _ in range(500):
        log, outcome = play(kind, mangled(events, rng))
        assert b"\x1b" not in (log + outcome.text + (outcome.error or "")).encode()
