"""Headless agents through the Agent Client Protocol, with the real CLIs."""

import pytest

from tests.agents.steps import fail, say, shell, write
from tests.world import wait_for


def note_after(world, start):
    wait_for(lambda: (world.agents()["a"]["note"] or "").startswith(start), 90, lambda: world.screen("a"))
    return world.agents()["a"]


@pytest.mark.parametrize("cli", ["gemini", "opencode", "copilot", "qwen"])
def test_it_asks_works_resumes_and_fails(world, model, cli):
    world.trust(world.base)
    world.settings(".config/opencode/opencode.json", {"permission": {"bash": "ask"}})
    chosen = ["--model", "anthropic/claude-haiku-4-5"] if cli == "opencode" else []
    pages = [] if cli == "qwen" else ["page.txt"]  # its edit tool takes only absolute paths
    steps = [*(write(page, "hello") for page in pages), shell("touch asked.txt"), say("Page added")]
    prompt = " ".join(["Add the page\ntask-a", *map(str, steps)])
    world.paw("add", "a", "--headless", "--cli", cli, *chosen, "--prompt", prompt)
    world.wait_state("a", "waiting", 90)
    assert world.agents()["a"]["waiting_for"] == "touch asked.txt"
    world.pane("a").wait("Enter to confirm")
    world.pane("a").press("1", "Enter")
    assert note_after(world, "finished: Page added")["done"]
    assert world.git("diff", "--name-only", "main", "a").split() == ["asked.txt", *pages]
    if cli == "opencode":  # it takes its model through the protocol, and git-paw cannot count its tokens
        assert "haiku" in model.latest("task-a").body["model"]
    else:
        wait_for(lambda: world.json("tokens")["total"]["output"] == model.usage()[1], 10)

    world.paw("restart", "a")
    world.paw("tell", "a", f"once-more {fail()}")
    entry = note_after(world, "failed")
    assert entry["interrupted"] == "api-error" and "Scripted failure" in entry["note"]
    messages = model.latest("once-more").messages
    assert ("assistant", "Page added") in messages
    assert [role for role, text in messages if "task-a" in text or "once-more" in text] == ["user", "user"]
