"""A remote agent's work is ordinary in all that lands or pushes it."""

import json
import shutil

import pytest

from tests.team.kit import Remote
from tests.world import wait_for

pytestmark = pytest.mark.slow
GATE = '[supervisor]\ntest_command = "test ! -e broken"\n'


def finish(box, tree, files, message="Work"):
    box.write(files, tree)
    box.helper(tree, "commit", message)
    box.helper(tree, "done")


def files(world, ref="main"):
    return set(world.git("ls-tree", "-r", "--name-only", ref).split()) - {"README.md"}


def hook(world, name, script):
    world.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (world.repo / ".git/hooks" / name).chmod(0o755)


def sign_commits(world):
    key = world.home / "key"
    world.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    (world.home / "signers").write_text(f"test@example.invalid {key.with_suffix('.pub').read_text()}")
    settings = {"gpg.format": "ssh", "user.signingKey": key, "gpg.ssh.allowedSignersFile": world.home / "signers"}
    for name, value in (settings | {"commit.gpgSign": "true"}).items():
        world.git("config", "--global", name, value)


def signatures(world, commits):
    return set(world.git("log", "--format=%G? %ae %ce", commits).splitlines())


SIGNED = {"G test@example.invalid test@example.invalid"}


def test_rejected_mended_squashed_synced_taken_back_and_landed_out_of_reach(world, box):
    hook(world, "pre-commit", "test ! -e secret")
    far = box.add("far")
    finish(box, far, {"a": "1\n", "secret": "key\n"})
    assert world.json("verify", code=1)["verdicts"][0]["result"] == "gate"
    assert "commit hook" in box.inputs(far)[0]
    (far / "secret").unlink()
    finish(box, far, {})
    assert world.json("land", "--squash")["landed"] == ["far"]
    assert "secret" not in world.git("log", "--name-only", "main", "far")

    box.helper(far, "sync")
    finish(box, far, {"a": "2\n"})
    assert world.json("land")["landed"] == ["far"]
    world.paw("undo", "--land")
    assert world.git("show", "main:a") == "1"
    box.helper(far, "done")
    box.cut()
    assert world.json("land")["landed"] == ["far"]
    assert world.git("show", "main:a") == "2"


def test_a_branch_that_had_commits_before_keeps_them_at_a_sync(world, box):
    world.git("switch", "-qc", "far")
    world.commit({"earlier": "1\n"})
    world.git("switch", "-q", "main")
    far = box.add("far")
    world.commit({"other": "1\n"})
    box.helper(far, "sync")
    assert (far / "earlier").exists() and (far / "other").exists()


def test_a_rewritten_base_stays_rewritten(world, box):
    world.commit({"oops": "1\n"})
    far = box.add("far")
    finish(box, far, {"a": "1\n"})
    world.git("reset", "-q", "--hard", "HEAD^")
    world.commit({"better": "1\n"})
    box.helper(far, "sync")
    assert (far / "better").exists() and not (far / "oops").exists()
    box.helper(far, "done")
    world.paw("land", "--remove")
    assert files(world) == {"a", "better"} and not far.exists()
    assert "oops" not in world.git("log", "--name-only", "main")


def test_stacks_waiting_and_refreshing_across_machines(world, box):
    world.configure(box.table() + GATE + "branch_refresh = true\n")
    [near] = world.start("near")
    world.commit({"near": "1\n"}, near)
    stacked = box.add("stacked", "--base", "near")
    idle = box.add("idle")
    box.commit({"idle": "1\n"}, idle)
    world.paw("add", "later", "--after", "stacked", "--host", "box")
    finish(box, stacked, {"stacked": "1\n"})
    world.wait_state("idle", "idle")
    landing = world.json("land", "near", "stacked", "--into", "main")
    assert landing["landed"] == ["near", "stacked"]
    world.wait_state("later", "idle")
    assert "idle" in landing["refreshed"] and (idle / "stacked").exists()
    assert files(world, "later") == {"near", "stacked"}


def test_attempts_are_spread_compared_reviewed_and_picked(world, box):
    world.configure(box.table() + GATE + "[land]\nrequire_review = true\n")
    added = world.json("add", "try", "--attempts", "2", "--host", "auto", "-p", "Try")["agents"]
    trees = {agent["host"]: agent["worktree_path"] for agent in added}
    [winner] = [agent["branch"] for agent in added if agent["host"]]
    world.commit({"broken": "1\n"}, trees[None])
    finish(box, box.home / trees["box"], {"good": "1\n"})
    assert world.json("compare", "try")["attempts"][0]["branch"] == winner
    world.paw("pick", winner)
    world.paw("review", winner, "--comment", "good:1", "Why one?")
    assert "Why one?" in box.inputs(trees["box"])[-1]
    world.paw("review", winner, "--approve")
    assert world.json("land")["landed"] == [winner]


def test_the_child_of_an_attempt_goes_no_further_than_that_attempt(world, box):
    added = world.json("add", "try", "--attempts", "2", "--host", "box", "-p", "Try")["agents"]
    for attempt, child in zip(added, ("loser", "winner"), strict=True):
        tree = box.home / attempt["worktree_path"]
        box.paw("add", child, cwd=tree, env=box.launches(tree)[0]["env"])
        finish(box, box.home / world.agents()[child]["worktree_path"], {child: "1\n"})
        assert world.json("land", child)["target"] == attempt["branch"]
        assert (tree / child).exists() and files(world) == set()
        finish(box, tree, {"answer": child})
    world.paw("pick", "try-2")
    world.paw("land")
    assert files(world) == {"answer", "winner"}


def test_a_stack_lands_in_its_lower_worktree_on_a_host(world, box):
    sign_commits(world)
    start = world.git("rev-parse", "main")
    far = box.add("far")
    low = box.commit({"low": "1\n"}, far)
    wait_for(lambda: world.git("rev-parse", "far") == low)
    [top] = [agent["worktree_path"] for agent in world.json("add", "top", "--base", "far")["agents"]]
    world.commit({"top": "1\n"}, top)

    box.write({"top": "not committed\n", "low": "edited\n"}, far)
    assert "would overwrite" in world.json("land", "top", code=1)["skipped"][0]["detail"]
    (far / "top").unlink()
    box.cut()
    assert "out of reach" in world.paw("land", "top", code=1).stdout
    assert world.git("rev-parse", "far") == low
    box.mend()
    wait_for(lambda: world.agents()["far"]["state"] != "unreachable")

    assert world.json("land", "top")["landed"] == ["top"]
    assert (far / "top").read_text() == "1\n" and world.git("rev-parse", "far") == box.git("rev-parse", "@", cwd=far)
    world.paw("undo", "--land")
    assert not (far / "top").exists() and world.git("rev-parse", "far") == low
    assert (far / "low").read_text() == "edited\n"

    world.paw("land", "top")
    finish(box, far, {})
    assert world.json("land")["landed"] == ["far"]
    assert files(world) == {"low", "top"} and signatures(world, f"{start}..main") == SIGNED


def test_testing_ahead_finds_what_breaks_together_whatever_a_host_says(world, box):
    world.program("check", "! { test -e a && test -e b; }")
    world.configure(box.table("gate_slots = 1") + '[land]\nahead = true\n[supervisor]\ntest_command = "check"\n')
    [near] = world.start("near")
    world.commit({"a": "1\n"}, near)
    finish(box, box.add("far"), {"b": "1\n"})
    [found] = wait_for(lambda: world.json("radar", code=None)["breaks_together"], 60)
    assert found["branches"] == ["far", "near"]


def test_what_lands_is_signed(world, box):
    sign_commits(world)
    start = world.git("rev-parse", "main")
    far = box.add("far")
    for text in ("1\n", "2\n"):
        finish(box, far, {"a": text}, f"Say {text}")
        assert world.json("land")["landed"] == ["far"]
    assert signatures(world, f"{start}..main") == SIGNED
    assert world.git("log", "--no-merges", "--format=%s", f"{start}..main").split("\n") == ["Say 2", "Say 1"]
    world.paw("remove", "far")
    assert not world.git("branch", "--list", "far")


def test_requests_are_signed_pushed_synced_and_seen_merged(world, box):
    remote = Remote(world)
    sign_commits(world)
    hook(world, "pre-push", f"cat >>{world.home}/pushed")
    far = box.add("far", "--base", "origin/main")
    finish(box, far, {"a": "1\n"})
    [top] = [agent["worktree_path"] for agent in world.json("add", "top", "--base", "far")["agents"]]
    world.commit({"top": "1\n"}, top)
    finish(box, far, {"a": "2\n"})
    requests = world.json("pr", "far", "top")["pull_requests"]
    assert {one["branch"]: one["base"] for one in requests} == {"far": "main", "top": "far"}
    assert signatures(world, "origin/main..origin/top") == SIGNED
    first = remote.tip("far")
    assert first == box.git("rev-parse", "HEAD", cwd=far) and first in (world.home / "pushed").read_text()
    assert world.agents()["far"]["done"] and not box.git("status", "--porcelain", cwd=far)

    remote.push({"mate": "1\n"})
    remote.push({"fix": "1\n"}, "far")
    world.wait_state("far", "idle")
    assert world.json("sync", "far")["updated"] == ["far"]
    world.paw("pr", "far")
    assert remote.files("far") == {"a", "fix", "mate"} and world.git("merge-base", first, "origin/far") == first
    assert signatures(world, "origin/main..origin/far") == SIGNED | {"G mate@example.invalid mate@example.invalid"}
    remote.merge("far")
    assert "far" in world.json("sync", code=None)["landed"]


def test_sync_names_the_host_that_is_out_of_reach(world, box):
    box.add("far")
    box.cut()
    world.wait_state("far", "unreachable")
    world.commit({"new": "1\n"})
    assert "box is out of reach" in world.json("sync")["skipped"][0]["detail"]


def test_sync_regenerates_and_land_pushes(world, box):
    world.commit({"lock": "\n", "deps/.keep": ""})
    remote = Remote(world)
    world.configure(box.table() + GATE + '[land.regenerate]\nlock = "ls deps >lock"\n')
    far = box.add("far", "--base", "origin/main")
    finish(box, far, {"deps/a": "", "lock": "a\n"})
    remote.push({"deps/b": "", "lock": "b\n"})
    world.wait_state("far", "idle")
    assert world.json("sync")["updated"] == ["far"]
    assert (far / "lock").read_text() == "a\nb\n"
    assert world.json("land", "--push")["landed"] == ["far"]
    assert "deps/a" in remote.files()


def test_sync_regenerates_with_the_persons_commits_and_takes_out_what_the_base_dropped(world, box):
    world.commit({"lock": "\n", "deps/.keep": ""})
    world.commit({"secret": "key\n"})
    world.configure(box.table() + GATE + '[land.regenerate]\nlock = "ls deps >lock"\n')
    far = box.add("far")
    world.git("switch", "-q", "far")
    world.commit({"deps/b": "", "lock": "b\n"})
    world.git("switch", "-q", "main")
    finish(box, far, {"deps/a": "", "lock": "a\n"})
    wait_for(lambda: "git paw sync far" in world.paw("list").stdout)
    wait_for(lambda: world.json("sync")["updated"] == ["far"])
    assert (far / "lock").read_text() == "a\nb\n"

    world.git("reset", "-q", "--hard", "HEAD^")
    wait_for(lambda: world.json("sync")["updated"] == ["far"])
    assert "secret" not in world.git("log", "--name-only", "far") and not (far / "secret").exists()
    assert world.json("land")["landed"] == ["far"]


def test_the_person_looks_at_its_branch_and_commits_on_it(world, box):
    world.git("switch", "-qc", "far")
    world.commit({"begun": "1\n"})
    world.git("switch", "-q", "main")
    far = box.add("far")
    world.git("switch", "-q", "far")
    finish(box, far, {"a": "1\n"})
    assert "newer commits on box" in world.paw("land", code=None).stderr
    assert not world.git("status", "--porcelain")
    world.git("switch", "-q", "main")
    wait_for(lambda: world.json("land")["landed"])
    assert files(world) == {"a", "begun"}

    world.git("switch", "-q", "far")
    mine = world.commit({"mine": "1\n"})
    world.git("switch", "-q", "main")
    finish(box, far, {"theirs": "1\n"})
    assert world.git("rev-parse", "far") == mine
    world.git("branch", "-m", "far", "mine")
    wait_for(lambda: world.json("land", code=None)["landed"])
    assert "theirs" in files(world)


def test_sync_brings_the_persons_commits_to_its_host(world, box):
    def commit_here(content):
        world.git("switch", "-q", "far")
        world.commit(content)
        world.git("switch", "-q", "main")

    far = box.add("far")
    commit_here({"first": "1\n"})
    world.wait_state("far", "idle")
    assert world.json("sync", "--dry-run")["updated"] == ["far"] and not (far / "first").exists()
    assert world.json("sync")["updated"] == ["far"] and (far / "first").exists()

    commit_here({"both": "mine\n"})
    box.commit({"both": "theirs\n"}, far)
    wait_for(lambda: "git paw sync far" in world.paw("list").stdout)
    [conflict] = world.json("sync", code=1)["conflicts"]
    assert conflict["files"] == ["both"]
    assert f"git merge {conflict['against']}" in box.inputs(far)[0]
    box.git("merge", "-X", "ours", "--no-edit", conflict["against"], cwd=far)
    wait_for(lambda: world.git("show", "far:both") == "theirs")

    commit_here({"mine": "1\n"})
    finish(box, far, {"theirs": "1\n"})
    wait_for(lambda: world.json("sync")["updated"] == ["far"])
    assert world.json("land")["landed"]
    assert files(world) == {"first", "both", "mine", "theirs"}


def reshape(world, kind):
    """Put in place of the world's repository one of this kind."""
    source = world.repo
    world.commit({"src/old": "1\n", "docs/page": "1\n"})
    world.commit({"src/old": "2\n"})
    clone = world.base / "clone"
    if kind == "shallow":
        world.git("clone", "-q", "--depth=1", f"file://{source}", clone)
    elif kind == "bare":
        world.git("clone", "-q", "--bare", source, clone / ".bare")
        world.git("worktree", "add", "-q", "../main", "main", cwd=clone / ".bare")
        clone /= "main"
    else:
        if world.run("git", "init", "-q", kind, clone, code=None).returncode:
            pytest.skip(f"this git has no {kind}")
        world.commit({"README.md": "new\n"}, clone)
    world.repo = clone


@pytest.mark.parametrize("kind", ["shallow", "bare", "--object-format=sha256", "--ref-format=reftable"])
def test_other_kinds_of_repository(world, box, kind):
    reshape(world, kind)
    far = box.add("far")
    world.commit({"here": "1\n"})
    box.helper(far, "sync")
    finish(box, far, {"src/new": "1\n"})
    assert (far / "here").exists()
    assert world.json("land", "--remove")["removed"] == ["far"]
    assert {"here", "src/new"} <= files(world)
    world.git("fsck", "--no-dangling")


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_large_files_go_both_ways_and_what_the_person_ignores_stays_out(world, box):
    world.git("lfs", "install", "--skip-repo")
    world.write({".git/info/exclude": "notes\n", world.home / ".config/git/ignore": "*.swp\n"})
    world.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "from the hub\n"})
    far = box.add("far")
    assert (far / "old.bin").read_text() == "from the hub\n"
    finish(box, far, {"new.bin": "from the host\n", "notes": "", "a.swp": ""})
    world.paw("land")
    assert files(world) == {".gitattributes", "old.bin", "new.bin"}
    assert "oid sha256:" in world.git("show", "main:new.bin")
    assert (world.repo / "new.bin").read_text() == "from the host\n"


def test_caws_holds_a_remote_agent_to_an_uncommitted_spec(world, box):
    world.paw("init", "--governance")
    (world.repo / ".git-paw/config.toml").unlink()
    world.git("add", "-A")
    world.git("commit", "-qm", "Govern")
    world.paw(
        *("specs", "create", "AUTH-1", "--title", "Sign in", "--mode", "feature", "--risk-tier", "3"),
        *("--scope-in", "auth", "--acceptance", "given a user; when they sign in; then it works"),
    )
    world.paw("start", "--from-all-specs", "--specs-format", "caws", "--host", "box")
    [agent] = world.agents().values()
    far = box.home / agent["worktree_path"]
    as_agent = {"cwd": far, "env": box.launches(far)[0]["env"]}
    assert "worktree:" in (world.repo / ".caws/specs/AUTH-1.yaml").read_text()
    assert "gone" not in world.paw("doctor", code=None).stdout

    def may_edit(name):
        payload = {"tool_name": "Write", "tool_input": {"file_path": str(far / name)}, "cwd": str(far)}
        return not box.paw("__guard", input=json.dumps(payload), **as_agent).stdout

    assert may_edit("auth/a") and not may_edit("other")
    finish(box, far, {"auth/a": "1\n", "other": "1\n"})
    assert "scope_boundary" in world.paw("land", code=1).stdout
    world.paw("specs", "amend-scope", "AUTH-1", "--add", "other")
    wait_for(lambda: may_edit("other"))

    box.cut()
    evidence = ("evidence", "record", "--type", "test", "--spec", "AUTH-1", "--data")
    assert "when it is back" in box.paw(*evidence, '{"command": "pytest", "exit_code": 0}', **as_agent).stdout
    box.mend()
    [event] = wait_for(lambda: world.json("evidence", "list", "--type", "test")["events"])
    assert event["actor"]["id"] == f"paw-{agent['agent_id']}"
    assert box.json("evidence", "list", "--type", "test", **as_agent)["events"] == [event]
    box.paw("gates", "run", **as_agent)
    wait_for(lambda: world.json("evidence", "list", "--type", "gate")["events"][-1]["actor"] == event["actor"])

    world.paw("land", agent["branch"], "--remove")
    assert "lifecycle_state: closed" in world.git("show", "main:.caws/specs/AUTH-1.yaml")
    assert not world.git("status", "--porcelain")
    world.paw("evidence", "verify")


def test_what_it_took_out_stays_out_when_a_teammate_rebases_its_branch(world, box):
    remote = Remote(world)
    far = box.add("far", "--base", "origin/main")
    box.commit({"kept": "1\n", "debug": "1\n"}, far)
    world.paw("pr", "far", "--no-gates")
    remote.push({"other": "1\n"})
    remote.rebase("far")
    (far / "debug").unlink()
    box.helper(far, "commit", "Take it out")
    world.wait_state("far", "idle")

    assert world.json("sync")["updated"] == ["far"]
    world.paw("pr", "far", "--no-gates")
    assert remote.files("far") == {"kept", "other"}
