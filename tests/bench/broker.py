"""Helper calls, hooks, publishing and idle cost, with 25 idle agents waiting for mail."""

import json
import os
import selectors
import socket
import sqlite3
import statistics
import time

import psutil

from paw.state.migrations import MIGRATIONS
from tests.bench import kit
from tests.broker.client import broker_process, owner
from tests.world import PAW, wait_for

# Stands in for an idle Claude Code: it ends a turn, leaves its hook waiting for mail, and shows its input box.
IDLE = """env >"$DUMMY_RECORDS/${PWD##*/}.env"
echo {} | sh "$GIT_PAW_HOOK" stop; echo {} | sh "$GIT_PAW_HOOK" wait &
printf '❯ '; cat >/dev/null"""
STATUS = {"type": "agent.status", "agent_id": "load-1", "payload": {"status": "working", "message": "x" * 80}}


def publishing(client, seconds=3, clients=8):
    """Publishes a second and the 99th percentile in ms, over connections that each wait for their answer."""
    body = json.dumps(STATUS)
    head = f"POST {client.parts.path}/publish HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()
    waits, sent, end = [], {}, time.perf_counter() + seconds
    with selectors.DefaultSelector() as selector:
        for _ in range(clients):
            connection = socket.create_connection((client.parts.hostname, client.parts.port))
            selector.register(connection, selectors.EVENT_READ)
            sent[connection] = time.perf_counter()
            connection.sendall(request)
        while time.perf_counter() < end:
            for key, _ in selector.select(5):
                assert key.fileobj.recv(4096).startswith(b"HTTP/1.1 202")
                waits.append(time.perf_counter() - sent[key.fileobj])
                sent[key.fileobj] = time.perf_counter()
                key.fileobj.sendall(request)
    for connection in sent:
        connection.close()
    return len(waits) / seconds, sorted(waits)[int(len(waits) * 0.99)] * 1000


def fill_log(world, count):
    [path] = world.home.glob("**/git-paw/repos/*/state.db")
    with sqlite3.connect(path, timeout=60) as db:
        db.create_function("writer_format", 0, lambda: len(MIGRATIONS))  # the database refuses a writer without it
        row = (time.time(), "agent.status", "load-1", None, json.dumps(STATUS))
        db.executemany("INSERT INTO messages (at, type, sender, recipient, envelope) VALUES (?,?,?,?,?)", [row] * count)
    db.close()
    os.sync()  # or the disk would still be writing all that


def busy_rows(world, tree, env, note):
    helper = kit.command(world, [".git-paw/scripts/broker.sh", "status", "working on it"], tree, env)
    yield kit.against_python(f"helper call{note}", world, helper, 1.5)
    hook = kit.command(world, ["sh", env["GIT_PAW_HOOK"], "stop"], tree, env, b'{"hook_event_name": "Stop"}')
    yield kit.against_python(f"hook{note}", world, hook, 1.5)
    rate, p99 = map(statistics.median, zip(*(publishing(owner(world)) for _ in range(3)), strict=True))
    yield kit.Row(f"publish, 8 clients{note}", f"{rate:,.0f} a second", "", "1,500", rate >= 1500)
    yield kit.limit(f"publish, 99th percentile{note}", p99, 10, "ms")


def rows():
    with kit.machine() as world:
        world.program("claude", IDLE)
        tree, *_ = world.start(*(f"n-{at}" for at in range(25)), args=["--cli", "claude"])
        wait_for(lambda: {entry["state"] for entry in world.agents().values()} == {"idle"})
        broker = broker_process(world)
        wait_for(lambda: len(broker.net_connections()) > 25)
        time.sleep(5)  # start-up is not idleness
        server = psutil.Process(int(world.tmux("display", "-p", "#{pid}")))
        pids = [process.pid for process in (server, *server.children(recursive=True))]
        before = kit.cpu_seconds(pids)
        time.sleep(20)
        yield kit.limit(
            "idle: broker, dashboard, hooks and tmux", (kit.cpu_seconds(pids) - before) * 5, 1, "% of a core"
        )
        yield kit.limit("idle: broker memory", broker.memory_info().rss / 1e6, 60, "MB")
        lines = (world.records / f"{tree.name}.env").read_text().splitlines()
        env = dict(line.split("=", 1) for line in lines if line.startswith("GIT_PAW_"))
        yield from busy_rows(world, tree, env, "")
        client, killed = owner(world), time.perf_counter()
        broker.kill()
        broker.wait(10)
        wait_for(client.is_up)
        yield kit.limit("broker back after kill -9", time.perf_counter() - killed, 2, "s")
        world.paw("broker", "stop")
        fill_log(world, 1_000_000)
        world.paw("broker", "start")
        yield from busy_rows(world, tree, env, ", a million messages")
        yield kit.against_python("status, a million messages", world, kit.command(world, [*PAW, "status"]), 6)
