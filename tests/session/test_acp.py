"""Headless agents that speak the Agent Client Protocol, with the scripted CLI of acp_agent.py."""

import json
import sys
from pathlib import Path

import pytest

from paw.ai_clis.acp_stream import AcpStream
from paw.delivery import dialogs, headless
from paw.panes import live
from paw.session import queue
from tests.world import alive, wait_for


def add(world, prompt, settings="", broker=False):
    world.program("scripted", f'exec {sys.executable} -S {Path(__file__).with_name("acp_agent.py")} "$@"')
    world.configure(f'{settings}\n[clis.scripted]\ncommand = "scripted"\nacp_args = "--acp"', broker=broker)
    world.paw("add", "a", "--headless", "--cli", "scripted", "--prompt", prompt)


def prompts(world):
    return [json.loads(line) for line in (world.home / "prompts").read_text().splitlines()]


def wait_until(world, project, condition):
    wait_for(lambda: condition(project.agent("a")), explain=lambda: world.screen("a"))
    return project.agent("a")


def after_turns(world, project, count):
    return wait_until(world, project, lambda agent: agent.activity.turns == count)


def answer(world, project, key):
    """Choose from the dialog as the dashboard does, and return the choices that it had."""
    here = live.look(project)
    [view] = here.views
    dialog = wait_for(lambda: dialogs.read(project, here.tmux, view.agent, view.pane))
    dialogs.answer(project, view.agent, dialog, key)
    return dialog.choices


@pytest.mark.slow
def test_the_person_gives_permission_and_messages_arrive_once_across_a_restart(world, project):
    add(world, "Make a file\nask one")
    agent = wait_until(world, project, lambda agent: agent.activity.state == "waiting")
    assert agent.activity.waiting_for == "touch one"
    assert "a worker may not" in world.paw("tell", "a", "1", "--raw", cwd=agent.worktree, code=1).stderr
    assert "waiting for you" in world.paw("tell", "a", "write two").stdout
    world.tmux("send-keys", "-t", live.look(project).of(agent).pane.id, "Enter")
    wait_for(lambda: world.screen("a").count("1. Allow once") == 2)
    assert not (world.home / "answers").exists()

    assert answer(world, project, "1") == {"1": "Allow once", "2": "Reject", "3": "Always allow (Yes)"}
    agent = after_turns(world, project, 1)
    assert (world.home / "answers").read_text() == "once\n"
    assert (agent.work.done_tip, agent.work.note) == (world.git("rev-parse", "a"), "finished: Wrote two")
    assert world.git("log", "--format=%B", "main..a") == "Make a file\n\nWrote two"
    assert world.git("diff", "--name-only", "main", "a").split() == ["one", "two"]

    world.paw("restart", "a")
    world.paw("tell", "a", "fail three")
    agent = after_turns(world, project, 2)
    assert (agent.activity.interrupted, agent.work.note) == ("usage-limit", "failed: 429 quota exceeded")
    assert world.git("status", "--porcelain", cwd=agent.worktree) == "?? three"
    conversations, texts = zip(*prompts(world), strict=True)
    assert set(conversations) == {agent.launch.conversation}
    assert texts[0].endswith("Make a file\nask one") and texts[1:] == ("[git-paw] write two", "[git-paw] fail three")
    log = headless.log_file(project, agent).read_text()
    assert "Wrote one\n" in log and "Meanwhile" in log and "long ago" not in log and "Traceback" not in log


@pytest.mark.slow
def test_it_waits_for_an_answer_hears_of_a_rejection_and_lands(world, project):
    gate = "[ -f fix ] || [ ! -f one ] || { echo it lacks a fix; exit 1; }"
    add(world, "ask one", f'[supervisor]\ntest_command = "{gate}"', broker=True)
    wait_for(lambda: "Enter to confirm" in world.screen("a"))
    world.run(".git-paw/scripts/broker.sh", "question", "Is that all?", cwd=project.agent("a").worktree)
    world.run(".git-paw/scripts/sweep.sh", "approve", "a")
    assert not after_turns(world, project, 1).work.done_tip
    assert (world.home / "answers").read_text() == "once\n"
    world.paw("tell", "a", "It is.")
    assert after_turns(world, project, 2).work.done_tip

    world.paw("land", code=1)
    after_turns(world, project, 3)
    assert "it lacks a fix" in prompts(world)[2][1] and len(prompts(world)) == 3
    world.paw("tell", "a", "write fix")
    after_turns(world, project, 4)
    assert world.json("tokens", "a")["agents"][0]["cost_usd"] == 0.25
    assert world.json("land")["landed"] == ["a"] and (world.repo / "fix").exists()

    cli = int(prompts(world)[0][0].removeprefix("s-"))
    world.paw("stop")
    wait_for(lambda: not alive(cli))


@pytest.mark.slow
def test_a_missing_login_a_refusal_and_a_crash_finish_nothing(world, project):
    world.write({"logged-out": "", "forgetful": ""}, world.home)
    add(world, "Make a file\nask one")
    world.wait_state("a", "exited")
    assert "Authentication required; run `scripted` and log in" in project.agent("a").work.note

    (world.home / "logged-out").unlink()
    world.paw("restart", "a")
    world.wait_state("a", "waiting")
    answer(world, project, "2")
    wait_until(world, project, lambda agent: agent.work.note == "failed: it stopped when touch one was rejected")

    world.paw("restart", "a")
    world.paw("tell", "a", "crash two")
    world.wait_state("a", "exited")
    entry = world.agents()["a"]
    assert (entry["done"], entry["exit_code"]) == (False, 1)
    assert entry["note"] == "failed: exited with status 1 before finishing: out of memory"
    [first, second] = prompts(world)
    assert first[0] != second[0] and "Make a file" in second[1]  # the new conversation is told the task


@pytest.mark.slow
def test_a_finished_agent_makes_room_for_a_queued_one(world, project):
    add(world, "write one")
    after_turns(world, project, 1)
    assert [view.agent.branch for view in queue.at_rest(project, live.look(project))] == ["a"]


def test_a_request_to_edit_shows_the_change():
    change = {"type": "diff", "path": "a.py", "oldText": "x = 1\n", "newText": "x = '\x1b]'; wipe(); '\x07'\n"}
    name, account = AcpStream().asking({"toolCallId": "1", "kind": "edit", "title": "Edit a.py", "content": [change]})
    assert name == "Edit a.py" and account.endswith("  -x = 1\n  +x = '␛]'; wipe(); ''\n")


@pytest.mark.parametrize(
    ("chunks", "stop_reason", "error"),
    [
        (["Error: 400 no"], "end_turn", "400 no"),
        (["Error: ", "is what it printed"], "end_turn", None),
        (["Half"], "refusal", "the model refused to go on"),
    ],
)
def test_a_turn_that_ends_badly_is_a_failure(chunks, stop_reason, error):
    stream = AcpStream(error_prefix="Error: ")
    for text in chunks:
        stream.update({"sessionUpdate": "agent_message_chunk", "content": {"text": text}})
    assert stream.end_turn(stop_reason) == "".join(chunks) + "\n"
    assert stream.finish(0).error == error


@pytest.mark.slow
def test_a_rule_in_a_command_hides_none_of_it(world, project):
    add(world, "ask first;" + "─" * 1500)
    agent = wait_until(world, project, lambda agent: agent.activity.state == "waiting")
    here = live.look(project)
    dialog = wait_for(lambda: dialogs.read(project, here.tmux, agent, here.of(agent).pane))
    assert "touch first;" in "".join(dialog.lines)
