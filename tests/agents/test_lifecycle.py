"""The main job with the real CLIs: prompts arrive, work gets done, conversations come back."""

import pytest

from tests.agents.steps import write
from tests.agents.world import CLIS
from tests.world import wait_for


def launch(world, cli, **prompts):
    """Start one agent for each prompt, answer what a person has to, and return their worktrees."""
    world.configure('worktree_placement = "child"')
    world.paw("start", "--cli", cli, *(f"--task={name}={prompt}" for name, prompt in prompts.items()))
    for name in prompts if cli == "codex" else ():
        world.wait_state(name, "waiting")
    for name in prompts if cli == "codex" else ():
        world.pane(name).accept_hooks()
    return [world.repo / ".git-paw/worktrees" / name for name in prompts]


@pytest.mark.parametrize("cli", CLIS)
def test_each_prompt_arrives_and_each_conversation_resumes(world, model, cli):
    trees = launch(world, cli, **{name: f"-task-{name} {write(f'{name}.txt', name)}" for name in "ab"})
    for name, tree in zip("ab", trees, strict=True):
        model.wait_done(f"task-{name}", timeout=120)
        world.wait_state(name, "idle")
        assert world.git("status", "--porcelain", cwd=tree) == f"?? {name}.txt"
        assert model.count("You are agent agent-" + name, f"task-{name}") == 1
    assert not model.matching("task-a", "task-b")
    world.paw("stop")
    world.paw("start")
    for name in "ab":
        world.wait_state(name, "idle", timeout=90)
        world.paw("tell", name, f"again-{name}", "--wait")
        model.wait_done(f"task-{name}", f"again-{name}")
        assert model.count(f"task-{name}", f"again-{name}") == 1


def test_claude_resumes_the_conversation_that_followed_clear(world, model):
    launch(world, "claude", a="task-before")
    model.wait_done("task-before")
    world.wait_state("a", "idle")
    first = world.agents()["a"]["cli_session_id"]
    world.paw("tell", "a", "/clear", "--raw")
    wait_for(lambda: world.agents()["a"]["cli_session_id"] != first)
    world.pane("a").submit("task-after")
    model.wait_done("task-after")
    world.paw("restart", "a")
    world.paw("tell", "a", "once-more", "--wait")
    assert "task-before" not in model.wait_done("task-after", "once-more").text


@pytest.mark.untrusted
@pytest.mark.parametrize("cli", ["claude", "codex", "gemini"])
def test_a_prompt_survives_an_unanswered_trust_dialog_and_a_stop(world, model, cli):
    for _ in range(2):
        world.paw("stop")
        world.paw("start", "--cli", cli, "--task", "a=task-patient")
        world.wait_state("a", "waiting", timeout=60)
    assert "rust" in world.agents()["a"]["waiting_for"] and not model.requests
    world.pane("a").accept_trust()
    if cli == "codex":
        world.pane("a").accept_hooks()
    model.wait_done("task-patient")
    assert model.count("task-patient") == 1


def test_codex_resumes_although_its_hooks_were_declined(world, model):
    world.paw("start", "--cli", "codex", "--task", "a=task-deaf")
    world.pane("a").choose("Hooks need review", "Continue without")
    model.wait_done("task-deaf")
    world.wait_state("a", "idle")
    world.paw("restart", "a")
    world.pane("a").choose("Hooks need review", "Continue without")
    world.paw("tell", "a", "typed-word", "--wait")
    model.wait_done("task-deaf", "typed-word")
    assert model.count("task-deaf", "typed-word") == 1
