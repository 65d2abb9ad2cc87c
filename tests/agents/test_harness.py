"""The harness itself, against each real CLI and without git-paw."""

import pytest

from tests.agents.steps import fail, hold, say, shell, write
from tests.agents.world import CLIS, AgentWorld
from tests.world import wait_for

LAUNCH = {
    "claude": ("claude", "--"),
    "codex": ("codex", "--no-daemon", "--"),
    "gemini": ("gemini", "-i"),
    "opencode": ("opencode", "--prompt"),
}


@pytest.mark.parametrize("cli", CLIS)
def test_prompt_arrives_and_a_file_is_written(world, model, cli):
    pane = world.open(*LAUNCH[cli], f"task-a {write('a.txt', 'one two')} {hold()} {say('All written')}")
    if cli in ("claude", "gemini"):
        pane.approve()
    model.wait_held()
    assert (world.repo / "a.txt").read_text() == "one two\n"
    assert not pane.shows("All written")
    model.release()
    pane.wait("All written")
    pane.submit(f"second-message {fail()}")
    pane.wait("Scripted failure")
    assert model.count("task-a") == model.count("second-message") == 1


@pytest.mark.untrusted
@pytest.mark.parametrize("cli", ["claude", "codex", "gemini"])
def test_trust_dialog(world, model, cli):
    world.open(*LAUNCH[cli], "task-a").accept_trust()
    model.wait_done("task-a")


def test_codex_hook_hands_over_a_command_that_escalates(world, model):
    outside = world.base / "outside"
    reason = shell(f"touch {outside}", escalate=True)
    world.program("hand-over", f"grep -q 'active\":true' || {{ echo '{reason}' >&2; exit 2; }}")
    hook = 'hooks.Stop=[{hooks=[{type="command",command="hand-over"}]}]'
    pane = world.open("codex", "--no-daemon", "-c", hook, "--", f"task-a {shell(f'touch {outside}')}")
    pane.accept_hooks()
    pane.wait("Would you like to run")
    assert not outside.exists()
    pane.approve()
    wait_for(outside.exists)


def test_callback_chooses_the_reply(world, model):
    model.script = lambda request: say("Scripted reply") if "task-a" in request.last else None
    assert world.run("claude", "-p", "task-a").stdout == "Scripted reply\n"


def test_no_world_is_made_outside_the_namespace(tmp_path, monkeypatch):
    monkeypatch.delenv("OFFLINE_NAMESPACE")
    with pytest.raises(AssertionError, match="bin/test-agents"):
        AgentWorld(tmp_path)
