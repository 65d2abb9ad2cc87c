"""Best of N with real Claude Code and Codex as the rivals."""

from pathlib import Path

import pytest

from tests.agents.steps import say, shell
from tests.world import wait_for

BROKER = ".git-paw/scripts/broker.sh"
ANSWER = "cp answers/$(git branch --show-current) answer.txt"


@pytest.mark.timeout(400)
def test_two_clis_compete_and_only_the_picked_one_lands(world, model):
    world.commit({"answers/export-1": "BROKEN\n", "answers/export-2": "right\nand longer\n"})
    world.configure('[supervisor]\ntest_command = "! grep -s BROKEN answer.txt"')
    world.settings(".claude/settings.json", {"permissions": {"allow": ["Bash"]}})
    steps = [shell(ANSWER), shell(f'{BROKER} commit "Answer"'), shell(f"{BROKER} done"), say("Finished.")]

    world.paw("add", "export", "--attempts", "claude,codex", "-p", f"task-export {' '.join(map(str, steps))}")
    world.pane("export-2").accept_hooks()
    wait_for(lambda: all(one["done"] and one["tokens"] for one in world.json("compare")["attempts"]), 180)

    attempts = world.json("compare", "export")["attempts"]
    assert [(one["branch"], one["cli"], one["gates"], one["added"]) for one in attempts] == [
        ("export-2", "codex", "passed", 2),
        ("export-1", "claude", "failed", 1),
    ]
    assert world.json("land")["landed"] == []
    loser = Path(world.agents()["export-1"]["worktree_path"])

    world.paw("pick", "export-2")
    assert list(world.agents()) == ["export-2"]
    assert world.json("land")["landed"] == ["export-2"]
    assert world.git("show", "main:answer.txt") == "right\nand longer"

    world.paw("undo", "export-1")
    assert (loser / "answer.txt").read_text() == "BROKEN\n"
