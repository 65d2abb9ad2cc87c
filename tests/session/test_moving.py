"""A repository that is renamed or copied."""

import shutil
from pathlib import Path

import pytest

from tests.world import alive


@pytest.mark.parametrize("placement", ["sibling", "child"])
@pytest.mark.slow
def test_start_takes_a_running_session_along(world, placement):
    world.configure(f'worktree_placement = "{placement}"\n[supervisor]\ntest_command = "true"')
    submodule = ["-c", "protocol.file.allow=always", "submodule"]
    world.git(*submodule, "add", "-q", world.make_repo("library"), "lib")
    world.git("commit", "-qm", "Add a library")
    [tree] = world.start("a")
    world.git(*submodule, "update", "-q", "--init", cwd=tree)
    world.commit({"first": "1\n"}, tree)
    world.paw("verify", "a")
    world.write({"second": "2\n"}, tree)
    [before] = world.launches(tree)
    backup = shutil.copytree(world.repo, world.base / "backup", symlinks=True)
    old, world.repo = world.repo, world.repo.rename(world.base / "store")
    world.run(".git-paw/scripts/broker.sh", "store", "put", "notes", "kept")

    assert world.json("status", cwd=backup) == {"session": None}
    assert "`git paw start` relinks" in world.paw("status", code=1).stderr and alive(before["pid"])
    world.paw("start")
    tree = Path(world.agents()["a"]["worktree_path"])
    assert tree.is_relative_to(world.repo) == (placement == "child") and not alive(before["pid"])
    after = world.launches(tree, 2)[1]
    assert after["cwd"] == str(tree) and world.git("status", "--porcelain", cwd=tree) == "?? second"
    assert "only your own" in world.run("git", "push", backup, "a:x", cwd=tree, env=after["env"], code=1).stderr
    world.commit({"second": "2\n"}, tree)
    assert world.json("land", "a")["landed"] == ["a"] and (world.repo / "second").exists()
    world.paw("purge", "--force")
    assert not old.exists() and not tree.exists() and world.paw("store", "get", "notes").stdout == "kept"


def test_a_bare_repository_moves_with_its_worktrees(world):
    world.configure("", broker=False)
    world.git("clone", "-q", "--bare", world.repo, (home := world.base / "p") / ".bare")
    (home / ".git").write_text("gitdir: ./.bare\n")
    world.git("worktree", "add", "-q", "main", cwd=home)
    world.paw("start", "--branches", "a", cwd=home)
    world.write({"draft": "1\n"}, home / "p-a")
    world.repo = home.rename(world.base / "q")
    world.paw("stop")
    assert world.agents()["a"]["worktree_path"] == str(world.repo / "p-a") and not home.exists()
    assert [file["path"] for file in world.json("diff", "a", cwd=world.repo / "main")["files"]] == ["draft"]


def test_what_is_kept_goes_with_a_rename_and_not_to_a_newcomer(world):
    world.configure('worktree_placement = "child"', broker=False)
    world.commit({".gitignore": ".env\n"})
    [tree] = world.start("a")
    world.write({".env": "KEY=1\n"}, tree)
    world.paw("purge", "--force")
    world.paw("store", "put", "notes", "kept")
    (world.repo / ".git/git-paw/state").unlink()  # as version 1.0.0 left it
    world.paw("status")
    world.repo = world.repo.rename(world.base / "store")
    newcomer = world.make_repo("shop")

    assert world.json("store", "list", cwd=newcomer)["documents"] == []
    assert world.paw("store", "get", "notes").stdout == "kept"
    assert world.json("store", "list", cwd=newcomer)["documents"] == []
    world.paw("undo", "a")
    assert (world.repo / ".git-paw/worktrees/a/.env").read_text() == "KEY=1\n"
