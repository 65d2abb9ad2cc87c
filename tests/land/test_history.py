"""What a landing merges, and how: only the agent's own commits, and as a fresh clone would."""

import os
import random

import pytest

from paw.branches import history, squashes
from paw.land import landings
from paw.state.project import Project
from tests.land.crew import Crew

SEEDS = range(*map(int, os.environ.get("GIT_PAW_SEEDS", "0:1").split(":")))


@pytest.fixture
def crew(world, project):
    return Crew(world, project)


def subjects(world):
    return world.git("log", "--format=%s", "main").split("\n")


def sync(world, crew, agent):
    base = history.base_to_merge(crew.project, agent, crew.tip(agent.branch))
    return world.run("git", "merge", "--no-edit", base, cwd=agent.path, code=None)


@pytest.mark.parametrize(("rewrite", "squash"), [("amend", False), ("reset", True), ("rebase", False)])
def test_what_a_rewritten_base_dropped_does_not_come_back(world, crew, rewrite, squash):
    mistake = world.commit({"dump": "secret\n", "wanted": "x\n"}, message="Mistake")
    world.commit({"later": "x\n"}, message="Later")
    agent = crew.add("a", created_branch=True)
    world.git("commit", "-q", "--allow-empty", "--author=Pat <pat@example.invalid>", "-mMore", cwd=agent.path)
    if rewrite == "amend":
        world.git("reset", "-q", "--hard", mistake)
        world.git("rm", "-q", "dump")
        world.git("commit", "-q", "--amend", "-mMended")
    elif rewrite == "reset":
        world.git("reset", "-q", "--hard", f"{mistake}^")
        world.git("reflog", "expire", "--expire=now", "--all")
    else:
        world.git("rebase", "-q", "--onto", f"{mistake}^", mistake)
    before = crew.files()

    landing = crew.land(agent, squash=squash)
    assert crew.files() == before | {"a.txt"} and "without 2 commits" in landing.warnings[0]
    if not squash:
        assert world.git("log", "-2", "--format=%s by %an", "main^2") == "More by Pat\nWork of a by Test"
    assert not crew.land(agent).landed

    world.commit({"a.txt": "again\n"}, cwd=agent.path, message="Again")
    assert crew.land(agent).landed == ["a"] and crew.files() == before | {"a.txt"}
    assert "Mistake" not in subjects(world) and subjects(world).count("Again") == 1


def test_a_conflict_with_a_rewritten_base_is_settled_by_one_sync(world, crew):
    world.commit({"f": "draft\n", "dump": "x\n"}, message="Mistake")
    agent = crew.add("a", {"f": "agent\n"}, created_branch=True)
    world.git("reset", "-q", "--hard", "HEAD^")
    world.commit({"f": "final\n"})
    assert crew.land().rejected[0].reason == "conflict"
    assert sync(world, crew, agent).returncode and not (agent.worktree / "dump").exists()
    tip = world.commit({"f": "both\n"}, cwd=agent.path)
    sync(world, crew, agent)
    assert crew.tip("a") == tip
    assert crew.land(agent).landed == ["a"] and world.git("show", "main:f") == "both"
    assert crew.files() == {"f"} and "Mistake" not in subjects(world)


@pytest.mark.parametrize("squash", [False, True])
def test_work_that_was_taken_back_is_still_its_own_agent_s_and_nobody_else_s(world, crew, squash):
    first = crew.add("first", created_branch=True)
    world.commit({"README.md": "moved\n"})
    crew.land(squash=squash)
    second = crew.add("second", created_branch=True)
    sync(world, crew, first)
    world.commit({"more": "x\n"}, cwd=first.path)
    landings.undo(crew.project)
    assert crew.land(second).landed and crew.files() == {"second.txt"}
    assert crew.land(first).landed and crew.files() == {"second.txt", "first.txt", "more"}


def test_a_rebase_does_not_make_dropped_commits_the_agent_s(world, crew):
    world.commit({"dump": "x\n", "wanted": "x\n"}, message="Mistake")
    agent = crew.add("a", created_branch=True)
    world.git("rm", "-q", "dump")
    world.git("commit", "-q", "--amend", "--no-edit")
    world.git("rebase", "-q", "main", cwd=agent.path)
    assert (agent.worktree / "dump").exists()
    assert crew.land(agent).landed and crew.files() == {"wanted", "a.txt"}


def test_commits_that_the_person_moved_to_a_branch_are_its_work(world, crew):
    moved = world.commit({"moved": "x\n"})
    world.git("reset", "-q", "--hard", "HEAD^")
    crew.add("a", start=moved, created_at=2**40)
    assert crew.land().landed == ["a"] and crew.files() == {"moved", "a.txt"}


def test_no_commit_by_git_paw_reaches_the_target(world, crew):
    agents = [crew.add("synced"), crew.add("old")]
    world.commit({"moved": "x\n"})
    crew.land(squash=True)
    unsigned = [f"^{crew.tip(name)}" for name in ("main", "synced")]
    signer = "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo '-----BEGIN PGP SIGNATURE-----'"
    world.git("config", "commit.gpgSign", "true")
    world.git("config", "gpg.program", world.program("signer", signer))
    sync(world, crew, agents[0])
    helper = squashes.grafted(crew.project, "main", [crew.tip("old")])  # what 1.1.0's sync merged
    world.git("merge", "-q", helper, cwd=agents[1].path)
    for agent in agents:
        world.commit({f"{agent.branch}.txt": "more\n"}, cwd=agent.path)
    assert crew.land(*agents).landed == ["synced", "old"]
    assert set(world.git("log", "--format=%an %cn", "main").split()) == {"Test"}
    for commit in world.git("rev-list", "main", *unsigned).split():
        assert "gpgsig" in world.git("cat-file", "commit", commit)


def test_local_settings_do_not_change_a_merge(world, crew):
    start = world.commit({"log": "start\n", "doc/.gitattributes": "news merge=union\n", "doc/news": "start\n"})
    crew.add("clashes", {"log": "theirs\n"})
    crew.add("unites", {"doc/news": "start\ntheirs\n"})
    crew.add("edits", {"README.md": "one\ntwo\nthree\nfour\n"})
    world.git("mv", "README.md", "MANUAL.md")
    world.commit({"log": "ours\n", "doc/news": "start\nours\n"})
    world.git("switch", "-qc", "elsewhere")
    world.write(dict.fromkeys([".gitattributes", "doc/.gitattributes", ".git/info/attributes"], "* merge=mine\n"))
    world.write({".config/git/attributes": "* merge=union\n"}, world.home)
    world.git("config", "--global", "merge.mine.driver", "true")
    world.git("config", "merge.default", "union")
    world.git("config", "merge.renames", "false")
    world.git("replace", "--graft", "clashes", "main")
    world.write({".git/info/grafts": f"{crew.tip()} {start} {crew.tip('unites')}\n"})
    landing = crew.land()
    assert landing.landed == ["unites", "edits"] and landing.rejected[0].detail.endswith("in log")
    assert world.git("show", "main:doc/news").split() == ["start", "ours", "theirs"]
    assert world.git("show", "main:MANUAL.md").endswith("four")


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none"])
def test_a_clone_that_lacks_history_or_files_lands(world, project, monkeypatch, option):
    world.git("config", "uploadpack.allowFilter", "true")
    world.git("switch", "-qc", "theirs")
    world.commit({"README.md": "zero\none\ntwo\nthree\n"})
    world.git("switch", "-q", "main")
    if option.startswith("--filter"):
        world.commit({"README.md": "one\ntwo\nthree\nfour\n"})
    else:
        world.commit({"other": "x\n"})
    world.git("clone", "-q", option, f"file://{world.repo}", world.base / "clone")
    world.repo = world.base / "clone"
    monkeypatch.chdir(world.repo)
    crew = Crew(world, Project.find())
    agent = crew.add("a")
    if option.startswith("--filter"):
        world.git("update-ref", "refs/heads/a", "origin/theirs")
    world.commit({"moved": "x\n"})
    assert crew.land(agent).landed == ["a"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_whatever_happens_to_the_base_a_landing_adds_the_agent_s_files_and_no_others(world, crew, seed):
    chance = random.Random(seed)
    world.commit({"first": "x\n"}, message="First")
    agents = [crew.add(name, {f"{name}.txt": name}, created_branch=True) for name in "ab"]
    own = {agent.branch: {f"{agent.branch}.txt"} for agent in agents}
    by_person = set()
    steps = ""
    for number in range(24):
        agent = chance.choice(agents)
        name = f"file-{number}"
        action = chance.choice(["commit", "work", "amend", "reset", "sync", "sync", "merge", "rebase", "land", "land"])
        steps += f"{number} {action} {agent.branch}, "
        if action == "commit":
            by_person.add(world.commit({name: f"{name}\n"}, message=name))
        elif action == "work":
            world.commit({name: f"{name}\n"}, cwd=agent.path, message=name)
            own[agent.branch].add(name)
        elif action in ("amend", "reset") and crew.files():
            world.git("reset", "-q", "--hard", "HEAD^")
            if action == "amend":
                by_person.add(world.commit({name: f"{name}\n"}, message=name))
        elif action == "sync":
            assert not sync(world, crew, agent).returncode, steps
        elif action in ("merge", "rebase"):
            world.git(action, "main", cwd=agent.path)
        elif action == "land":
            files = crew.files()
            dropped = by_person - set(world.git("rev-list", "main").split())
            squash = chance.random() < 0.4
            steps += f"squash={squash}, "
            landing = crew.land(agent, squash=squash, no_gates=True)
            assert not landing.failed, steps
            assert crew.files() == files | own[agent.branch], steps
            assert dropped.isdisjoint(world.git("rev-list", "main").split()), steps
