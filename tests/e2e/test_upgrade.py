"""A live session of the last release carries over whole when the program is replaced."""

import json
import sqlite3
from contextlib import closing

import psutil
import pytest

from tests.released import release
from tests.world import alive, wait_for

CONFIG = """
[supervisor]
test_command = "true"

[[trigger]]
name = "nightly"
schedule = { every = "24h" }
action = { type = "message", body = "hello", deliver = { topic = "news" } }
"""


def brokers(world):
    found = []
    for process in psutil.process_iter(["cmdline", "environ"]):
        environment = process.info["environ"] or {}
        if environment.get("TMUX_TMPDIR") == world.sockets and (process.info["cmdline"] or [""])[-1] == "__broker":
            found.append(process)
    return found


@pytest.mark.slow
def test_a_live_session_of_the_last_release_carries_over(world):
    old = release(world)
    world.configure(CONFIG)
    old("start", "--no-supervisor", "--branches", "landed,working,removed", "--prompt", "go")
    landed, working, removed = (world.base / f"shop-{name}" for name in ("landed", "working", "removed"))
    cli = world.launches(working)[0]
    before_landing = world.git("rev-parse", "main")
    world.commit({"landed.txt": "1"}, landed)
    old("land", "landed")
    world.write({"wip": "uncommitted"}, removed)
    old("remove", "removed", "--force")
    old("store", "put", "notes.md", "kept")
    old("msg", "send", "-q", "working", "mail from before")
    old("msg", "pub", "-t", "plans", "a plan from before")
    old("rename", "working", "ada")
    old("trigger", "pause", "nightly")
    triggers = json.loads(old("trigger", "list", "--json").stdout)
    [old_broker] = wait_for(lambda: brokers(world))
    database = next(world.home.glob("**/repos/*/state.db"))

    with closing(sqlite3.connect(database)) as opened_before:
        agents = world.agents()
        try:
            opened_before.execute("DELETE FROM records")
        except sqlite3.OperationalError:
            opened_before.rollback()
        else:
            raise AssertionError("a program of format 1 could still write")

    assert {branch: agent["name"] for branch, agent in agents.items()} == {"landed": None, "working": "ada"}
    assert agents["landed"]["state"] == "landed"
    wait_for(lambda: not alive(old_broker.pid))
    wait_for(lambda: ["PYTHONPATH" in broker.info["environ"] for broker in brokers(world)] == [False])
    assert "newer git-paw" in old("status", code=1).stderr

    assert alive(cli["pid"])
    pane = {"cwd": working, "env": cli["env"]}
    assert "mail from before" in world.run(".git-paw/scripts/broker.sh", "poll", **pane).stdout
    assert "a plan from before" in world.paw("msg", "sub", "-t", "plans").stdout
    assert world.paw("store", "get", "notes.md").stdout == "kept"
    assert world.json("trigger", "list") == triggers
    world.paw("tell", "ada", "a word from after")
    assert "a word from after" in world.inputs(working)[-1]
    world.paw("undo", "--land")
    assert world.git("rev-parse", "main") == before_landing
    world.paw("undo", "removed")
    assert (removed / "wip").read_text() == "uncommitted"
    world.commit({"work.txt": "1"}, working)
    world.run(".git-paw/scripts/broker.sh", "done", **pane)
    assert world.json("land")["landed"] == ["working"]
