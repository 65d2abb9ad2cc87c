"""What `setup-cli` and `replay` assume of the real CLIs."""

import pytest

from tests.agents.steps import say, shell, write
from tests.world import wait_for


def test_claude_obeys_the_allowlist_in_a_worktree(world, model):
    world.paw("setup-cli", "claude", "--allowlist", "--yes")
    tree = world.base / "tree"
    world.git("worktree", "add", "-q", tree)
    scripts = {f".git-paw/scripts/{name}.sh": '#!/bin/sh\necho "$1" >> ran\n' for name in ("broker", "sweep")}
    world.write(scripts, cwd=tree)
    for name in scripts:
        (tree / name).chmod(0o755)
    calls = ("broker.sh status hello", "sweep.sh inbox", "sweep.sh verified a ok")
    steps = [write(tree / ".git-paw/scripts/new.sh", "x"), *(shell(f".git-paw/scripts/{call}") for call in calls)]
    world.open("claude", "--", " ".join(map(str, steps)), cwd=tree).wait("Do you want to proceed")
    assert (tree / "ran").read_text() == "status\ninbox\n"
    assert not (tree / ".git-paw/scripts/new.sh").exists()


@pytest.mark.parametrize("argv", ["claude --", "codex --no-daemon --"])
def test_a_recorded_screen_reads_as_words(world, model, argv):
    log = world.repo / ".git-paw/logs/s/a.log"
    log.parent.mkdir(parents=True)
    pane = world.open(*argv.split(), f"task-a {say('The quick brown fox')}")
    world.tmux("pipe-pane", "-t", pane.id, f"cat > '{log}'")
    pane.wait("The quick brown fox")
    wait_for(lambda: "The quick brown fox" in world.paw("replay", "a").stdout)
