"""A repository that is renamed, moved or copied."""

import shutil
from pathlib import Path

import pytest

from tests.broker.client import owner
from tests.world import wait_for


@pytest.mark.parametrize("placement", ["sibling", "child"])
def test_a_running_session_follows_its_repository(world, placement):
    world.configure(f'worktree_placement = "{placement}"\n[supervisor]\ntest_command = "true"')
    [tree] = world.start("a")
    world.commit({"first": "1\n"}, tree)
    world.paw("verify", "a")
    world.write({"second": "2\n"}, tree)
    old, world.repo = world.repo, world.repo.rename(world.base / "store")

    tree = Path(world.agents()["a"]["worktree_path"])
    assert tree.is_relative_to(world.repo) == (placement == "child")
    world.commit({"second": "2\n"}, tree)
    client = owner(world)
    wait_for(lambda: client.is_up() and "second" in str(client.log("agent.artifact")))
    assert world.json("land", "a")["landed"] == ["a"] and (world.repo / "second").exists()
    world.paw("stop")
    world.paw("start")
    wait_for(lambda: str(tree) in world.tmux("list-panes", "-a", "-F", "#{pane_current_path}"))
    world.paw("purge", "--force")
    assert not old.exists() and not tree.exists() and not (world.repo / ".git/git-paw").exists()


def test_what_is_kept_goes_with_a_move_and_not_with_a_copy_or_to_a_newcomer(world):
    world.configure('worktree_placement = "child"', broker=False)
    world.commit({".gitignore": ".env\n"})
    [tree] = world.start("a")
    world.write({".env": "KEY=1\n"}, tree)
    world.paw("purge", "--force")
    world.paw("store", "put", "notes", "kept")
    copy = shutil.copytree(world.repo, world.base / "copy")
    assert world.json("store", "list", cwd=copy)["documents"] == []
    world.repo = world.repo.rename(world.base / "store")
    newcomer = world.make_repo("shop")

    assert world.paw("store", "get", "notes").stdout == "kept"
    assert world.json("store", "list", cwd=newcomer)["documents"] == []
    world.paw("undo", "a")
    assert (world.repo / ".git-paw/worktrees/a/.env").read_text() == "KEY=1\n"
