"""An unattended wave picks between rival attempts. The tests play the agents, through broker.sh."""

import subprocess
from pathlib import Path

import pytest

from paw.automation.unattended import drive, summary
from tests.automation.test_drive import GATE, broker, driving, finish, impatient, items, sent_back  # noqa: F401
from tests.team.kit import Remote
from tests.world import PAW, wait_for

pytestmark = pytest.mark.slow


def start(world, count):
    world.configure(GATE)
    world.paw("start", "--supervisor", "--branches", "x", "--attempts", count)
    return [Path(entry["worktree_path"]) for entry in world.agents().values()]


def test_the_best_is_picked_once_all_have_finished_or_stopped(world, project):
    failing, long, short, lazy, _ = start(world, 5)
    world.paw("add", "later", "--after", "x")
    world.paw("stop", "x-5")
    finish(world, failing, {"bad": "x\n"})
    finish(world, long, {"answer": "a\nb\nc\n"})
    broker(world, lazy, "done")
    with driving(project) as ending:
        wait_for(lambda: any("x-5" in item for item in items(project)))
        finish(world, short, {"answer": "a\nb\n"})
        later = world.base / "shop-later"
        wait_for(lambda: (later / ".git-paw/scripts/broker.sh").exists() and world.launches(later))
        assert (later / "answer").read_text() == "a\nb\n"
        finish(world, later, {"docs": "x\n"})
        report = summary.conclude(project, "paw-shop", ending.result(60))
    assert report.outcome == "completed" and "2 of 2 merged" in report.headline
    assert not sent_back(project, "x-1")
    assert world.git("branch", "--format=%(refname:short)").split() == ["later", "main", "x-3"]


def test_none_passing_goes_to_the_person(world, project):
    for tree in start(world, 2):
        finish(world, tree, {"bad": tree.name})
    with driving(project) as ending:
        assert ending.result(60).outcome == "escalated-for-review"
    assert sum("no attempt at x could be picked" in item for item in items(project)) == 2
    assert len(project.agents.all()) == 2 and not sent_back(project, "x-1")


def test_an_attempt_that_never_finishes_does_not_hold_up_the_pick(world, project, monkeypatch):
    monkeypatch.setenv("GIT_PAW_DRIVE_HEARTBEAT_MS", "4000")
    first, _ = start(world, 2)
    finish(world, first, {"answer": "a\n"})
    with driving(project) as ending:
        assert ending.result(60).outcome == "completed"
    assert (world.repo / "answer").exists()


def test_deleting_a_test_does_not_win(world, project):
    world.commit({"tests/test_a.py": "def test_a():\n    assert False\n"})
    cheating, honest = start(world, 2)
    world.git("rm", "-q", "tests/test_a.py", cwd=cheating)
    world.git("commit", "-qm", "Tidy", cwd=cheating)
    broker(world, cheating, "done")
    finish(world, honest, {"answer": "a\nb\nc\nd\n"})
    with driving(project) as ending:
        assert ending.result(60).outcome == "completed"
    assert (world.repo / "answer").exists()


def test_only_the_picked_attempt_is_pushed(world):
    remote = Remote(world)
    long, short = start(world, 2)
    finish(world, long, {"answer": "a\nb\n"})
    finish(world, short, {"answer": "a\n"})
    assert world.json("pr")["pull_requests"] == []
    assert world.json("start", "--unattended", "--pr")["outcome"] == "completed"
    assert remote.tip("x-2") and not remote.tip("x-1")


def test_a_second_attempt_is_pushed_only_after_a_pick(world):
    remote = Remote(world)
    for tree in start(world, 2):
        finish(world, tree, {"answer": tree.name})
    world.paw("pr", "x-1")
    assert "x-1 has been pushed" in world.paw("pr", "x-2", code=1).stdout and not remote.tip("x-2")
    assert "close its pull request" in world.paw("pick", "x-2").stderr
    world.paw("pr")
    assert remote.tip("x-2")


def test_attempts_that_queue_for_one_place_all_get_their_turn(world):
    world.configure(GATE)
    world.env["DUMMY_START"] = (
        'case "$PWD" in *-1) seq 9;; *-2) seq 5;; *) seq 2;; esac >answer; '
        ".git-paw/scripts/broker.sh commit Answer; .git-paw/scripts/broker.sh done"
    )
    report = world.json("start", "--unattended", "--land", "--branches", "x", "--attempts", "3", "--max-agents", "1")
    assert [line["phase"] for line in report["agents"]] == ["lost", "lost", "merged"]
    assert (world.repo / "answer").read_text() == "1\n2\n"


def test_an_attempt_that_stays_idle_is_not_waited_for(world, project, monkeypatch):
    monkeypatch.setattr(drive, "NUDGE_SECONDS", 0.3)
    first, _ = start(world, 2)
    finish(world, first, {"answer": "a\n"})
    with driving(project) as ending:
        assert ending.result(60).outcome == "completed"
    assert (world.repo / "answer").exists()


def test_a_watch_lands_an_attempt_only_once_it_is_picked(world):
    for tree in start(world, 2):
        finish(world, tree, {tree.name: "x\n"})
    world.paw("add", "other")
    finish(world, world.base / "shop-other", {"other": "x\n"})
    with subprocess.Popen([*PAW, "land", "--watch"], cwd=world.repo, env=world.env) as watch:
        try:
            wait_for((world.repo / "other").exists)
            world.paw("pick", "x-2")
            wait_for((world.repo / "shop-x-2").exists)
        finally:
            watch.terminate()
    assert not (world.repo / "shop-x-1").exists()
