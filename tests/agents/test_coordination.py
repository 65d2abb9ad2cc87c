"""True states and safe delivery, with the real CLIs."""

import time

import pytest

from tests.agents.steps import fail, hold, shell, write
from tests.agents.test_lifecycle import launch
from tests.agents.world import PERMISSION
from tests.world import wait_for

HOOKED = ["claude", "codex", "gemini"]


def told(world, text):
    return world.json("tell", "a", text)["deliveries"][0]["state"]


def follows(world, state, record_property):
    """Wait for a state whose cause has just been seen, and note in the report how long it took."""
    started = time.monotonic()
    world.wait_state("a", state)
    record_property(state, round(time.monotonic() - started, 2))


@pytest.mark.parametrize("cli", HOOKED)
def test_a_tell_arrives_once_whether_the_agent_is_busy_idle_or_blocked(world, model, cli, record_property):
    [tree] = launch(world, cli, a=f"task-a {hold()}")
    model.wait_held()
    follows(world, "working", record_property)
    assert told(world, "word-busy") == "queued"
    model.release()
    model.wait_done("word-busy")
    follows(world, "idle", record_property)

    pane = world.pane("a")
    pane.type("half a thought")
    if cli == "gemini":  # it has only the keyboard, so the message waits for the draft to go
        assert told(world, "word-idle") == "queued" and pane.shows("half a thought")
    else:
        assert told(world, "word-idle") == "delivered"
        model.wait_done("word-idle")
        assert pane.shows("half a thought")
    pane.press("C-u")
    model.wait_done("word-idle")
    world.wait_state("a", "idle")

    pane.submit(f"ask {shell('python3 -c pass >asked.txt', escalate=cli == 'codex')}")
    pane.wait(PERMISSION)
    follows(world, "waiting", record_property)
    wait_for(lambda: "asked.txt" in world.agents()["a"]["waiting_for"])
    assert told(world, "word-blocked") == "queued"
    assert world.paw("tell", "a", "second-blocked").stdout.startswith("a: queued, since it is waiting for you")
    assert pane.shows(PERMISSION) and not (tree / "asked.txt").exists()
    pane.approve()
    model.wait_done("word-blocked", "second-blocked")
    assert [model.count(f"word-{when}") for when in ("busy", "idle", "blocked")] == [1, 1, 1]
    assert not model.matching("half a thought")


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_state_is_corrected_where_hooks_stay_silent(world, model, cli):
    launch(world, cli, a=f"task-a {fail()}")
    model.wait_done("task-a")
    world.wait_state("a", "idle")
    world.paw("tell", "a", f"after-error {shell('python3 -c pass >x', escalate=cli == 'codex')}", "--wait")
    world.wait_state("a", "waiting", timeout=60)
    pane = world.pane("a")
    pane.wait(PERMISSION)
    pane.dismiss()
    world.wait_state("a", "idle")
    world.paw("tell", "a", "after-escape", "--wait")
    model.wait_done("after-escape")
    assert model.count("after-escape") == 1


def test_a_default_codex_reports_and_commits_from_inside_its_sandbox(world, model):
    helper = ".git-paw/scripts/broker.sh"
    steps = [write("a.txt", "hi"), shell("git commit -qam refused || echo git-was-blocked")]
    steps += [shell(f"{helper} {verb}") for verb in ("note halfway", "commit 'Add a'", "done")]
    [tree] = launch(world, "codex", a="task-a " + " ".join(map(str, steps)))
    results = "\n".join(model.wait_done("task-a").results)
    assert "git-was-blocked" in results and "Committed" in results
    assert world.git("log", "-1", "--format=%s", "a") == "Add a" and not world.git("status", "--porcelain", cwd=tree)
    assert (world.agents()["a"]["done"], world.agents()["a"]["note"]) == (True, "halfway")


def test_claude_takes_many_messages_in_a_row_and_a_broker_restart(world, model):
    launch(world, "claude", a="task-a")
    model.wait_done("task-a")
    for number in range(12):
        if number == 5:
            world.paw("broker", "restart")
        world.paw("tell", "a", f"burst-{number}-x", "--wait")
        model.wait_done(f"burst-{number}-x")
    world.paw("tell", "a", "long " * 5000, "--wait")
    model.wait_done(".git-paw/messages/")
    assert {model.count(f"burst-{number}-x") for number in range(12)} == {1}
