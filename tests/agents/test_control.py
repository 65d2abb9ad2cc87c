"""fork, migrate, tokens and headless runs, with the real CLIs."""

import re
from pathlib import Path

import pytest

from tests.agents.steps import fail, say, shell, write
from tests.world import wait_for

COUNTS = ("input", "output", "cache_read", "cache_write")


def begin(world, model, cli, prompt):
    if cli == "gemini":
        world.trust(world.base)
    [tree] = world.start("a", args=["--cli", cli, "--prompt", f"task-a {prompt}"])
    if cli == "codex":
        world.pane("a").accept_hooks()
    model.wait_done("task-a")
    world.wait_state("a", "idle")
    return tree


def spent(world, branch=None):
    answer = world.json("tokens", *filter(None, [branch]))["total"]
    return tuple(answer[name] for name in COUNTS)


def assert_spent(world, expected, branch=None):
    wait_for(lambda: spent(world, branch) == expected, 10, lambda: f"{spent(world, branch)} != {expected}")


def read_the_history(request):
    named = re.search(r"Read all of (\S+history\S+\.md)", request.last)
    return shell(f"sed 's/\\[\\[/((/g' {named[1]}") if named and not request.results else None


@pytest.mark.parametrize("cli", ["claude", "codex", "gemini"])
def test_a_fork_carries_the_conversation_and_the_work_but_not_the_tokens(world, model, cli):
    tree = begin(world, model, cli, f"{write('draft.txt', 'unsaved')} {say('The word is plum')}")
    parents = model.usage()
    world.paw("fork", "a", "b", "--prompt", "task-b")
    request = model.wait_done("task-a", "task-b")
    assert ("assistant", "The word is plum") in request.messages
    forked = Path(world.agents()["b"]["worktree_path"])
    assert world.git("status", "--porcelain", cwd=forked) == "?? draft.txt"
    assert (forked / "draft.txt").read_text() == (tree / "draft.txt").read_text() == "unsaved\n"
    world.wait_state("b", "idle")
    assert_spent(world, model.usage("task-b"), "b")
    assert_spent(world, parents, "a")

    world.paw("restart", "b")
    world.paw("tell", "b", "once-more")
    model.wait_done("task-b", "once-more")
    assert_spent(world, model.usage())


def test_migrate_goes_from_claude_to_codex_and_back(world, model):
    world.settings(".claude/settings.json", {"permissions": {"allow": ["Bash"]}})
    model.script = read_the_history
    tree = begin(world, model, "claude", f"{write('draft.txt', 'unsaved')} {say('The word is plum')}")

    assert world.json("migrate", "a", "--cli", "codex")["cli"] == "codex"
    world.pane("a").accept_hooks()
    request = model.wait_done("taking over this work from Claude Code")
    assert request.api == "openai" and "task-a" in request.results[0] and "The word is plum" in request.results[0]
    world.paw("tell", "a", f"remember-pear {say('Noted')}")
    model.wait_done("remember-pear")
    world.wait_state("a", "idle")

    world.paw("migrate", "a", "--cli", "claude")
    request = model.wait_done("taking over this work from OpenAI Codex")
    assert request.api == "anthropic" and "remember-pear" in request.results[0]
    assert (tree / "draft.txt").read_text() == "unsaved\n"
    assert_spent(world, model.usage())


def test_a_failed_migration_restores_gemini_in_its_conversation(world, model):
    world.program("broken", "echo no licence; exit 3")
    world.configure('[clis.broken]\ncommand = "broken"')
    begin(world, model, "gemini", say("The word is plum"))
    assert "exit status 3: no licence" in world.paw("migrate", "a", "--cli", "broken", code=1).stderr
    world.paw("tell", "a", "once-more")
    request = model.wait_done("task-a", "once-more")
    assert request.api == "gemini" and request.text.count("task-a") == 1
    world.wait_state("a", "idle")

    model.script = read_the_history
    world.paw("migrate", "a", "--cli", "codex")
    world.pane("a").accept_hooks()
    assert "The word is plum" in model.wait_done("taking over this work from Gemini").results[0]


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_headless_work_is_committed_and_an_api_error_is_a_failure(world, model, cli):
    steps = f"{write('page.txt', 'hello')} {shell('git add -A && git commit -m mine')} {say('Page added')}"
    world.paw("add", "a", "--headless", "--cli", cli, "--prompt", f"Add the page\ntask-a {steps}")
    world.paw("add", "b", "--headless", "--cli", cli, "--prompt", f"task-b {write('half.txt', 'x')} {fail()}")
    for branch in "ab":
        world.wait_state(branch, "exited", 60)
    good, bad = world.agents()["a"], world.agents()["b"]
    assert (good["exit_code"], good["done"], bad["exit_code"], bad["done"]) == (0, True, 1, False)
    assert (good["interrupted"], bad["interrupted"]) == (None, "api-error")
    assert good["cli_session_id"] and "Page added" in good["note"] and "Page added" in world.screen("a")
    assert world.git("log", "--format=%s", "main..a") == "Add the page"
    assert world.git("show", "a:page.txt") == "hello"
    assert re.search(r"exit status 1; failed: .*Scripted failure", world.paw("status").stdout)
    assert world.git("rev-list", "main..b") == ""
    assert_spent(world, model.usage("task-a"), "a")
    assert (world.json("tokens", "a")["agents"][0]["cost_usd"] is not None) == (cli == "claude")

    world.paw("restart", "a")
    if cli == "codex":
        world.pane("a").accept_hooks()
    world.paw("tell", "a", "once-more")
    assert model.wait_done("task-a", "once-more").text.count("task-a") == 1
