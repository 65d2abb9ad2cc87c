"""Copilot CLI, pi and Qwen Code, whose state git-paw reads off their screens."""

import sys

import pytest

from tests.agents.steps import hold, shell, write
from tests.agents.test_managed_mcp import SERVER
from tests.agents.world import SCREEN_CLIS
from tests.world import wait_for

PATIENCE = 120


def assert_counted(world, model):
    """Qwen Code does not tell cache writes from other input, so only totals are compared."""
    counted = sum(entry["total"] for entry in world.json("tokens")["agents"])
    assert counted == sum(sum(request.usage) for request in [*model.requests, *model.side_requests])


@pytest.mark.parametrize("cli", SCREEN_CLIS)
def test_it_works_resumes_in_and_out_of_the_sandbox_and_is_counted(world, model, cli):
    def restart_and_tell(text):
        world.paw("restart", "a")
        world.paw("tell", "a", text)
        request = model.wait_done("task-a", text, timeout=PATIENCE)
        world.wait_state("a", "idle")
        return request

    world.trust(world.base)
    [tree] = world.start(
        "a", args=["--cli", cli, "--prompt", f"task-a {hold()} {write(world.base / 'shop-a/a.txt', 'hi')}"]
    )
    model.wait_held(timeout=PATIENCE)
    world.wait_state("a", "working")
    model.release()
    model.wait_done("task-a")
    world.wait_state("a", "idle")
    assert (tree / "a.txt").read_text() == "hi\n"
    assert model.count("You are agent agent-a") == 1

    world.configure("[sandbox]\nenabled = true")
    restart_and_tell("word-inside")
    world.configure("")
    request = restart_and_tell("word-outside")
    assert request.text.count("task-a") == 1 and request.text.count("word-inside") == 1
    assert_counted(world, model)

    if cli == "pi":
        world.configure("[sandbox]\nenabled = true")
        world.paw("fork", "a", "b", "--prompt", "task-b")
        model.wait_done("task-a", "task-b", timeout=PATIENCE)
        world.wait_state("b", "idle")
        assert_counted(world, model)

    world.configure("")
    world.paw("migrate", "a", "--cli", "dummy")
    [history] = (tree / ".git-paw/messages").iterdir()
    assert all(text in history.read_text() for text in ("task-a", "a.txt", "word-outside", "Done."))


@pytest.mark.untrusted
@pytest.mark.parametrize("cli", SCREEN_CLIS)
def test_nothing_is_typed_into_its_dialogs(world, model, cli):
    world.settings(".qwen/settings.json", {"security": {"folderTrust": {"enabled": True}}})
    world.commit({".pi/settings.json": "{}"})
    [tree] = world.start("a", args=["--cli", cli, "--prompt", f"task-a {shell('python3 -c pass >asked.txt')}"])
    world.wait_state("a", "waiting", timeout=PATIENCE)
    assert "rust" in world.screen("a") and not model.requests
    world.pane("a").press("Enter")
    model.wait("task-a", timeout=PATIENCE)
    if cli != "pi":  # which asks for no permissions
        world.wait_state("a", "waiting")
        assert "queued" in world.paw("tell", "a", "word-blocked").stdout
        assert not (tree / "asked.txt").exists()
        world.pane("a").approve()
        model.wait_done("word-blocked")
    assert model.count("task-a") == 1


@pytest.mark.parametrize("cli", ["copilot", "qwen"])
def test_it_starts_a_managed_mcp_server(world, cli):
    world.trust(world.base)
    world.write({"server.py": SERVER}, world.base)
    server = world.base / "server.py"
    world.configure(f'[[mcp_servers]]\nname = "who"\ncommand = "{sys.executable}"\nargs = ["{server}", "x"]')
    world.start("a", args=["--cli", cli, "--prompt", "task-a"])
    wait_for(lambda: "serving x" in world.paw("mcp", "logs", "who", code=None).stdout, 60)
