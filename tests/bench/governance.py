"""Governance commands beside a short and a long audit log, and the pre-edit hook through the broker."""

import json
import subprocess

from paw.caws import chain, log
from tests.bench import kit
from tests.caws.examples import SPEC, SPEC_FILE
from tests.world import PAW, wait_for

# Stands in for a CLI, and leaves its environment for the hook to be called with.
RECORDING = 'env >"$DUMMY_RECORDS/draft"; mv "$DUMMY_RECORDS/draft" "$DUMMY_RECORDS/env"; exec cat </dev/tty >/dev/null'
EVIDENCE = {"command": "pytest", "exit_code": 0}
RECORD = ["evidence", "record", "--type", "test", "--spec", "AUTH-1", "--data", json.dumps(EVIDENCE)]


def grow_log(world, count):
    """To this many events, soundly chained."""
    path = world.repo / log.FILE
    last = json.loads(path.read_bytes().splitlines()[-1])
    body = {key: last[key] for key in ("event", "ts", "actor", "spec_id", "data")}
    with open(path, "a") as file:
        while last["seq"] < count:
            last = chain.sealed(body, last)
            print(json.dumps(last), file=file)


def command_rows(world, tree, count):
    world.paw(*RECORD)
    grow_log(world, count)
    for path, kind in (("src/auth/login.py", "folder"), ("tests/unit/test_login.py", "glob")):
        check = kit.command(world, [*PAW, "scope", "check", path], tree)
        yield kit.against_python(f"scope check by a {kind}, {count:,} events", world, check, 10, runs=15)
    record = kit.command(world, [*PAW, *RECORD], tree)
    yield kit.against_python(f"evidence record, {count:,} events", world, record, 10, runs=15)


def hook_rows(world, tree):
    wait_for((world.records / "env").exists)
    lines = (world.records / "env").read_text().splitlines()
    env = dict(line.split("=", 1) for line in lines if line.startswith("GIT_PAW_"))
    hook = ["sh", env["GIT_PAW_HOOK"], "guard"]
    for path, verdict in (("src/auth/login.py", "admits"), ("src/cart.py", "refuses")):
        edit = {"hook_event_name": "PreToolUse", "cwd": str(tree), "tool_name": "Edit"}
        payload = json.dumps(edit | {"tool_input": {"file_path": path}}).encode()
        said = subprocess.check_output(hook, input=payload, cwd=tree, env=world.env | env)
        assert b"outside the scope" in said if verdict == "refuses" else not said.strip(), said
        call = kit.command(world, hook, tree, env, payload)
        yield kit.against_python(f"pre-edit hook that {verdict}", world, call, 1.5)


def rows():
    with kit.machine() as world:
        world.program("claude", RECORDING)
        world.paw("init", "--governance")
        world.write({SPEC_FILE: SPEC})
        world.git("add", "-A")
        world.git("commit", "-qm", "Govern")
        world.paw("start", "--from-all-specs", "--specs-format", "caws", "--cli", "claude")
        [tree] = (path for path in world.base.glob("**/*AUTH-1") if (path / ".git").is_file())
        for count in (10, 100_000):
            yield from command_rows(world, tree, count)
        world.paw("evidence", "verify")
        yield from hook_rows(world, tree)
