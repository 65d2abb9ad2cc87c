"""Working with a remote in real sessions. The tests play the agents."""

import json
from pathlib import Path

import pytest

from tests.team.kit import Remote
from tests.world import wait_for

pytestmark = pytest.mark.slow
REMOTE_BASE = 'base = "origin/main"\n'
GATE = '[supervisor]\nenabled = false\ntest_command = "true"\n'


@pytest.fixture
def remote(world):
    return Remote(world)


def as_agent(world, tree, *argv, **options):
    return world.run(*argv, cwd=tree, env=world.launches(tree)[0]["env"], **options)


@pytest.mark.parametrize("setting", [REMOTE_BASE, ""])
def test_a_new_branch_holds_what_was_fetched_and_offline_what_there_is(world, remote, setting):
    world.configure(f"{setting}fetch_on_create = true", broker=False)
    before = world.git("rev-parse", "main")
    theirs = remote.push({"mates": "1\n"})
    world.start("a")
    remote.path.rename(world.base / "away")
    assert "could not fetch origin" in world.paw("add", "b").stderr
    assert world.git("rev-parse", "a", "b", "main").split() == [theirs, theirs, before]
    assert world.json("diff", "a")["files"] == []

    assert "Removed a, b" in world.paw("remove", "a", "b").stdout
    assert world.git("branch", "--format=%(refname:short)") == "main"


def test_the_broker_warns_of_a_teammates_work_and_starts_what_waited_for_a_merge(world, remote):
    world.configure(REMOTE_BASE + GATE)
    world.env["GIT_PAW_FETCH_SECONDS"] = "1"
    clashing, first = world.start("clashing", "first")
    world.paw("add", "second", "--after", "first")
    world.commit({"README.md": "mine\n"}, clashing)
    world.commit({"first": "1\n"}, first)
    world.paw("pr", "first")
    remote.push({"README.md": "theirs\n"})
    remote.merge("first")

    def is_warned():
        mail = as_agent(world, clashing, ".git-paw/scripts/broker.sh", "poll").stdout
        said = mail + json.dumps(world.events(clashing, "input"))
        return "origin/main" in said and "README.md" in said

    wait_for(is_warned, 60, lambda: world.paw("radar", code=None).stdout)
    wait_for(lambda: world.agents()["second"]["pane_id"], 60)
    second = Path(world.agents()["second"]["worktree_path"])
    world.launches(second)
    assert (second / "first").exists()
    assert world.agents()["first"]["state"] == "landed"
    assert "origin/main" in world.paw("radar", code=1).stdout
    assert "no commit that origin/main lacks" in world.paw("verify", "first").stdout


def test_a_busy_agent_is_updated_when_its_turn_ends(world, remote):
    world.configure(REMOTE_BASE + GATE)
    turn_over = world.base / "turn-over"
    world.env["DUMMY_START"] = f"until [ -e {turn_over} ]; do echo Working; sleep 0.2; done"
    [tree] = world.start("a")
    world.commit({"a": "1\n"}, tree)
    remote.push({"mates": "1\n"})
    [skipped] = world.json("sync")["skipped"]
    assert "when its turn has ended" in skipped["detail"] and not (tree / "mates").exists()
    turn_over.touch()
    wait_for((tree / "mates").exists, 60, lambda: world.describe("a"))


@pytest.mark.parametrize("place", ["../by-hand", ".claude/worktrees/topic"])
def test_an_adopted_worktree_is_landed_and_stays_the_persons(world, place):
    world.configure(GATE)
    tree = (world.repo / place).resolve()
    world.git("worktree", "add", "-qb", "mine", tree)
    world.commit({"mine": "1\n"}, tree)
    world.write({"notes": "untracked\n"}, tree)
    [worker] = world.start("worker")
    refused = as_agent(world, worker, "git", "paw", "add", "mine", code=None)
    assert refused.returncode and "mine" not in world.agents()

    world.paw("add", "mine")
    assert world.launches(tree)[0]["cwd"] == str(tree)
    world.paw("land", "mine")
    assert (world.repo / "mine").exists()
    world.paw("remove", "--landed")
    assert list(world.agents()) == ["worker"]
    assert world.git("status", "--porcelain", "--ignored", "--branch", cwd=tree) == "## mine\n?? notes"


def test_a_worktree_that_the_person_has_claimed_for_a_spec_is_adopted_and_keeps_its_claim(world):
    world.write({".git-paw/config.toml": GATE})
    world.paw("init", "--governance")
    spec = ["FEAT-1", "--title", "A page", "--mode", "feature", "--risk-tier", "3", "--scope-in", "src"]
    world.paw("specs", "create", *spec)
    world.git("add", "-A")
    world.git("commit", "-q", "--allow-empty", "-m", "Govern")
    world.paw("config", "trust")
    tree = world.base / "mine"
    world.git("worktree", "add", "-qb", "mine", tree)
    world.paw("claim", "--spec", "FEAT-1", cwd=tree)
    claims = world.repo / ".caws/worktrees.json"
    assert "FEAT-1" in claims.read_text()

    world.paw("add", "mine")
    world.paw("remove", "mine")
    assert "FEAT-1" in claims.read_text()

    world.paw("add", "mine")
    world.commit({"elsewhere": "1\n"}, tree)
    assert "elsewhere" in world.paw("land", "mine", code=1).stdout
    world.git("reset", "-q", "--hard", "HEAD^", cwd=tree)
    world.commit({"src/page": "1\n"}, tree)
    world.paw("land", "mine")
    assert (world.repo / "src/page").exists()


def test_an_agent_rewrites_its_remote_branch_only_with_a_lease_and_never_over_a_teammate(world, remote):
    [tree] = world.start("a")

    def push(*options, code=0):
        return as_agent(world, tree, "git", "push", *options, "origin", "a", code=code).stderr

    world.commit({"a": "1\n"}, tree)
    push()
    world.git("commit", "-q", "--amend", "-m", "Reworded", cwd=tree)
    assert "--force-with-lease" in push("--force", code=1)
    push("--force-with-lease")
    assert remote.tip("a") == world.git("rev-parse", "a")

    theirs = remote.push({"review": "1\n"}, "a")
    world.git("fetch", "-q")
    assert "someone else" in push("--force-with-lease", code=1) and remote.tip("a") == theirs


def test_remove_landed_keeps_an_only_copy_and_frees_the_name(world, remote):
    world.configure(REMOTE_BASE + GATE, broker=False)
    world.write({".git/info/exclude": "*.db\n"})
    clean, with_data = world.start("clean", "with-data")
    world.commit({"a": "1\n"}, clean)
    world.commit({"b": "1\n"}, with_data)
    world.write({"local.db": "only here\n"}, with_data)
    world.paw("pr", "clean", "with-data", "--no-gates")
    remote.merge("clean")
    remote.merge("with-data")

    removed = world.json("remove", "--landed")["removed"]
    assert {one["branch"]: bool(one["checkpoint"]) for one in removed} == {"clean": False, "with-data": True}
    assert "clean" not in world.git("for-each-ref", "--format=%(refname)")
    world.paw("undo", "with-data")
    assert (with_data / "local.db").read_text() == "only here\n"

    world.paw("add", "clean")
    assert world.git("rev-parse", "clean") == remote.tip()
    world.commit({"c": "1\n"}, clean)
    world.paw("pr", "clean", "--no-gates")
    assert remote.tip("clean") == world.git("rev-parse", "clean")
