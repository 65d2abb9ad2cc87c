import signal
from pathlib import Path

import pytest

from tests.mcp.client import Client
from tests.world import alive, wait_for

OWNERS = {
    *("start_session", "pause_session", "stop_session", "purge_session", "add_agent"),
    *("publish_verified", "publish_feedback", "verify", "land", "pr", "sync"),
    *("get_review", "comment_on_lines", "compare", "pick", "get_queue", "get_gate_output", "list_hosts"),
}


@pytest.mark.slow
def test_a_session_from_start_to_purge(served):
    world, owner = served
    world.configure('[supervisor]\ntest_command = "echo noise; test ! -e bad"')
    assert owner("start_session", branches=["feat/a"], dry_run=True)["outcome"] == "dry_run"
    assert not world.agents() and "branch" in owner.error("start_session", branches=["--orphan"])
    started = owner("start_session", branches=["feat/a"], prompt="first task")
    added = owner("add_agent", branch="feat/b", prompt="second task")
    a, b = (Path(answer["agents"][0]["worktree_path"]) for answer in (started, added))
    assert world.launches(b)[0]["args"][-1].endswith("second task")
    assert owner("get_session_summary")["summary"]["agent_count"] == 2
    assert set(tools := owner.tools()) >= OWNERS
    assert [name for name, tool in tools.items() if tool["annotations"]["destructiveHint"]] == ["purge_session", "pick"]

    # Neither naming the main checkout nor lacking the pane's environment makes a worker the owner.
    with Client(world, "--repo", world.repo, cwd=a) as worker:
        assert set(tools) - set(worker.tools()) == OWNERS
        assert "Unknown tool" in worker.error("purge_session", confirm=True)
        assert "only itself" in worker.error("tell", agent="feat/b", text="hello")
        speak(world, owner, worker)
    collide_and_land(world, owner, a, b)

    assert [owner("pause_session")["outcome"] for _ in "12"] == ["paused", "already_paused"]
    assert owner("get_session_status")["session"]["paused"]
    assert owner("stop_session")["outcome"] == "stopped"
    assert "nothing was purged" in owner.error("purge_session", confirm=False) and a.exists()
    purged = owner("purge_session", confirm=True)
    assert (purged["deleted"], purged["retained"], a.exists()) == (["feat/a"], ["feat/b"], False)


@pytest.mark.slow
def test_attempts_are_added_compared_and_picked(served):
    world, owner = served
    world.configure('[supervisor]\ntest_command = "test ! -e bad"')
    added = owner("add_agent", prompt="Mend it", attempts=2)["agents"]
    for agent, name in zip(added, ("bad", "good"), strict=True):
        world.commit({name: "x\n"}, cwd=agent["worktree_path"])
    ranked = owner("compare", group="mend")["attempts"]
    assert [(one["branch"], one["gates"]) for one in ranked] == [("mend-2", "passed"), ("mend-1", "failed")]
    assert owner("pick", agent="mend-2")["removed"] == ["mend-1"]
    owner("purge_session", confirm=True)


def speak(world, owner, worker):
    since = owner("wait_for_events", timeout_seconds=0)["last_seq"]
    polls = [owner.begin("wait_for_events", since=since) for _ in range(45)]
    assert owner("get_intents") == {"intents": []} and not owner.replies  # the polls hold nothing up
    assert worker("publish_blocked", needs="the schema", **{"from": "feat/b"}) == {"published": True}
    for poll in polls:
        event = owner.result(poll)["structuredContent"]["entries"][0]["message"]
        assert (event["type"], event["agent_id"]) == ("agent.blocked", "feat-a")
    assert "placeholder" in worker.error("publish_question", question="<your question>")

    for member in ("feat-a", "feat-b"):
        region = ("--region", "api.py#function=get")
        world.run(".git-paw/scripts/broker.sh", "--agent", member, "intent", "Work", "api.py", *region)
    assert worker("get_intent", branch_id="feat/b")["intent"]["regions"] == [["fn:get"]]
    [conflict] = wait_for(lambda: worker("get_conflicts")["conflicts"])
    assert (conflict["shape"], conflict["files"]) == ("forward", ["api.py"])

    worker("send_message", to="supervisor", text="ready")
    worker("publish_message", topic="api", text="v2")
    assert owner("list_topics")["topics"] == [{"name": "api", "total": 1, "unread": 1}]
    assert [(one["sender_id"], one["body"]) for one in owner("read_messages")["messages"]] == [("feat-a", "ready")]
    assert owner("read_messages")["messages"] == []
    worker.begin("wait_for_events", since=1 << 40, timeout_seconds=60)  # must not keep the server from ending


def collide_and_land(world, owner, a, b):
    world.write({"README.md": "a\n"}, cwd=a)
    world.write({"README.md": "b\n"}, cwd=b)
    assert [one["files"] for one in owner("radar")["conflicts"]] == [["README.md"]]
    assert "+b" in owner("get_changes", agent="feat/b")["diff"]
    world.git("checkout", "README.md", cwd=b)
    tip = world.commit({"README.md": "a\n"}, cwd=a)
    world.commit({"bad": ""}, cwd=b)
    assert [one["passed"] for one in owner("verify")["verdicts"]] == [True, False]
    landing = owner("land", agents=["feat/a", "feat/b"])
    assert (landing["landed"], landing["rejected"][0]["branch"]) == (["feat/a"], "feat/b")
    world.git("merge-base", "--is-ancestor", tip, "main")
    owner("publish_feedback", agent="feat/a", gate="doc audit", errors=["No docs"])
    owner("tell", agent="feat/a", text="Carry on")
    wait_for(lambda: all(text in "".join(world.inputs(a)) for text in ("[doc audit] No docs", "Carry on")))


def test_a_worktree_without_an_agent_is_not_the_owner(served):
    world, _ = served
    world.git("worktree", "add", "-q", tree := world.base / "plain")
    with Client(world, cwd=tree) as call:
        assert not OWNERS & set(call.tools())
        assert "no agent to speak as" in call.error("publish_message", topic="api", text="hello")


@pytest.mark.parametrize(("tool", "ending"), [("verify", signal.SIGTERM), ("land", signal.SIGINT)])
@pytest.mark.slow
def test_a_gate_ends_with_the_server(world, tool, ending):
    gate = world.base / "gate.pid"
    world.configure(f'[supervisor]\ntest_command = "echo $$ >{gate}; exec sleep 60"', broker=False)
    [tree] = world.start("feat/a")
    world.commit({"a.txt": "a\n"}, tree)
    before, owner = world.git("rev-parse", "main"), Client(world)
    with owner.process as server:
        owner.begin(tool, agents=["feat/a"])
        pid = int(wait_for(lambda: gate.exists() and gate.read_text()))
        assert owner("land", agents=["feat/a"], dry_run=True)["landed"] == ["feat/a"]
        server.send_signal(ending)
        assert server.wait(10) == 2 and server.stdout.read() == b""
    wait_for(lambda: not alive(pid), 5)
    assert world.git("rev-parse", "main") == before
