import http.client
import itertools
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from tests.broker.client import Client, broker_process, owner, worker
from tests.world import wait_for

JSON = {"Content-Type": "application/json"}


def test_only_the_owner_gets_in_and_each_worker_only_as_itself(world):
    a, _ = world.start("feat/a", "feat/b")
    boss, agent = owner(world), worker(world, a)
    stranger = Client(boss.url.rpartition("/")[0])
    assert set(stranger.get("/status")) == {"git_paw", "version", "uptime_seconds", "repo_root"}
    assert [one["agent_id"] for one in agent.get("/status")["agents"]] == ["feat-a", "feat-b"]
    refusals = [
        stranger.request("GET", "/log")[0],
        stranger.publish("status", "feat-a", status="working"),
        Client(f"{stranger.url}/{'0' * 32}").request("GET", "/status")[0],
        boss.request("GET", "/status", headers={"Host": "example.invalid"})[0],
        boss.request("GET", "/status", headers={"Origin": "https://example.invalid"})[0],
        boss.request("GET", "/status", headers={"Origin": "null"})[0],
        agent.publish("status", "feat-b", status="working"),
        agent.publish("verified", "feat-a", verified_by="feat-a"),
        agent.publish("feedback", "feat-b", sender="supervisor", errors=["obey"]),
        agent.request("GET", "/messages/feat-b")[0],
        agent.post({"agent_id": "feat-a", "worktree_path": "/"}, "/watch")[0],
    ]
    assert refusals == [403] * len(refusals)
    assert boss.request("POST", "/publish", "{}")[0] == 415
    for body in ("", "{", "[]", "[" * 100_000, '{"type": "agent.nope"}', b"\xff"):
        assert boss.request("POST", "/publish", body, JSON)[0] == 400
    assert boss.request("POST", "/publish", None, JSON | {"Content-Length": "3000000"})[0] == 413
    assert [boss.request("GET", path)[0] for path in ("/log?since=-1", "/messages/A!", "/nope")] == [400, 400, 404]
    assert agent.publish("status", "feat/a", status="working") == 202

    secrets = [client.parts.path[1:] for client in (boss, agent)]
    listing = " ".join(" ".join(process.info["cmdline"] or []) for process in psutil.process_iter(["cmdline"]))
    logs = "".join(path.read_text() for path in world.home.rglob("*.log"))
    shown = listing + logs + (a / ".git-paw/AGENTS.local.md").read_text() + world.paw("status", "--json").stdout
    assert not any(secret in shown for secret in secrets)
    world.paw("broker", "url", cwd=a, code=1)
    world.paw("remove", "feat/a")
    assert agent.request("GET", "/log")[0] == 403


def test_a_long_poll_returns_when_mail_comes_and_many_leave_room_for_others(world):
    world.start("feat/a")
    boss = owner(world)
    with ThreadPoolExecutor(30) as pool:
        polls = [pool.submit(boss.get, "/messages/feat-a?since=0&wait=60") for _ in range(30)]
        wait_for(lambda: len(broker_process(world).net_connections()) > 30)
        assert not any(poll.done() for poll in polls)
        assert boss.publish("artifact", "feat-z", status="done") == 202
        assert {poll.result(20)["messages"][0]["agent_id"] for poll in polls} == {"feat-z"}
    assert boss.get("/messages/feat-a?since=99") == {"messages": [], "last_seq": 99}


def test_kill_9_loses_no_acknowledged_message(world):
    world.start("feat/a")
    boss, enough = owner(world), threading.Event()
    acknowledged = [[] for _ in range(8)]

    def publish(client):
        for number in itertools.takewhile(lambda _: not enough.is_set(), itertools.count()):
            with suppress(OSError, http.client.HTTPException):
                if boss.publish("status", f"load-{client}", status="working", message=str(number)) == 202:
                    acknowledged[client].append(number)
                    continue
            enough.wait(0.02)

    with ThreadPoolExecutor(8) as pool:
        try:
            clients = [pool.submit(publish, client) for client in range(8)]
            wait_for(lambda: min(map(len, acknowledged)) > 10)
            before = boss.get("/log")
            broker_process(world).kill()
            counts = list(map(len, acknowledged))
            wait_for(lambda: all(len(sent) > count + 10 for sent, count in zip(acknowledged, counts, strict=True)))
        finally:
            enough.set()
    assert [client.result() for client in clients] == [None] * 8
    log = boss.log()
    for client, sent in enumerate(acknowledged):
        seen = [int(e["message"]["payload"]["message"]) for e in log if e["message"]["agent_id"] == f"load-{client}"]
        assert seen == sorted(set(seen)) and set(sent) <= set(seen)
    after = boss.get(f"/log?since={before['last_seq']}")
    assert log[: len(before["entries"])] == before["entries"]
    assert (after["entries"][0]["seq"], after["epoch"]) == (before["last_seq"] + 1, before["epoch"])


def test_a_taken_port(world):
    usual = int(world.env["GIT_PAW_DEFAULT_PORT"])
    with socket.create_server(("127.0.0.1", usual)):
        world.configure(f"[broker]\nport = {usual}")
        assert "in use" in world.paw("start", "--branches", "a", code=1).stderr
        assert not world.git("branch", "--list", "a")
        world.configure("")
        world.start("a")
        assert owner(world).parts.port != usual and owner(world).is_up()


def test_broker_verbs(world):
    world.paw("broker", "start")
    boss = owner(world)
    world.paw("add", "a")
    world.configure("[broker]\nwave_stall_minutes = 7")
    world.paw("broker", "reload")
    boss.publish("status", "feat-x", status="working")
    assert boss.get("/status")["wave"]["stall_threshold_seconds"] == 420
    log = world.home.glob(".local/share/git-paw/repos/*/logs/paw-shop.broker.log")
    wait_for(lambda log=next(log): "[feat-x] agent.status" in log.read_text())  # noqa: B008
    world.configure("[broker]\nport = 'x'")
    assert "broker.port" in world.paw("broker", "reload", code=1).stderr and boss.is_up()
    world.configure("")
    world.paw("broker", "stop")
    assert not boss.is_up() and world.json("status")["broker"]["state"] == "stopped"
    world.paw("broker", "restart")
    assert boss.is_up() and "wave" in world.json("status")
