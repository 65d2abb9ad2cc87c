"""True states and safe delivery, with the real CLIs."""

import time

import psutil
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
    if cli == "codex":  # it has a queue of its own
        assert told(world, "word-idle") == "delivered"
        model.wait_done("word-idle")
    else:
        assert told(world, "word-idle") == "queued"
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


def said_by_the_user(request, text):
    """Say whether the text reached the model once, as a user message of its own and not as a hook's output."""
    holding = [message for message in request.messages if text in message.text]
    return [(message.role, message.text.startswith("[git-paw] ")) for message in holding] == [("user", True)]


@pytest.mark.parametrize("cli", HOOKED)
def test_a_persons_words_are_user_messages_and_feedback_goes_by_hook(world, model, cli):
    world.settings(".claude/settings.json", {"permissions": {"allow": ["Bash"]}})
    [tree] = launch(world, cli, a=f"task-a {hold()} {write('a.txt', 'hi')}")
    sweep = ".git-paw/scripts/sweep.sh"
    model.wait_held()
    world.paw("tell", "a", "word-busy")
    world.run(sweep, "feedback-gate", "a", "testing", "word-machine")
    model.release()
    request = model.wait_done("word-busy", "word-machine")
    assert said_by_the_user(request, "word-busy")
    assert not said_by_the_user(request, "word-machine")

    world.wait_state("a", "idle")
    world.paw("tell", "a", "word-idle", "--wait")
    assert said_by_the_user(model.wait_done("word-idle"), "word-idle")

    world.run(".git-paw/scripts/broker.sh", "question", "May I?", cwd=tree)
    world.wait_state("a", "waiting")
    world.run(sweep, "answer", "a", "word-answer", "May I?")
    assert said_by_the_user(model.wait_done("word-answer"), "word-answer")
    world.pane("a").wait("word-answer")


@pytest.mark.parametrize("cli", HOOKED)
def test_an_overload_and_a_usage_limit_need_a_person_and_one_command_continues(world, model, cli):
    world.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
    no_retries = {"request_max_retries": 0, "stream_max_retries": 0}
    world.settings(".codex/config.toml", {"model_providers": {"scripted": no_retries}})
    failures = [(529, "api-error", "Overloaded"), (429, "usage-limit", "limit")]
    if cli == "gemini":  # it retries those two for minutes
        failures = [(400, "api-error", "Scripted failure")]
    launch(world, cli, a="task-a")
    model.wait_done("task-a")

    def row():
        return world.json("list")["agents"][0]

    for turn, (status, kind, words) in enumerate(failures, 1):
        model.script = lambda request, status=status: fail(status)
        world.paw("tell", "a", "more", "--wait")
        cut_off = wait_for(lambda: row()["interrupted"] and row(), explain=lambda: world.describe("a"))
        assert (cut_off["interrupted"], cut_off["needs_person"]) == (kind, True)
        assert words in cut_off["interruption_detail"]

        model.script = None
        world.paw("continue")
        wait_for(lambda turn=turn: model.count("was cut off by") == turn)
        model.wait_done("was cut off by")
        world.wait_state("a", "idle")
        world.paw("tell", "a", f"check-{turn}", "--wait")
        model.wait_done(f"check-{turn}")
        assert not row()["needs_person"]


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
    assert not world.agents()["a"]["interrupted"]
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
    world.paw("tell", "a", "--file", "-", "--wait", input="long " * 25000)
    model.wait_done(".git-paw/messages/")
    assert {model.count(f"burst-{number}-x") for number in range(12)} == {1}


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_turn_that_a_reboot_cut_off_continues_in_its_conversation(world, model, cli):
    launch(world, cli, a=f"task-a {hold()}")
    model.wait_held()
    world.wait_state("a", "working")
    pane = psutil.Process(int(world.pane("a").show("#{pane_pid}")))
    cli_processes = [pane, *pane.children(recursive=True)]
    world.tmux("kill-server")
    wait_for(lambda: not psutil.wait_procs(cli_processes, 0)[1])  # while it shuts down, it could still end its turn
    model.release()
    world.wait_state("a", "stopped")
    assert "git paw continue" in world.paw("start").stdout
    world.wait_state("a", "idle", timeout=60)
    assert world.agents()["a"]["interrupted"] == "reboot"
    world.paw("continue")
    model.wait_done("task-a", "cut off by a reboot")
    wait_for(lambda: not world.agents()["a"]["interrupted"])
