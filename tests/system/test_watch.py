import os
import shutil
from contextlib import closing

import pytest

from paw.system import watch
from tests.world import wait_for


def hear(tree, name):
    """Everything reported up to and including this name."""
    heard = set()

    def arrived():
        heard.update((tree.poll() or watch.Change()).paths)
        return name in heard

    wait_for(arrived, 10, lambda: heard)
    return heard


@pytest.fixture(params=["events", "sweep"])
def tree(request, world, project, monkeypatch):
    world.commit({".gitignore": "build/\n*.log\n", "src/a.py": "a\n"})
    world.write({"build/deep/x.o": "", "build/kept/file": ""})
    world.git("add", "-f", "build/kept/file")
    if request.param == "sweep":

        def refuse(*_):
            raise OSError("OS file watch limit reached. about [a folder]")

        monkeypatch.setattr("watchfiles._rust_notify.RustNotify", refuse)
        monkeypatch.setattr(watch, "SWEEP_SECONDS", 0.05)
    made = watch.Tree(world.repo)
    assert made.slow == (None if request.param == "events" else "OS file watch limit reached.")
    yield made
    made.close()


def test_watches_share_the_names_of_folders(world):
    world.commit({"src/deep/a.py": "a\n"})
    with closing(watch.Tree(world.repo)) as one, closing(watch.Tree(world.repo)) as other:
        names = [name for tree in (one, other) for name in (*tree._folders, *tree._ignored)]
    assert "src/deep" in names
    assert len({id(name) for name in names}) == len(set(names))


def test_ignored_files_are_silent_unless_tracked(world, tree):
    world.write({"build/deep/y.o": "", "src/run.log": "", "build/kept/file": "new"})
    assert not hear(tree, "build/kept/file") & {"build/deep/y.o", "src/run.log"}
    world.write({".gitignore": ""})
    hear(tree, ".gitignore")
    world.write({"build/deep/z.o": ""})
    hear(tree, "build/deep/z.o")


def test_new_moved_and_remade_folders_are_picked_up(world, tree):
    world.write({"new/er/:est": ""})
    hear(tree, "new/er/:est")
    (world.repo / "new").rename(world.repo / "moved")
    hear(tree, "moved/er/:est")
    shutil.rmtree(world.repo / "src")
    (world.repo / "src").mkdir()
    hear(tree, "src")
    world.write({"src/b.py": ""})
    hear(tree, "src/b.py")


def test_staging_is_reported_apart_from_files(world, tree):
    world.git("rm", "-q", "--cached", "README.md")
    change = wait_for(lambda: (found := tree.poll()) and found.git and found)
    assert not any(name.startswith(".git/") for name in change.paths)


def test_a_name_that_is_not_utf8_does_not_end_the_watch(world, tree):
    odd = os.fsdecode(b"src/\xff")
    try:
        world.write({odd: ""})
    except OSError:
        pytest.skip("this file system refuses such names")
    hear(tree, odd)
    world.write({"src/later.py": ""})
    hear(tree, "src/later.py")
