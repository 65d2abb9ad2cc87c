import os

import pytest

from tests.world import wait_for


def test_a_worktree_comes_ready_to_work_in(world):
    world.configure(
        """worktree_placement = "child"
        [worktree.env]
        copy = [".env", "../outside", "absent"]
        [worktree.ports]
        base = 4000
        stride = 10
        vars = ["PORT", "DB_PORT"]
        [worktree.hooks]
        on_create = 'echo noise; echo "DB=db_{worktree_id}"'
        on_remove = 'echo {worktree_id} >>"$HOME/removed"'
        """,
        broker=False,
    )
    world.commit({".gitignore": ".env\ncache/\nlogs/\n", ".worktreeinclude": "cache/\nloose.txt\n"})
    world.write({".env": "KEY=1", "cache/deep/x": "x", "logs/y": "y", "loose.txt": "not ignored"})
    hook = world.program("post-checkout", 'echo "$3 ${PWD##*/}" >>"$HOME/checked-out"')
    (world.repo / ".git/hooks").mkdir(exist_ok=True)
    hook.rename(world.repo / ".git/hooks/post-checkout")
    started = world.paw("start", "--branches", "a,b")
    assert "'../outside'" in started.stderr and "'absent'" in started.stderr
    b = world.repo / ".git-paw/worktrees/b"
    assert {".env", "cache"} <= set(os.listdir(b)) and not {"logs", "loose.txt"} & set(os.listdir(b))
    assert "PORT=4010\nDB_PORT=4011\nDB=db_agent-b\n" in (b / ".env.local").read_text()
    assert world.launches(b)[0]["env"]["PORT"] == "4010"
    assert sorted((world.home / "checked-out").read_text().splitlines()) == ["1 a", "1 b"]
    assert world.git("status", "--porcelain", cwd=b) == "" and world.git("status", "--porcelain") == "?? loose.txt"
    world.paw("remove", "a")
    world.paw("add", "c")
    assert (world.home / "removed").read_text() == "agent-a\n"
    assert "PORT=4000" in (world.repo / ".git-paw/worktrees/c/.env.local").read_text()


def test_a_failing_set_up_hook_leaves_nothing_half_made(world):
    world.configure("[worktree.hooks]\non_create = 'test {worktree_id} = agent-good || { echo no db >&2; exit 7; }'")
    assert "exit 7: no db" in world.paw("start", "--branches", "bad", code=1).stderr
    assert world.json("status") == {"session": None} and not (world.repo / ".git-paw").exists()
    world.paw("start", "--branches", "good,bad", code=1)
    assert list(world.agents()) == ["good"]
    assert not world.git("branch", "--list", "bad") and not (world.base / "shop-bad").exists()


def test_a_cloned_config_runs_nothing_until_it_is_trusted(world):
    config = "[broker]\nenabled = false\n[worktree.hooks]\non_create = 'touch \"$HOME/{}\"'\n"
    world.commit({".git-paw/config.toml": config.format("ran")})
    refused = world.paw("start", "--branches", "a", code=1).stderr
    assert "worktree.hooks" in refused and "git paw config trust" in refused
    assert not (world.home / "ran").exists() and not (world.base / "shop-a").exists()
    world.paw("config", "trust")
    [tree] = world.start("a")
    assert (world.home / "ran").exists()
    world.commit({".git-paw/config.toml": config.format("changed")})
    world.paw("add", "b", code=1)
    assert "worker" in world.paw("config", "trust", cwd=tree, code=1).stderr
    assert not (world.home / "changed").exists()


def test_existing_branches_are_rebased_only_where_that_is_safe(world):
    world.configure("", broker=False)
    world.git("config", "rebase.updateRefs", "true")
    for name, files in {
        "plain": {"p": "1"},
        "clash": {"README.md": "mine"},
        "pushed": {"q": "1"},
        "dirty": {"d": "1"},
    }.items():
        world.git("switch", "-qc", name, "main")
        world.commit(files)
    world.git("switch", "-q", "main")
    world.git("branch", "bystander", "plain")
    world.git("update-ref", "refs/remotes/origin/pushed", "pushed")
    world.git("worktree", "add", "-q", "../shop-dirty", "dirty")
    (world.repo / ".git/worktrees/shop-dirty/git-paw-made").touch()  # as one that `undo` has restored
    world.write({"d": "2"}, world.base / "shop-dirty")
    world.commit({"README.md": "theirs"})
    before = {name: world.git("rev-parse", name) for name in ("plain", "clash", "pushed", "dirty", "bystander")}
    warnings = world.paw("start", "--branches", "plain,clash,pushed,dirty").stderr
    assert [name for name, tip in before.items() if world.git("rev-parse", name) != tip] == ["plain"]
    assert world.git("rev-parse", "plain^") == world.git("rev-parse", "main")
    assert all(reason in warnings for reason in ("conflict in README.md", "been pushed", "uncommitted changes"))
    assert all(world.launches(world.base / f"shop-{name}") for name in ("plain", "clash", "pushed", "dirty"))
    world.paw("undo", "plain")
    assert world.git("rev-parse", "plain") == before["plain"]


@pytest.mark.slow
def test_a_queued_task_that_cannot_start_is_kept_with_its_work_and_its_environment(world):
    world.configure("[worktree.hooks]\non_create = 'test ! -e \"$HOME/offline\"'")
    world.start("a", args=["--max-agents", "1"])
    world.paw("add", "b", "--prompt", "the task", env={"ACCOUNT": "work"})
    world.write({"offline": ""}, world.home)
    world.paw("stop", "a")
    assert "on_create failed" in wait_for(lambda: world.agents()["b"]["failure"])
    world.write({"mine": "1"}, tree := world.base / "shop-b")
    world.paw("restart", "b", code=1)
    assert "mine" in world.paw("remove", "b", code=1).stderr
    (world.home / "offline").unlink()
    world.paw("restart", "b")
    [launch] = world.launches(tree)
    assert launch["args"][-1].endswith("the task") and launch["env"]["ACCOUNT"] == "work"
