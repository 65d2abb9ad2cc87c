"""An agent takes over a branch that has commits already. They are its work, not something that its base has dropped."""

import pytest

from tests.team.kit import Remote

pytestmark = pytest.mark.slow


@pytest.fixture
def remote(world):
    """A remote whose branch `topic` has a teammate's commit."""
    remote = Remote(world)
    remote.git("push", "-q", "origin", "main:topic")
    remote.push({"theirs": "1\n"}, "topic")
    world.git("fetch", "-q")
    return remote


def work_on_topic(world):
    (worktree,) = world.start("topic")
    world.commit({"mine": "1\n"}, worktree)
    world.paw("stop")


def test_a_branch_that_was_only_on_the_remote_keeps_its_commits(world, remote):
    theirs = remote.tip("topic")
    work_on_topic(world)
    remote.push({"other": "1\n"})

    world.paw("sync")
    world.paw("pr", "topic", "--no-gates")
    assert remote.files("topic") == {"theirs", "mine", "other"}
    assert theirs in world.git("rev-list", "origin/topic")


def test_a_branch_that_was_only_on_the_remote_lands_whole(world, remote):
    work_on_topic(world)
    world.paw("land", "topic", "--no-gates")
    assert (world.repo / "theirs").exists() and (world.repo / "mine").exists()


@pytest.mark.parametrize("is_local", [False, True])
def test_a_merge_by_hand_that_is_taken_back_costs_the_branch_nothing(world, remote, is_local):
    if is_local:
        world.git("branch", "topic", "origin/topic")
    work_on_topic(world)
    world.git("merge", "-q", "--ff-only", "topic")
    world.git("reset", "-q", "--hard", "origin/main")

    world.paw("sync")
    world.paw("pr", "topic", "--no-gates")
    assert remote.files("topic") == {"theirs", "mine"}


def move_a_commit_off_main(world):
    world.commit({"early": "1\n"})
    world.git("branch", "moved")
    world.git("reset", "-q", "--hard", "HEAD^")


def test_a_fork_keeps_a_commit_that_was_moved_off_the_base_to_its_source(world, remote):
    move_a_commit_off_main(world)
    world.start("moved")
    world.paw("fork", "moved", "copy")
    world.commit({"mine": "1\n"}, world.agents()["copy"]["worktree_path"])
    world.paw("stop")
    world.paw("remove", "moved")

    world.paw("sync")
    world.paw("pr", "copy", "--no-gates")
    assert remote.files("copy") == {"early", "mine"}


def test_a_queued_fork_keeps_its_sources_work_but_not_what_the_base_dropped(world, remote):
    world.commit({"secret": "key\n"})
    world.paw("start", "--branches", "source,other", "--max-agents", "2")
    world.paw("fork", "source", "copy")
    world.commit({"work": "1\n"}, world.agents()["source"]["worktree_path"])
    world.git("reset", "-q", "--hard", "origin/main")
    world.paw("remove", "other")
    world.wait_state("copy", "idle")
    world.paw("stop")
    world.git("merge", "-q", "--ff-only", "source")
    world.git("reset", "-q", "--hard", "origin/main")

    world.paw("sync")
    world.paw("pr", "copy", "--no-gates")
    assert remote.files("copy") == {"work"}


def test_a_stack_on_a_commit_that_was_moved_off_the_base_is_pushed(world, remote):
    move_a_commit_off_main(world)
    world.start("moved")
    world.paw("add", "high", "--base", "moved")
    world.commit({"mine": "1\n"}, world.agents()["high"]["worktree_path"])
    world.paw("stop")

    world.paw("pr", "moved", "high", "--no-gates")
    assert remote.files("high") == {"early", "mine"}


def test_a_force_push_is_noticed_in_a_fresh_clone(world, remote):
    remote.push({"secret": "key\n"})
    world.git("clone", "-q", remote.path, world.base / "clone")
    world.repo = world.base / "clone"
    world.git("branch", "mine")
    world.paw("add", "mine", "--base", "origin/main")
    world.commit({"mine": "1\n"}, world.agents()["mine"]["worktree_path"])
    world.paw("stop")
    remote.git("push", "-q", "--force", "origin", "main^:main")

    world.paw("sync")
    world.paw("pr", "mine", "--no-gates")
    assert remote.files("mine") == {"mine"}


def test_a_queued_agent_starts_although_its_remote_branch_has_been_pruned(world, remote):
    theirs = remote.tip("topic")
    (first,) = world.start("first")
    world.paw("add", "topic", "--after", "first")
    remote.git("push", "-q", "origin", ":topic")
    world.git("fetch", "-q", "--prune")
    world.commit({"first": "1\n"}, first)
    assert world.json("land", "first", "--no-gates")["started"] == ["topic"]
    assert world.git("rev-parse", "topic") == theirs
