"""broker.sh and hook.sh: by HTTP, through the spool, and with no broker at all."""

import json

import pytest

from tests.broker.client import owner
from tests.world import wait_for

HELPER = ".git-paw/scripts/broker.sh"


def payloads(world, kind):
    return [entry["message"]["payload"] for entry in owner(world).log(f"agent.{kind}")]


def test_the_verbs_know_their_agent_and_keep_text_as_text(world):
    a, b = world.start("feat/a", "feat/b")
    text = "-n 'quoted' $(date) \\ é\nsecond"
    assert world.run(HELPER, "status", text, cwd=a, env={"http_proxy": "http://127.0.0.1:1"}).stdout == ""
    world.run(HELPER, "intent", "Tidy", "x.py,y.py", "--region", "x.py#range=3-9", cwd=a)
    world.run(HELPER, "--agent", "feat/a", "blocked", "the schema", "feat/b", cwd=a)
    world.run(HELPER, "question", "-", cwd=a, input="Which one?\n")
    assert payloads(world, "status")[0]["message"] == text
    assert payloads(world, "intent")[0]["files"] == [
        {"path": "x.py", "regions": [{"kind": "range", "start_line": 3, "end_line": 9}]},
        "y.py",
    ]
    inbox = world.run(HELPER, "poll", cwd=b).stdout
    assert "--- agent.blocked from feat-a ---" in inbox and inbox.endswith("last_seq: 3\n")
    assert "may not speak" in world.run(HELPER, "--agent", "feat-b", "status", "x", cwd=a, code=1).stderr
    assert "placeholder" in world.run(HELPER, "question", "<your question>", cwd=a, code=2).stderr
    world.wait_state("feat/a", "waiting")
    assert world.agents()["feat/a"]["waiting_for"] == "question: Which one?"
    owner(world).publish("answer", "feat-a", sender="supervisor", answer="The \x1b[2Jfirst")
    assert world.inputs(a) == ["[git-paw] Answer from supervisor: The first"]
    world.wait_state("feat/a", "idle")


@pytest.mark.slow
def test_calls_made_while_paused_or_without_sockets_arrive_once(world):
    [tree] = world.start("feat/a")
    owner(world)
    (walled := world.base / "walled").mkdir()
    world.program("curl", "exit 7").rename(walled / "curl")
    sandbox = {"PATH": f"{walled}:{world.env['PATH']}"}
    world.write({"new.txt": "1"}, tree)
    assert "Committed" in world.run(HELPER, "commit", "Add it", cwd=tree, env=sandbox).stdout
    # This curl delivers the call and then reports failure, as when the broker dies before it answers.
    world.program("curl", 'PATH=${PATH#*:}; curl "$@"; exit 52').rename(walled / "curl")
    world.run(HELPER, "status", "twice-sent", cwd=tree, env=sandbox)
    world.paw("pause")
    assert "queued" in world.run(HELPER, "status", "while-paused", cwd=tree).stderr
    world.run(HELPER, "blocked", "missing-an-argument", cwd=tree)
    assert "no messages" in world.run(HELPER, "poll", cwd=tree).stdout
    world.paw("start")
    wait_for(lambda: "while-paused" in str(payloads(world, "status")))
    assert [one["message"] for one in payloads(world, "status") if one["message"]] == ["twice-sent", "while-paused"]
    assert "had been queued failed" in world.inputs(tree)[0]
    assert world.git("status", "--porcelain", cwd=tree) == ""


def test_commit_and_sync_run_no_hook_and_say_so(world):
    world.configure("", broker=False)
    [tree] = world.start("a")
    world.program("pre-commit", 'touch "$HOME/ran"').rename(world.repo / ".git/hooks/pre-commit")
    world.write({"README.md": "mine\n"}, tree)
    assert "uncommitted" in world.run(HELPER, "done", cwd=tree, code=1).stderr
    assert "pre-commit hook was skipped" in world.run(HELPER, "commit", "-m", "Mine", cwd=tree).stdout
    assert not (world.home / "ran").exists()
    world.commit({"README.md": "theirs\n"})
    assert "conflicts in: README.md" in world.run(HELPER, "sync", cwd=tree).stdout
    assert "conflict markers" in world.run(HELPER, "commit", "Merge", cwd=tree, code=1).stderr
    world.write({"README.md": "both\n"}, tree)
    world.run(HELPER, "commit", "Merge", cwd=tree)
    assert world.git("log", "-1", "--format=%an %P", "a").split()[::2] == ["Test", world.git("rev-parse", "main")]
    world.run(HELPER, "done", cwd=tree)
    assert world.agents()["a"]["done"]


def test_hooks_drive_the_state_and_carry_mail_and_two_agents_cannot_wake_each_other_for_ever(world):
    world.program("claude", 'exec dummy "$@"')
    a, _ = world.start("feat/a", "feat/b", args=["--cli", "claude"], env={"DUMMY_START": "cat"})
    boss, env = owner(world), world.launches(a)[0]["env"]

    def hook(verb, event, **fields):
        payload = json.dumps({"hook_event_name": event, "session_id": "talk-1", **fields})
        return world.run("sh", env["GIT_PAW_HOOK"], verb, env=env, input=payload).stdout

    hook("dialog", "PermissionRequest", tool_name="Bash", tool_input={"command": "rm -rf \x1b[1mx"})
    entry = world.agents()["feat/a"]
    assert (entry["state"], entry["waiting_for"], entry["cli_session_id"]) == (
        "waiting",
        "permission: rm -rf x",
        "talk-1",
    )
    boss.publish("feedback", "feat-a", sender="supervisor", errors=["fix it"])
    assert hook("tool", "PostToolUse", agent_id="a-sub-agent") == ""
    # This curl loses the reply, as when the broker answers too late.
    lossy = world.program("curl", 'PATH=${PATH#*:}; curl "$@" >/dev/null; exit 28')
    assert hook("tool", "PostToolUse") == ""
    lossy.unlink()
    wait_for(lambda: world.agents()["feat/a"]["queued_messages"])
    assert "fix it" in json.loads(hook("tool", "PostToolUse"))["hookSpecificOutput"]["additionalContext"]
    peer = type(boss)(world.launches(world.base / "shop-feat-b")[0]["env"]["GIT_PAW_BROKER_URL"])
    handed = 0
    for _ in range(12):
        peer.publish("feedback", "feat-a", sender="feat-b", errors=["ping"])
        handed += bool(hook("stop", "Stop"))
    assert handed == 10 and world.agents()["feat/a"]["queued_messages"] == 2
    hook("prompt", "UserPromptSubmit", prompt="carry on")
    assert hook("stop", "Stop").count("ping") == 2
    world.paw("pause")
    assert hook("dialog", "PermissionRequest", session_id="talk-2") == ""
    assert world.agents()["feat/a"]["cli_session_id"] == "talk-2"
