"""What removal keeps, what it deletes, and when the kept things go."""

import errno
import os
import shutil
import subprocess
import time

import pytest

from paw.checkpoints import checkpoints, retention, saved
from paw.errors import PawError
from paw.session import removal
from paw.system import disk
from paw.worktree import caches, snapshot
from tests.world import wait_for

YEAR = 365 * 86400


@pytest.fixture(autouse=True)
def bare_panes(world):
    world.configure("", broker=False)
    world.commit({".gitignore": ".env\ndata/\nnode_modules/\n.venv/\ntarget/\n"})


def saved_files(project):
    return sorted(path.name for path in saved.home(project).rglob("*") if path.is_file())


def save_turn(project, name):
    agent = project.agent(name)
    return saved.save_copies(project, agent, checkpoints.TURN, snapshot.of(project, agent))


def test_a_merged_clean_agent_leaves_nothing(world, project):
    world.git("config", "core.autocrlf", "true")
    world.write({".env": "KEY=1\n", ".worktreeinclude": ".env\n"})
    world.configure('[worktree.ports]\nbase = 4000\nvars = ["PORT"]', broker=False)
    [tree] = world.start("a")
    world.commit({"unix.txt": "committed with LF\n"}, tree)
    world.git("commit", "--amend", "-qm", "Reworded", cwd=tree)
    tag = "Signature: 8a477f597d28d172789f06886806bc55"
    world.write({"node_modules/x/i.js": "", ".venv/pyvenv.cfg": "", "target/CACHEDIR.TAG": tag, "target/o": ""}, tree)
    world.git("merge", "-q", "--squash", "a")
    world.git("commit", "-qm", "Squash")
    assert "Kept" not in world.paw("remove", "a").stdout
    assert saved_files(project) == []
    assert retention.only_copies(project) == []
    assert "node_modules" in world.paw("undo", "a").stderr
    assert (tree / "unix.txt").read_bytes() == b"committed with LF\n"
    assert (tree / ".env").read_text() == "KEY=1\n"


def test_the_only_copy_is_reported_and_stays_until_it_is_forgotten(world, project):
    [tree] = world.start("a")
    world.write({"data/results.csv": "x" * 2048, "data/node_modules/dep": "cache", ".venv/thesis.tex": "mine"}, tree)
    world.write({".venv/pyvenv.cfg": ""}, tree)
    world.make_repo("shop-a/node_modules/patched")
    said = world.paw("remove", "a").stdout
    assert "KiB that only the worktree of a had: .venv/, data/results.csv, node_modules/patched/" in said
    assert "dep" not in saved_files(project)
    retention.expire(project, time.time() + YEAR)
    assert "data/results.csv" in world.paw("doctor", "--disk", code=None).stdout
    assert "--force" in world.paw("forget", "a", code=2).stderr
    assert "results.csv" in saved_files(project)
    world.paw("forget", "a", "--force")
    assert saved_files(project) == []
    assert checkpoints.listed(project) == []


def test_a_large_worktree_is_thinned_in_the_background(world, project):
    [tree] = world.start("a")
    world.write({f"node_modules/{number}": "" for number in range(saved.SMALL_FILES)} | {"data/one": "12345"}, tree)
    [removed] = world.json("remove", "a")["removed"]
    assert (removed["kept"], removed["kept_bytes"]) == (["data/"], 5)
    wait_for(lambda: not saved.is_unsorted(project, checkpoints.listed(project)[0]))
    assert os.listdir(os.path.dirname(removed["moved_aside"][0])).count("node_modules") == 0
    world.paw("undo", "a")
    assert (tree / "data/one").read_text() == "12345"


def test_only_superseded_checkpoints_expire(world, project):
    vanished, going_on = world.start("vanished", "going-on")
    world.write({"wip": "never committed"}, vanished)
    save_turn(project, "vanished")
    shutil.rmtree(vanished)
    world.paw("remove", "vanished")
    for text in ("first", "second"):
        world.write({"wip": text}, going_on)
        save_turn(project, "going-on")
    retention.expire(project, time.time() + YEAR)
    left = {world.git("show", f"{checkpoint.ref}:wip") for checkpoint in checkpoints.listed(project)}
    assert left == {"never committed", "second"}


def test_a_clock_that_is_set_back_does_not_change_the_order(world, project, monkeypatch):
    [tree] = world.start("a")
    world.write({"wip": "older"}, tree)
    with monkeypatch.context() as clock:
        next_year = time.time() + YEAR
        clock.setattr(time, "time", lambda: next_year)
        save_turn(project, "a")
    world.write({"wip": "newer"}, tree)
    world.paw("remove", "a", "--force")
    world.paw("undo", "a")
    assert (tree / "wip").read_text() == "newer"


def test_a_turn_keeps_the_very_bytes_and_a_merge_in_progress(world, project):
    world.git("config", "filter.strip.clean", "sed /^OUT/d")
    world.commit({".gitattributes": "*.nb filter=strip\n"})
    [tree] = world.start("a")
    world.commit({"README.md": "mine"}, tree)
    world.commit({"README.md": "theirs"})
    world.git("merge", "main", cwd=tree, code=1)
    world.write({"run.nb": "code\nOUT results\n"}, tree)
    turn = save_turn(project, "a")
    world.git("merge", "--abort", cwd=tree)
    (tree / "run.nb").unlink()
    world.paw("undo", "a", "--to", turn.id)
    assert (tree / "run.nb").read_text() == "code\nOUT results\n"
    assert world.git("status", "--porcelain", cwd=tree) == "UU README.md\n?? run.nb"


def test_git_state_is_saved_when_a_missing_worktree_is_made_again(world, project):
    [tree] = world.start("a")
    world.write({"staged": "only in the index"}, tree)
    world.git("add", "staged", cwd=tree)
    shutil.rmtree(tree)
    world.paw("restart", "a")
    world.git("gc", "-q", "--prune=now")
    [kept] = retention.only_copies(project)
    world.paw("undo", "a", "--to", kept.checkpoint.id)
    assert world.git("show", ":staged", cwd=tree) == "only in the index"


def test_worktrees_that_git_cannot_read_do_not_stop_purge(world, project):
    orphan, broken = world.start("orphan", "broken")
    world.git("switch", "-q", "--orphan", "pages", cwd=orphan)
    (project.common / "worktrees/shop-broken/index").write_text("garbage")
    for tree in (orphan, broken):
        world.write({"page.html": tree.name}, tree)
    world.paw("purge", "--force")
    for name, tree in (("orphan", orphan), ("broken", broken)):
        assert not tree.exists()
        world.paw("undo", name)
        assert (tree / "page.html").read_text() == tree.name
    assert world.git("branch", "--show-current", cwd=orphan) == "pages"


def test_an_agents_stash_comes_back_with_its_worktree(world):
    [tree] = world.start("a")
    pane = {"cwd": tree, "env": world.launches(tree)[0]["env"]}
    world.run("sh", "-c", "echo stashed > README.md; git stash", **pane)
    assert "a stash of 1 change" in world.paw("remove", "a").stdout
    world.git("gc", "-q", "--prune=now")
    world.paw("undo", "a")
    world.git("stash", "pop", **pane)
    assert (tree / "README.md").read_text() == "stashed\n"


def test_a_worktree_on_another_disk_is_kept_too(world, project):
    disk = world.repo / ".git-paw/worktrees"
    disk.mkdir(parents=True)
    if subprocess.run(["mount", "-t", "tmpfs", "none", disk], capture_output=True).returncode:
        pytest.skip("mounting a second disk needs root")
    try:
        world.configure('worktree_placement = "child"', broker=False)
        [tree] = world.start("a")
        world.write({"data/rows": "only here"}, tree)
        project.reload()
        removal.remove(project, [project.agent("a")], force=False)
        assert os.listdir(disk) == [".gitignore"]
        world.paw("undo", "a")
        assert (tree / "data/rows").read_text() == "only here"
    finally:
        subprocess.run(["umount", "-l", disk], check=True)


def test_an_uncommitted_file_does_not_depend_on_a_filters_own_store(world):
    store = world.base / "store"  # like that of Git LFS, which is pruned without regard to checkpoints
    world.git("config", "filter.big.clean", f"cat > {store}; echo pointer")
    world.git("config", "filter.big.smudge", f"cat > /dev/null; cat {store}")
    world.commit({".gitattributes": "*.bin filter=big\n"})
    [tree] = world.start("a")
    world.write({"model.bin": "weights"}, tree)
    world.paw("remove", "a", "--force")
    store.unlink()
    world.paw("undo", "a")
    assert (tree / "model.bin").read_text() == "weights"


def test_line_ends_come_back_although_the_setting_has_changed(world):
    world.git("config", "core.autocrlf", "true")
    [tree] = world.start("a")
    world.paw("remove", "a")
    world.git("config", "core.autocrlf", "false")
    assert world.paw("undo", "a").stderr == ""
    assert (tree / "README.md").read_bytes() == b"one\r\ntwo\r\nthree\r\n"


def test_an_undo_that_could_not_write_a_file_says_so_and_supersedes_nothing(world, project):
    [tree] = world.start("a")
    world.commit({".gitattributes": "*.bin filter=big\n", "model.bin": "first"}, tree)
    turn = save_turn(project, "a")
    world.commit({"model.bin": "second"}, tree)
    for key, value in {"clean": "cat", "smudge": "false", "required": "true"}.items():
        world.git("config", f"filter.big.{key}", value)
    assert "could not check out model.bin" in world.paw("undo", "a").stderr
    assert not checkpoints.fresh(project, turn).restored


def test_nested_submodules_come_back_after_the_repository_has_moved(world):
    world.git("config", "--global", "protocol.file.allow", "always")
    outer = world.make_repo("outer")
    for repo, source in ((outer, world.make_repo("inner")), (world.repo, outer)):
        world.git("submodule", "add", "-q", source, "lib", cwd=repo)
        world.git("commit", "-qm", "Add a submodule", cwd=repo)
    [tree] = world.start("a")
    world.git("submodule", "update", "-q", "--init", "--recursive", cwd=tree)
    commit = world.commit({"new": "work"}, tree / "lib/lib")
    world.paw("purge", "--force")
    (world.base / "code").mkdir()
    world.repo = world.repo.rename(world.base / "code/store")
    world.paw("undo", "a")
    assert commit in world.git("submodule", "status", "--recursive", cwd=tree)
    assert world.git("status", "--porcelain", cwd=tree / "lib/lib") == ""


@pytest.mark.skipif(os.getuid() == 0 and not shutil.which("setpriv"), reason="root can read every folder")
def test_a_tracked_folder_that_cannot_be_read_comes_back(world):
    unprivileged = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []
    world.commit({"locked/old": "old"})
    [tree] = world.start("a")
    world.write({"locked/new": "new"}, tree)
    (tree / "locked").chmod(0)
    world.run(*unprivileged, "git-paw", "remove", "a", "--force")
    world.run(*unprivileged, "git-paw", "undo", "a")
    assert (tree / "locked").stat().st_mode & 0o777 == 0
    (tree / "locked").chmod(0o700)
    assert sorted(os.listdir(tree / "locked")) == ["new", "old"]


def test_a_worktree_that_will_not_move_keeps_its_agent_and_holds_up_nothing(world, project, monkeypatch):
    stuck, other = world.start("a", "b")
    world.write({"data/results.csv": "mine"}, stuck)
    move = disk.move

    def fill_the_disk(source, target):
        if source == stuck:
            raise OSError(errno.ENOSPC, "No space left on device")
        move(source, target)

    monkeypatch.setattr(disk, "move", fill_the_disk)
    with pytest.raises(PawError, match=r"(?s)a was stopped but not removed.*No space.*Removed b"):
        removal.purge(project)
    assert not other.exists()
    world.paw("start")
    assert list(world.agents()) == ["a"]
    assert (stuck / "data/results.csv").read_text() == "mine"


def test_removal_after_a_landing_says_what_it_kept(world):
    [tree] = world.start("a")
    world.commit({"feature": "done"}, tree)
    world.write({"data/results.csv": "mine"}, tree)
    said = world.paw("land", "a", "--no-gates", "--remove").stderr
    assert "kept 4 B that only the worktree of a had: data/" in said


@pytest.mark.slow
def test_hard_links_come_back_as_one_file(world):
    world.commit({"tracked": "x\n", ".gitignore": "out/\n"})
    [tree] = world.start("a")
    world.write({"new": "y\n", "out/other": ""}, tree)
    pairs = {"out/link": "tracked", "second": "new"}
    for link, original in pairs.items():
        (tree / link).hardlink_to(tree / original)
    world.paw("remove", "a", "--force")
    world.wait_for_deletions()
    world.paw("undo", "a")
    for link, original in pairs.items():
        assert (tree / link).samefile(tree / original)


def test_pipenvs_virtualenv_is_a_cache_unless_it_holds_sources(world):
    virtualenv = world.repo / ".venv"
    world.write({"pyvenv.cfg": "", ".project": ""}, virtualenv)
    (virtualenv / "src").mkdir()
    assert caches.is_cache(virtualenv)
    world.write({"src/patched.py": ""}, virtualenv)
    assert not caches.is_cache(virtualenv)
