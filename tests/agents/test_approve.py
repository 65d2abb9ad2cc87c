"""`sweep.sh approve` against the real permission dialogs."""

import pytest

from tests.agents.steps import shell
from tests.agents.world import PERMISSION
from tests.world import wait_for


@pytest.mark.parametrize("cli", ["claude", "codex", "gemini"])
def test_each_call_approves_one_command_and_grants_nothing(world, model, cli):
    world.settings(".claude/settings.json", {"permissions": {"defaultMode": "default"}})
    world.configure('worktree_placement = "child"\n[supervisor]\nagent_approval = "manual"')
    command = shell("touch one", escalate=True)
    [tree] = world.start("feat/a", args=["--cli", cli, "--prompt", f"task-a {command} {command}"])
    pane = world.pane("feat/a")
    if cli == "codex":
        pane.accept_hooks()
    for _ in range(2):  # the same command asks again
        pane.wait(PERMISSION)
        assert not (tree / "one").exists()
        # A CLI ignores keys just as its dialog opens, and approve must then say so.
        wait_for(lambda: "(option 1)" in world.run(".git-paw/scripts/sweep.sh", "approve", "feat/a", code=None).stdout)
        wait_for((tree / "one").exists, explain=pane.screen)
        (tree / "one").unlink()
    model.wait_done("task-a")


@pytest.mark.untrusted
def test_a_trust_dialog_is_left_to_the_person(world):
    world.start("feat/a", args=["--cli", "gemini"])
    world.pane("feat/a").wait("Do you trust")
    assert "no keys were sent" in world.run(".git-paw/scripts/sweep.sh", "approve", "feat/a", code=1).stderr
