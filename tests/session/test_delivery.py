"""Typing into CLIs that have no hooks."""

import sqlite3

import pytest

from paw.delivery.loop import Deliverer
from paw.mail import deliveries
from tests.world import wait_for


def told(world, text):
    return world.json("tell", "a", "--file", "-", input=text)["deliveries"][0]["state"]


@pytest.mark.parametrize("broker", [True, False])
def test_a_first_prompt_waits_out_a_trust_dialog(world, broker):
    world.configure("", broker=broker)
    [tree] = world.start("a", args=["--cli", "typed", "--prompt", "the task"], env={"DUMMY_DIALOG": "1"})
    world.wait_state("a", "waiting")
    assert world.agents()["a"]["waiting_for"] == "Do you trust this folder?"
    assert told(world, "and then") == "queued" and not world.events(tree, "answer")
    world.tmux("send-keys", "-t", world.agents()["a"]["pane_id"], "2")
    first, second = world.inputs(tree, 2)
    assert first.endswith("the task") and second == "[git-paw] and then"


@pytest.mark.slow
def test_a_message_is_one_whole_submission_and_spares_a_draft(world):
    [tree] = world.start("a", args=["--cli", "typed"])
    pane = world.agents()["a"]["pane_id"]
    world.wait_state("a", "idle")
    text = "-" + "\n".join(f"line {number}, do you want to go on? [y/N]" for number in range(80)) + ";"
    assert told(world, text + "\x1b[201~\r\n") == "delivered"
    assert world.inputs(tree) == [f"[git-paw] {text}"]

    world.tmux("send-keys", "-t", pane, "half a line")
    wait_for(lambda: "half a line" in world.screen("a"))
    assert told(world, "after the draft") == "queued"
    assert world.agents()["a"]["queued_messages"] == 1
    world.paw("tell", "a", "--raw", " more")
    assert world.inputs(tree, 3)[1:] == ["half a line more", "[git-paw] after the draft"]

    world.tmux("copy-mode", "-t", pane)
    assert told(world, "after copy mode") == "queued"
    world.tmux("send-keys", "-t", pane, "-X", "cancel")
    assert world.inputs(tree, 4)[3:] == ["[git-paw] after copy mode"]


@pytest.mark.slow
def test_a_prompt_whose_arrival_could_not_be_recorded_is_not_repeated(world, project, monkeypatch):
    def fail(_):
        raise sqlite3.OperationalError("database or disk is full")

    world.configure("", broker=False)
    [tree] = world.start("a", args=["--cli", "typed"])
    deliveries.queue(project, "agent-a", "once")
    monkeypatch.setattr(deliveries.Handing, "taken", fail)
    deliverer = Deliverer(project)
    wait_for(lambda: deliverer.step(True) and world.events(tree, "input"))
    world.paw("restart", "a")
    world.paw("tell", "a", "next", "--wait")
    assert world.inputs(tree, 2) == ["[git-paw] once", "[git-paw] next"]


@pytest.mark.slow
def test_a_slow_line_reader_gets_its_prompt_once_it_reads(world):
    world.configure("", broker=False)
    drop = "python3 -c 'import termios; termios.tcflush(0, termios.TCIFLUSH)'"
    world.program("dummy", f"sleep 1.5; {drop}; exec cat >heard")
    [tree] = world.start("a", args=["--cli", "typed", "--prompt", "the task"])
    wait_for(lambda: (tree / "heard").exists() and (tree / "heard").read_text() == "the task\n")
    world.paw("tell", "a", "x" * 5000, "--wait")
    wait_for(lambda: ".git-paw/messages/" in (tree / "heard").read_text())
    assert "x" * 5000 in next(tree.glob(".git-paw/messages/*")).read_text()
    world.wait_state("a", "unknown")


def test_a_plain_script_under_a_known_name_can_be_told(world):
    world.program("gemini", "echo hello; exec cat >heard")
    [tree] = world.start("a", args=["--cli", "gemini"])
    world.paw("tell", "a", "word", "--wait")
    wait_for(lambda: (tree / "heard").read_text() == "[git-paw] word\n")


@pytest.mark.slow
def test_nothing_is_typed_into_a_shell_that_the_cli_opened(world):
    world.program("dummy", "sh -i; printf '> '; cat >heard")
    [tree] = world.start("a", args=["--cli", "typed"])
    assert told(world, "do not run `touch RAN`") == "queued"
    world.paw("tell", "a", "--raw", "exit")
    wait_for(lambda: (tree / "heard").exists() and "touch RAN" in (tree / "heard").read_text())
    assert not (tree / "RAN").exists()


@pytest.mark.slow
def test_text_that_left_the_input_line_unsent_is_dropped_or_as_a_first_prompt_typed_again(world, project):
    world.configure("", broker=False)
    [tree] = world.start("a", args=["--cli", "typed"])
    world.wait_state("a", "idle")
    agent = project.agents.update_activity("agent-a", hooked=True, turns=0)
    deliverer = Deliverer(project)
    for seq, own_turn in ((1, False), (2, True)):
        delivery = deliveries.queue(project, agent.id, f"text {seq}", own_turn=own_turn, seq=seq)
        deliveries.Handing(project, agent, [delivery]).pasted(agent.launch.id)
        wait_for(lambda: deliverer.step(True) and not deliveries.waiting(project, agent.id))
    assert [deliveries.outcome(project, seq).state for seq in (1, 2)] == ["dropped", "delivered"]
    assert world.inputs(tree) == ["text 2"]
