"""A team's whole round on a real Gitea. The test plays the agents, the teammate and the person, who types no git."""

from pathlib import Path

import pytest

from tests.team.gitea import Gitea
from tests.world import wait_for

pytestmark = pytest.mark.forge


@pytest.fixture
def gitea(world):
    server = Gitea(world)
    try:
        server.host(world)
        yield server
    finally:
        server.close()


def finish(world, tree, *names):
    for name in names:
        world.commit({name: "work\n"}, tree, f"Add {name}")
    world.run(".git-paw/scripts/broker.sh", "done", cwd=tree)


def teammate_adds(world, gitea, name):
    mate = world.base / name
    world.git("clone", "-q", "-c", "user.email=mate@example.invalid", world.git("remote", "get-url", "origin"), mate)
    world.commit({name: "theirs\n"}, mate)
    world.git("push", "-q", "origin", f"HEAD:refs/heads/{name}", cwd=mate)
    gitea.merge(gitea.open(name), "merge")


@pytest.mark.timeout(300)
def test_five_tasks_go_from_start_to_merged_and_leave_nothing(world, gitea):
    world.configure('base = "origin/main"\n[supervisor]\nenabled = false\ntest_command = "test -e README.md"')
    persons_main = world.git("rev-parse", "main")
    trees = world.start("squashed", "rebased", "merged", "lower")
    for tree in trees:
        finish(world, tree, f"{tree.name}-1", f"{tree.name}-2")
    world.paw("add", "upper", "--base", "lower")
    trees.append(Path(world.agents()["upper"]["worktree_path"]))
    finish(world, trees[-1], "upper")
    assert "git paw pr" in world.paw("land", "merged", "--push", code=1).stderr

    requests = {one["branch"]: one for one in world.json("pr")["pull_requests"]}
    assert requests["upper"]["base"] == "lower"
    assert all(one["url"].startswith(f"http://{gitea.address}/me/shop/") for one in requests.values())
    numbers = {branch: gitea.open(branch, one["base"]) for branch, one in requests.items()}
    for branch, how in {"squashed": "squash", "rebased": "rebase", "lower": "squash"}.items():
        gitea.merge(numbers[branch], how)
    teammate_adds(world, gitea, "mates")

    assert world.json("sync")["conflicts"] == []
    wait_for((trees[-1] / "mates").exists, 60, lambda: world.describe("upper"))  # the broker does it, if it was busy
    assert [file["path"] for file in world.json("diff", "upper")["files"]] == ["upper"]
    world.paw("pr", "upper")
    assert world.agents()["upper"]["base"] == "origin/main"
    gitea.merge(numbers["merged"], "merge")
    gitea.merge(numbers["upper"], "squash")

    world.paw("remove", "--landed")
    world.wait_for_deletions()
    assert world.agents() == {} and not any(tree.exists() for tree in trees)
    assert set(world.git("for-each-ref", "--format=%(refname)").split()) <= {
        "refs/heads/main",
        "refs/remotes/origin/main",
        "refs/remotes/origin/HEAD",
    }
    assert not list(world.repo.glob(".git/git-paw/saved/*/"))
    assert len(world.git("ls-tree", "--name-only", "origin/main").split()) == 11
    assert world.git("rev-parse", "main") == persons_main
