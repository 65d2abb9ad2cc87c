"""Rival attempts in real sessions: their names, their mail, and what becomes of those that lose."""

import json
from pathlib import Path

import pytest

from paw.checkpoints import retention
from paw.errors import PawError
from paw.ops import launch, tasks
from paw.session.plan import Options
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR, Task
from tests.world import wait_for

GATE = '[supervisor]\ntest_command = "! ls bad* 2>/dev/null"\n'
PERSON = Caller(SUPERVISOR, "owner")


def broker(world, tree, *words, **options):
    return world.run(".git-paw/scripts/broker.sh", *words, cwd=tree, **options)


def trees(world):
    return {branch: Path(entry["worktree_path"]) for branch, entry in world.agents().items()}


def branches(world):
    return world.git("branch", "--format=%(refname:short)").split()


def planned(project, **request):
    built = tasks.build(project, PERSON, tasks.Request(**request)).tasks
    made = launch.preview(project, PERSON, built, Options())
    return [(agent.branch, agent.group, agent.cli) for agent, _ in made.entries]


def test_attempts_get_new_branches_and_their_clis(world, project):
    named = [Task("feat/x")]
    assert planned(project, named=named, attempts="typed, dummy") == [
        ("feat/x-1", "feat/x", "typed"),
        ("feat/x-2", "feat/x", "dummy"),
    ]
    world.git("branch", "mend-2")
    listed = planned(project, todo_list="- Mend\n- Paint\n", attempts=2)
    assert [branch for branch, _, _ in listed] == ["mend-3-1", "mend-3-2", "paint-1", "paint-2"]


@pytest.mark.parametrize(
    ("request_", "complaint"),
    [
        ({"named": [Task("x")], "attempts": "1"}, "from 2 to 25"),
        ({"named": [Task("x")], "attempts": "99999999"}, "from 2 to 25"),
        ({"named": [Task("x")], "attempts": "dummy,nothing"}, "nothing"),
        ({"named": [Task("x")], "attempts": "dummy,typed", "cli": "dummy"}, "leave out --cli"),
        ({"named": [Task("main")], "attempts": 2}, "--base main"),
        ({"named": [Task("old")], "attempts": 2}, "'old-2', which exists"),
        ({"named": [Task("x"), Task("x")], "attempts": 2}, "has attempts already"),
        ({"named": [Task("x")], "attempts": 2, "after": ["x"]}, "wait for each other"),
        ({"named": [Task("x", spec_id="A-1", spec_format="caws")], "attempts": 2}, "one worktree"),
    ],
)
def test_bad_requests_are_refused(world, project, request_, complaint):
    world.git("branch", "old-2")
    with pytest.raises(PawError, match=complaint):
        planned(project, **request_)


@pytest.mark.slow
def test_the_life_of_a_group(world, project):
    world.configure(GATE)
    world.paw("add", "x", "--attempts", "3", "-p", "Do it")
    world.paw("add", "docs", "--after", "x")
    world.paw("fork", "x-3", "extra")
    tree = trees(world)
    assert {entry["group"] for entry in world.agents().values()} == {"x", None}
    assert world.agents()["extra"]["group"] == "x"
    assert "Do it" in str(world.launches(tree["x-2"]))
    assert "group of attempts" in world.paw("add", "x", code=1).stderr
    assert "group of attempts" in world.paw("rename", "docs", "x", code=1).stderr
    for name in ("x-1", "x-2"):
        world.commit({"answer.txt": f"{name}\n"}, cwd=tree[name])
        broker(world, tree[name], "done")
    lost_tip = world.git("rev-parse", "x-2")
    world.write({"draft.txt": "unsaved\n"}, cwd=tree["x-2"])
    for command in (["pick", "x-1"], ["compare"]):
        assert "a worker may not" in world.paw(*command, cwd=tree["x-1"], code=1).stderr
    assert world.json("land")["landed"] == []

    picked = world.paw("pick", "x-1")
    assert "git paw undo x-2" in picked.stdout and "still waits" not in picked.stderr
    assert branches(world) == ["main", "x-1"]
    assert world.agents()["docs"]["state"] == "queued"
    assert world.json("land")["started"] == ["docs"]
    assert (trees(world)["docs"] / "answer.txt").read_text() == "x-1\n"

    retention.expire(project, now=1e11)
    world.paw("undo", "x-2")
    assert world.git("rev-parse", "x-2") == lost_tip
    assert (tree["x-2"] / "draft.txt").read_text() == "unsaved\n"
    world.paw("remove", "x-1")
    world.paw("add", "x-2", "--no-rebase")
    assert "x-1 has landed" in world.paw("land", "x-2", code=1).stdout
    world.paw("fork", "x-2", "again")
    assert world.agents()["again"]["group"] is None


@pytest.mark.slow
@pytest.mark.parametrize("joiner", ["extra", "mend-2"])
def test_an_attempt_that_joins_later_works_on_the_groups_issue(world, project, joiner):
    issue = "https://forge.invalid/acme/shop/issues/12"
    world.paw("add", "mend", "--attempts", "2")
    for agent in project.agents.all():
        project.tasks.update(agent.id, source=issue, issue=issue)
    if joiner == "extra":
        world.paw("fork", "mend-1", "extra")
    else:
        world.commit({"answer.txt": ""}, cwd=trees(world)["mend-2"])
        world.paw("pick", "mend-1")
        world.paw("undo", "mend-2")
        world.paw("add", "mend-2")

    world.paw("pick", joiner)

    assert [(task.branch, task.source, task.issue) for task in project.tasks.all()] == [(joiner, issue, issue)]


@pytest.mark.slow
def test_a_queued_attempt_does_not_start_once_a_rival_has_landed_and_purge_drops_the_losers(world):
    world.configure(GATE)
    world.paw("start", "--branches", "x", "--attempts", "3", "--max-agents", "2")
    assert not world.json("start", "--branches", "x", "--attempts", "3")["not_applied"]
    tree = trees(world)
    for name in ("x-1", "x-2"):
        world.commit({"answer.txt": f"{name}\n"}, cwd=tree[name])
    landing = world.json("land", "x-1")
    assert (landing["landed"], landing["started"]) == (["x-1"], [])
    assert world.json("radar")["conflicts"] == []
    world.paw("purge", "--force")
    assert branches(world) == ["main"]
    world.paw("undo", "x-2")
    assert (tree["x-2"] / "answer.txt").read_text() == "x-2\n"


@pytest.mark.slow
def test_rivals_share_no_mail_and_raise_no_conflicts(world):
    world.configure("[supervisor.conflict]\nwindow_seconds = 0\n")
    world.paw("add", "x", "--attempts", "2")
    world.paw("add", "other")
    tree = trees(world)
    for name in ("x-1", "x-2", "other"):
        broker(world, tree[name], "intent", f"plan of {name}", "README.md")
        broker(world, tree[name], "msg", "pub", "--topic", "ideas", f"idea of {name}")
        world.commit({"README.md": f"{name}\ntwo\nthree\n"}, cwd=tree[name])

    assert "share no mail" in broker(world, tree["x-1"], "msg", "send", "x-2", "hi", code=1).stderr
    assert "share no mail" in broker(world, tree["x-1"], "blocked", "help", "x-2", code=1).stderr
    ideas = broker(world, tree["x-1"], "msg", "sub", "--topic", "ideas").stdout
    assert "idea of other" in ideas and "x-2" not in ideas
    pairs = sorted(sorted(found["branches"]) for found in world.json("radar", code=1)["conflicts"])
    assert pairs == [["other", "x-1"], ["other", "x-2"]]

    def inbox(name):
        return broker(world, tree[name], "poll").stdout

    wait_for(lambda: all("in-flight conflict with agent-other" in inbox(name) for name in ("x-1", "x-2")))
    assert "plan of other" in inbox("x-1") and "x-2" not in inbox("x-1")
    heard = inbox("other")
    assert "plan of x-1" in heard and "plan of x-2" in heard
    assert heard.count("in-flight conflict with attempts at x") == heard.count("forward conflict") == 1
    assert "give way" not in json.dumps(world.json("msg", "inbox"))

    world.paw("pick", "x-1")
    wait_for(lambda: "in-flight conflict with x-1" in inbox("other"))
    assert "x-2" not in inbox("x-1")


@pytest.mark.slow
def test_the_person_hears_of_an_agent_that_waits_for_an_attempt_that_lost(world):
    world.paw("add", "x", "--attempts", "2", "-p", "Try")
    world.paw("add", "docs", "--after", "x-1")
    world.commit({"won": ""}, cwd=world.agents()["x-2"]["worktree_path"])
    [warning] = world.json("land", "x-2", "--no-gates")["warnings"]
    assert warning == "docs waits for x-1, which has lost to x-2; `git paw restart docs` starts it now"
    assert "waits for x-1, which has lost" in world.paw("list").stdout
    world.paw("restart", "docs")
    assert "won" in world.git("ls-tree", "--name-only", "docs")
    assert "which has lost" not in world.paw("list").stdout
