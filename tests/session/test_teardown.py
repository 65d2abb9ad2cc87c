import os
import time

import pytest

from paw.checkpoints import checkpoints, retention, saved
from paw.session import removal
from paw.worktree import snapshot
from tests.world import wait_for


@pytest.fixture(autouse=True)
def bare_panes(world):
    world.configure("", broker=False)


def save_turn(project, name):
    agent = project.agent(name)
    return saved.save_copies(project, agent, checkpoints.TURN, snapshot.of(project, agent))


def make_a_mess(world, tree):
    world.commit({"kept.txt": "committed", ".gitignore": ".env\nbuild/\n"}, tree)
    world.write({"staged.txt": "as staged"}, tree)
    world.git("add", "staged.txt", cwd=tree)
    world.git("update-index", "--assume-unchanged", "kept.txt", cwd=tree)
    files = {"staged.txt": "edited since", "kept.txt": "hidden edit", "new dir/é\n.txt": "new", ".env": "SECRET=1"}
    world.write(files | {"build/out": "rebuilt anyway"}, tree)
    (tree / "README.md").unlink()
    return files


@pytest.mark.parametrize("command", [["remove", "a", "--force"], ["purge", "--force"]])
def test_forced_removal_can_be_undone_even_after_gc(world, command):
    [tree] = world.start("a")
    files = make_a_mess(world, tree)
    tip = world.git("rev-parse", "a")
    assert "kept.txt" in world.paw("remove", "a", code=1).stderr
    said = world.paw(*command).stdout
    assert "staged.txt" in said and "git paw undo a" in said and "Kept branch a" in said
    assert not tree.exists() and "SECRET" not in world.git("log", "-p", "--all")
    world.git("branch", "-D", "a")
    world.git("reflog", "expire", "--expire=now", "--all")
    world.git("gc", "-q", "--prune=now")
    world.paw("undo", "a")
    assert {name: (tree / name).read_text() for name in files} == files
    assert world.git("rev-parse", "HEAD", cwd=tree) == tip and not (tree / "README.md").exists()
    assert world.git("show", ":staged.txt", cwd=tree) == "as staged"


def test_undo_in_place_can_itself_be_undone(world, project):
    [tree] = world.start("a")
    world.write({"first": "1"}, tree)
    save_turn(project, "a")
    (tree / "first").unlink()
    world.commit({"second": "2"}, tree)
    world.write({"third": "3"}, tree)
    replaced = world.json("undo", "a")["replaced"]["id"]
    assert {"first", "second", "third"} & set(os.listdir(tree)) == {"first"}
    world.paw("undo", "a", "--to", replaced)
    assert {"first", "second", "third"} & set(os.listdir(tree)) == {"second", "third"}
    retention.expire(project, time.time() + 13 * 86400)
    assert len(checkpoints.listed(project)) == 3
    retention.expire(project, time.time() + 15 * 86400)
    [overwritten] = checkpoints.listed(project)  # by the second undo, and nowhere else
    assert world.git("show", f"{overwritten.ref}:first") == "1"


def test_work_on_a_renamed_branch_or_a_detached_head_is_saved(world):
    a, b = world.start("a", "b")
    world.git("branch", "-m", "renamed", cwd=a)
    world.git("switch", "-q", "--detach", cwd=b)
    tips = [world.commit({"work": tree.name}, tree) for tree in (a, b)]
    said = world.paw("purge", "--force").stdout
    world.git("gc", "-q", "--prune=now")
    for name, tree, tip in zip("ab", (a, b), tips, strict=True):
        assert f"git paw undo {name}" in said
        world.paw("undo", name)
        assert world.git("rev-parse", "HEAD", cwd=tree) == tip


def test_only_merged_branches_of_our_own_making_are_deleted(world):
    world.git("branch", "theirs")
    names = ["squashed", "more", "merged", "tagged", "theirs"]
    trees = dict(zip(names, world.start(*names), strict=True))
    for name in ("squashed", "more"):
        world.commit({name: "1\n"}, trees[name])
        world.commit({name: "2\n"}, trees[name])
        world.git("merge", "-q", "--squash", name)
        world.git("commit", "-qm", f"Squash {name}")
        world.commit({name: "3\n"})
    world.commit({"more": " 2\n"}, trees["more"])
    world.commit({"m": "1"}, trees["merged"])
    world.git("merge", "-q", "--no-edit", "merged")
    world.commit({"t": "1"}, trees["tagged"])
    world.git("tag", "tagged", "main")
    exclude = (world.repo / ".git/info/exclude").read_text()
    assert "--force" in world.paw("purge", code=2).stderr
    said = world.paw("purge", "--force").stdout
    assert world.git("branch", "--format=%(refname:lstrip=2)").split() == ["main", "more", "tagged", "theirs"]
    assert "(1 commit not in main)" in said and "git branch -d theirs" in said and "git branch -D more" in said
    assert "git-paw" in exclude and "git-paw" not in (world.repo / ".git/info/exclude").read_text()
    assert not (world.repo / ".git-paw").exists() and len(world.git("worktree", "list").splitlines()) == 1
    world.wait_for_deletions()


def test_submodules_nested_repositories_and_huge_files(world, project, monkeypatch):
    allow = ["-c", "protocol.file.allow=always"]
    world.git(*allow, "submodule", "add", "-q", world.make_repo("library"), "lib")
    world.git("commit", "-qm", "Add the library")
    clean, dirty = world.start("clean", "dirty")
    for tree in (clean, dirty):
        world.git(*allow, "submodule", "update", "-q", "--init", cwd=tree)
    assert "Kept" not in world.paw("remove", "clean").stdout and not clean.exists()
    world.write({"lib/README.md": "edited inside", "big.bin": "x" * 2000, "nested/file": "uncommitted"}, dirty)
    world.git("init", "-q", "nested", cwd=dirty)
    assert "lib" in world.paw("remove", "dirty", code=1).stderr
    monkeypatch.setattr(snapshot, "MAX_FILE_BYTES", 1000)
    [removed] = removal.remove(project, [project.agent("dirty")], force=True).removed
    assert removed.kept.names == ["big.bin", "lib/", "nested/"]
    world.paw("undo", "dirty")
    assert world.git("status", "--porcelain", cwd=dirty / "lib") == "M README.md"
    assert (dirty / "nested/file").read_text() == "uncommitted" and (dirty / "big.bin").stat().st_size == 2000


def test_nothing_is_removed_if_the_checkpoint_cannot_be_saved(world):
    a, b = world.start("a", "b")
    world.write({"wip": "1"}, a)
    world.write({".git/refs/paw": world.git("rev-parse", "HEAD")})
    assert "nothing was removed" in world.paw("purge", "--force", code=1).stderr
    assert (a / "wip").exists() and b.exists()


def test_the_main_checkout_is_never_removed(world):
    world.start("a")
    world.git("switch", "-qc", "wip")
    tip = world.commit({"mine": "1"})
    for args in ([], ["shop"], ["wip"], ["supervisor"]):
        assert world.paw("remove", *args, "--force", code=None).returncode
    world.paw("purge", "--force")
    assert world.git("rev-parse", "HEAD") == tip and (world.repo / "mine").exists()


def test_starred_kept_missing_and_stale(world):
    a, b, c = world.start("a", "b", "c")
    world.write({"wip": "1"}, b)
    world.paw("remove", "b", "--keep-worktree")
    assert world.git("status", "--porcelain", cwd=b) == "?? wip"
    world.git("worktree", "remove", "--force", c)
    assert world.agents()["c"]["state"] == "missing"
    world.paw("star", "a")
    assert "starred" in world.paw("remove", "a", code=1).stdout
    assert "starred" in world.paw("purge", "--force").stdout
    assert list(world.agents()) == ["a"] and a.exists()
    world.paw("unstar", "a")
    world.tmux("kill-server")
    world.paw("purge", "--all-repos", code=2)
    wait_for(lambda: "Purged stale 'paw-shop'" in world.paw("purge", "--stale", "--all-repos", cwd=world.home).stdout)
    assert not a.exists() and (b / "wip").exists()


def test_work_that_git_status_does_not_show_is_saved_too(world):
    world.commit({".gitignore": "vendor/\n"})
    [tree] = world.start("a")
    buried = world.make_repo("shop-a/vendor/org/lib")
    world.commit({"README.md": "mine"}, tree)
    world.commit({"README.md": "theirs"})
    world.write({".gitignore": "vendor/\nstashed-edit\n"}, tree)
    world.git("rebase", "--autostash", "main", cwd=tree, code=1)
    assert "autostash" in world.paw("purge", "--force").stdout
    world.git("gc", "-q", "--prune=now")
    world.paw("undo", "a")
    world.git("rebase", "--abort", cwd=tree)
    assert "stashed-edit" in (tree / ".gitignore").read_text() and (buried / ".git").is_dir()


def test_a_new_repository_at_the_same_path_starts_afresh(world):
    [old] = world.start("a")
    world.paw("stop")
    world.repo.rename(world.base / "former")
    world.make_repo("shop")
    world.start("z")
    assert list(world.agents()) == ["z"] and (old / "README.md").exists()
