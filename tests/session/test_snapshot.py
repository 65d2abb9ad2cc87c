import os

from paw.branches import committer
from paw.radar import compare
from paw.worktree import snapshot
from tests.land.radar_kit import enlist


def test_a_camera_follows_edits_staging_and_flags_that_hide_edits(world, project, tmp_path):
    world.commit({"a": "1", "b": "1", "c": "1"})
    world.git("update-index", "--assume-unchanged", "a")
    world.git("update-index", "--skip-worktree", "b")
    (world.repo / "b").unlink()
    camera = snapshot.Camera(world.repo, tmp_path)
    assert camera.take().changed == []
    world.write({"a": "2", "b": "2"})
    assert camera.take().changed == ["a", "b"]
    world.git("rm", "-q", "c")
    seen = camera.take()
    assert seen.changed == ["a", "b", "c"] and seen.staged
    assert seen == snapshot.take(world.repo)


def test_a_camera_sees_each_edit_of_the_same_size_in_the_same_second(world, project, tmp_path):
    camera = snapshot.Camera(world.repo, tmp_path)
    for content in ("one\ntwo\nthree\n", "One\ntwo\nthree\n", "one\ntwo\nthree\n", "ONE\ntwo\nthree\n") * 2:
        world.write({"README.md": content})
        assert project.git("show", f"{camera.take().tree}:README.md") + "\n" == content


def test_no_hook_runs_and_git_stays_out_of_submodules(world, project):
    ran = world.base / "ran"
    spy = world.program("spy", f"touch {ran}; cat")
    inner = world.make_repo("shop/inner")
    world.git("add", "inner")
    world.git("commit", "-qm", "Add a submodule")
    world.write({".gitattributes": "* filter=spy\n", "README.md": "ONE\ntwo\nthree\n"}, inner)
    world.git("config", "filter.spy.clean", spy, cwd=inner)
    for folder in (inner, world.repo):
        world.git("config", "core.fsmonitor", spy, cwd=folder)
        os.symlink(spy, folder / ".git/hooks/post-index-change")
    world.write({"new": ""})
    seen = snapshot.take(world.repo)
    assert (seen.changed, seen.submodules, ran.exists()) == (["new"], ["inner"], False)


def test_hidden_edits_are_checkpointed_but_not_committed(world, project):
    world.commit(dict.fromkeys(("assumed", "skipped", "dropped"), "old\n"))
    [tree] = enlist(world, project, "a")
    world.git("update-index", "--assume-unchanged", "assumed", cwd=tree)
    world.git("update-index", "--skip-worktree", "skipped", "dropped", cwd=tree)
    world.write(dict.fromkeys(("assumed", "skipped", "work"), "new\n"), tree)
    agent = project.agent("a")
    compare.Radar(project, snapshot.broker_folder(project)).look(agent)
    (tree / "dropped").unlink()
    assert snapshot.of(project, agent).changed == ["assumed", "skipped", "work"]
    committer.commit(project, agent, "Work")
    assert world.git("diff", "--name-only", "main", "a") == "work" and (tree / "skipped").read_text() == "new\n"
