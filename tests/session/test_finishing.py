"""Work is declared done by one check, whichever door it comes through."""

import pytest

from tests.broker.client import owner, worker
from tests.mcp.client import Client
from tests.world import wait_for

HELPER = ".git-paw/scripts/broker.sh"


def test_every_door_refuses_unfinished_work_and_records_the_finished_tip(world, project):
    [tree] = world.start("feat/a")
    boss, own = owner(world), worker(world, tree)
    with Client(world, cwd=tree, env=world.launches(tree)[0]["env"]) as mcp:
        doors = [
            lambda: world.run(HELPER, "done", cwd=tree, code=None).returncode == 0,
            lambda: world.run(HELPER, "artifact", "--files", "new.txt", cwd=tree, code=None).returncode == 0,
            lambda: own.publish("artifact", "feat-a", status="done") == 202,
            lambda: boss.publish("artifact", "feat/a", status="done") == 202,
            lambda: not mcp.result(mcp.begin("publish_artifact")).get("isError"),
        ]
        world.write({"new.txt": "the work"}, tree)
        assert not any(door() for door in doors)

        world.git("switch", "-qc", "elsewhere", cwd=tree)
        world.commit({"new.txt": "the work"}, tree)
        assert not any(door() for door in doors)

        world.git("switch", "-q", "feat/a", cwd=tree)
        world.git("merge", "-q", "--no-ff", "--no-commit", "-s", "ours", "elsewhere", cwd=tree)
        assert not any(door() for door in doors)
        assert own.publish("status", "feat-a", status="done") == 202  # a report, which declares nothing
        assert project.agent("feat/a").work.done_tip is None

        for number, door in enumerate(doors):
            tip = world.commit({"new.txt": str(number)}, tree)
            assert door()
            assert project.agent("feat/a").work.done_tip == tip


@pytest.mark.slow
def test_a_spooled_done_covers_a_spooled_commit_and_no_later_work(world, project):
    a, b = world.start("feat/a", "feat/b")
    owner(world)
    world.paw("pause")
    for tree in (a, b):
        world.write({"new.txt": "the work"}, tree)
    world.run(HELPER, "intent", "x", "a.py", "--region", "a.py#range=1-" + "9" * 5000, cwd=a)
    world.run(HELPER, "commit", "Add it", cwd=a)
    world.run(HELPER, "done", cwd=a)
    world.run(HELPER, "done", cwd=b)
    world.commit({"new.txt": "half of something else"}, b)
    world.paw("start")
    wait_for(lambda: project.agent("feat/a").work.done_tip)
    assert project.agent("feat/a").work.done_tip == world.git("rev-parse", "feat/a") != world.git("rev-parse", "main")
    assert "committed since you said `done`" in "".join(world.inputs(b))
    assert project.agent("feat/b").work.done_tip is None
