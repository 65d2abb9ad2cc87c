"""Where stacks, attempts, children and `--after` meet. The tests play the agents, through broker.sh."""

from pathlib import Path

import pytest

from paw.automation.unattended import summary
from tests.automation.test_auto_pick import start
from tests.automation.test_drive import GATE, broker, driving, finish, impatient, items  # noqa: F401
from tests.world import wait_for

pytestmark = pytest.mark.slow


def worktree(world, branch):
    return Path(world.agents()[branch]["worktree_path"])


def test_after_waits_until_stacked_work_has_reached_the_base(world):
    world.configure(GATE)
    [low] = world.start("low")
    world.commit({"low": "x\n"}, cwd=low)
    world.paw("add", "up", "--base", "low")
    world.paw("add", "early", "--after", "up")
    world.paw("add", "beside", "--after", "up", "--base", "low")
    finish(world, worktree(world, "up"), {"up": "x\n"})
    world.paw("land")
    world.paw("add", "late", "--after", "up")
    assert [world.agents()[branch]["state"] for branch in ("early", "late")] == ["queued", "queued"]
    world.launches(worktree(world, "beside"))

    broker(world, low, "done")
    world.paw("land")
    for branch in ("early", "late", "beside"):
        world.launches(worktree(world, branch))
        assert (worktree(world, branch) / "up").exists()


@pytest.mark.parametrize("lands_first", [False, True])
def test_a_wave_does_not_succeed_with_work_on_an_attempt_that_lost(world, project, lands_first):
    long, short = start(world, 2)
    world.commit({"answer": "a\nb\n"}, cwd=long)
    world.paw("add", "up", "--base", "x-1")
    finish(world, worktree(world, "up"), {"up": "x\n"})
    world.paw("add", "top", "--base", "up")
    if lands_first:
        world.paw("land", "up")
    finish(world, worktree(world, "top"), {"top": "x\n"})
    broker(world, long, "done")
    finish(world, short, {"answer": "a\n"})
    with driving(project) as ending:
        report = summary.conclude(project, "paw-shop", ending.result(60))
    assert report.outcome == "escalated-for-review" and "1 of 3 merged" in report.headline
    assert any("built on x-1, and x-2 was picked" in item for item in items(project))


def test_a_wave_ends_although_an_agent_waits_for_an_attempt_that_lost(world, project):
    long, short = start(world, 2)
    world.paw("add", "docs", "--after", "x-1")
    finish(world, long, {"answer": "a\nb\n"})
    finish(world, short, {"answer": "a\n"})
    with driving(project) as ending:
        report = summary.conclude(project, "paw-shop", ending.result(60))
    assert report.outcome == "escalated-for-review" and "1 of 2 merged" in report.headline
    assert any("waits for x-1, which has lost to x-2" in item for item in items(project))


def test_only_the_child_of_the_winning_attempt_lands(world, project):
    long, short = start(world, 2)
    for tree, child, answer in ((long, "loser", "a\nb\n"), (short, "winner", "a\n")):
        world.paw("add", child, cwd=tree, env=world.launches(tree)[0]["env"])
        finish(world, worktree(world, child), {child: "x\n"})
        finish(world, tree, {"answer": answer})
    with driving(project) as ending:
        ending.result(60)
    assert world.git("ls-tree", "--name-only", "main").split() == ["README.md", "answer", "winner"]


@pytest.mark.parametrize(("lands_first", "choice"), [(False, "pick x-2"), (True, "pick x-2"), (False, "remove x-1")])
def test_the_child_of_an_attempt_that_lost_neither_lands_nor_holds_up_the_winner(world, lands_first, choice):
    long, short = start(world, 2)
    world.paw("add", "loser", cwd=long, env=world.launches(long)[0]["env"])
    finish(world, worktree(world, "loser"), {"loser": "x\n"})
    if lands_first:
        world.paw("land", "loser")
    finish(world, short, {"answer": "a\n"})
    world.paw(*choice.split())
    assert "built on x-1, and x-2 was picked" in world.paw("land").stdout
    assert world.git("ls-tree", "--name-only", "main").split() == ["README.md", "answer"]


def test_an_attempt_is_still_picked_when_its_child_lands_after_it_has_finished(world, project):
    long, short = start(world, 2)
    world.paw("add", "child", cwd=short, env=world.launches(short)[0]["env"])
    finish(world, short, {"answer": "a\n"})
    with driving(project) as ending:
        finish(world, worktree(world, "child"), {"child": "x\n"})
        wait_for(lambda: world.agents()["child"]["state"] == "landed")
        finish(world, long, {"answer": "a\nb\nc\nd\n"})
        ending.result(60)
    assert world.git("ls-tree", "--name-only", "main").split() == ["README.md", "answer", "child"]


def test_a_group_is_no_base_and_an_attempt_that_lost_is_not_waited_for(world):
    _, second = start(world, 2)
    assert "name one of x-1, x-2" in world.paw("add", "docs", "--base", "x", code=1).stderr
    finish(world, second, {"answer": "a\n"})
    world.paw("land", "x-2")
    assert "x-1 has lost to x-2" in world.paw("add", "docs", "--after", "x-1", code=1).stderr


def test_after_waits_again_for_a_landing_that_was_taken_back(world):
    world.configure(GATE)
    first, second = world.start("a", "b")
    world.paw("add", "docs", "--after", "a,b")
    finish(world, first, {"a": "x\n"})
    world.paw("land")
    world.paw("undo", "--land")
    finish(world, second, {"b": "x\n"})
    world.paw("land", "b")
    assert world.agents()["docs"]["state"] == "queued"
    world.paw("land", "a")
    assert (worktree(world, "docs") / "a").exists()


def test_work_merged_by_hand_counts_as_landed_after_its_agent_is_removed(world):
    world.configure(GATE, broker=False)
    world.paw("start", "--branches", "x", "--attempts", "2")
    world.paw("add", "docs", "--after", "x")
    for branch in ("x-1", "x-2"):
        world.commit({branch: "x\n"}, cwd=worktree(world, branch))
    world.git("merge", "x-1")
    world.paw("remove", "x-1")
    assert "its rival x-1 has landed" in world.paw("land", "x-2", code=1).stdout
    assert world.agents()["docs"]["state"] != "queued"
