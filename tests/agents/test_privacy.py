"""What the person tells an agent reaches the real CLI's model, and no command line."""

import threading
from contextlib import contextmanager

import psutil
import pytest

from tests.agents.steps import write
from tests.agents.world import CLIS, PERMISSION

TASK = '-private-task, it\'s "100%s" $(true) \\n\n\n  indented ü\nthree\nfour\nsee @README'


@contextmanager
def command_lines():
    """Collect every command line that shows while the block runs."""
    seen, over = set(), threading.Event()

    def watch():
        while not over.wait(0.02):
            seen.update(" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"]))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield seen
    finally:
        over.set()
        watcher.join()


def said_by_user(request, word):
    return [text for role, text in request.messages if role == "user" and word in text]


@pytest.mark.parametrize("cli", CLIS)
def test_a_task_and_a_message_are_on_no_command_line(world, model, cli):
    world.configure('worktree_placement = "child"')
    world.write({"task.md": TASK, "message.md": "private-message"}, world.base)
    with command_lines() as seen:
        world.paw("add", "a", "--cli", cli, "--prompt-file", world.base / "task.md")
        if cli == "codex":
            world.pane("a").accept_hooks()
        model.wait_done("private-task")
        world.wait_state("a", "idle")
        world.paw("tell", "a", "--file", world.base / "message.md", "--wait")
        request = model.wait_done("private-task", "private-message")
    [first] = said_by_user(request, "private-task")
    assert TASK in first and "pasted_content" not in first
    assert request.text.count("private-task") == 1 and request.text.count("private-message") == 1
    assert any(cli in line for line in seen)
    assert not [line for line in seen if "private-task" in line or "private-message" in line]


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_headless_task_is_on_no_command_line(world, model, cli):
    world.write({"task.md": TASK}, world.base)
    with command_lines() as seen:
        world.paw("add", "a", "--headless", "--cli", cli, "--prompt-file", world.base / "task.md")
        request = model.wait_done("private-task")
    [first] = said_by_user(request, "private-task")
    assert TASK in first
    assert not [line for line in seen if "private-task" in line]


@pytest.mark.parametrize("task", ["!touch ran", "/usr/bin is odd"])
def test_a_typed_task_is_no_command(world, model, task):
    [tree] = world.start("a", args=["--cli", "codex", "--prompt", task])
    world.pane("a").accept_hooks()
    assert said_by_user(model.wait_done(task), task)
    assert not (tree / "ran").exists()


@pytest.mark.parametrize(
    ("cli", "name", "settings"),
    [
        ("claude", ".claude/settings.json", {"permissions": {"defaultMode": "default"}}),
        ("codex", ".codex/config.toml", {"sandbox_mode": "read-only"}),
        ("gemini", ".gemini/settings.json", {"general": {"defaultApprovalMode": "default"}}),
        ("opencode", ".config/opencode/opencode.json", {"permission": {"edit": "ask"}}),
    ],
)
def test_the_persons_own_permission_mode_holds(world, model, cli, name, settings):
    world.configure('worktree_placement = "child"')
    world.settings(name, settings)
    [tree] = world.start("a", args=["--cli", cli, "--prompt", f"task-a {write('a.txt', 'hi')}"])
    if cli == "codex":
        world.pane("a").accept_hooks()
    world.pane("a").wait(PERMISSION)
    assert model.latest("task-a") and not (tree / "a.txt").exists()
