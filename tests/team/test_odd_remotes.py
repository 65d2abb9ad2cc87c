"""States that real clones and remotes get into."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from paw.branches import remotes
from paw.errors import PawError
from paw.radar import changes
from paw.team import keeper
from tests.team.kit import reasons, states

pytestmark = pytest.mark.slow


def reword(world, agent):
    world.git("commit", "-q", "--amend", "-m", "Reworded", cwd=agent.worktree)


@pytest.mark.parametrize("shallow", [False, True])
def test_a_single_branch_clone_pushes_stacks_and_takes_a_reviewers_commit(team, world, shallow):
    world.git("config", "remote.origin.fetch", "+refs/heads/main:refs/remotes/origin/main")
    if shallow:
        team.remote.push({"second": "1\n"})
        world.git("fetch", "-q", "--depth=1")
    lower = team.add("lower")
    team.pr(no_gates=True)
    reword(world, lower)
    assert states(team.pr(lower, no_gates=True)) == {"lower": "pushed"}
    upper = team.add("upper", base="lower")
    assert [one.base for one in team.pr(upper).pull_requests] == ["lower"]

    team.remote.push({"review": "1\n"}, "lower")
    assert "lower" in team.sync().updated and "review" in team.files("lower")
    team.remote.merge("lower")
    assert team.sync().landed == ["lower"]


@pytest.mark.parametrize("reviewed", [False, True])
def test_a_branch_that_was_deleted_on_the_remote_is_pushed_again(team, world, reviewed):
    agent = team.add("a")
    team.pr(no_gates=True)
    if reviewed:
        team.remote.push({"review": "1\n"}, "a")
        world.git("fetch", "-q")
    team.remote.git("push", "-q", "origin", ":a")
    reword(world, agent)
    assert states(team.pr(agent, no_gates=True)) == {"a": "pushed"} and team.remote.tip("a") == team.tip("a")


def test_a_name_is_taken_over_only_from_the_persons_own_merged_work(team, world):
    world.git("checkout", "-q", "--detach")
    world.commit({"old": "1\n"})
    world.git("push", "-q", "origin", "HEAD:refs/heads/mine")
    world.git("checkout", "-q", "main")
    team.remote.merge("mine")
    team.remote.git("push", "-q", "origin", "main:theirs")
    kept = team.remote.push({"unmerged": "1\n"}, "theirs")
    world.git("fetch", "-q")
    team.add("mine")
    team.add("theirs")

    result = team.pr(no_gates=True)
    assert states(result) == {"mine": "pushed"} and "holds other work" in reasons(result)["theirs"]
    assert team.remote.tip("theirs") == kept
    synced = team.sync()
    assert (synced.landed, synced.updated) == ([], [])


def test_a_branch_that_the_forge_has_rebased_is_merged_back(team):
    agent = team.add("a")
    team.pr(no_gates=True)
    team.remote.push({"other": "1\n"})
    team.remote.git("checkout", "-q", "a")
    team.remote.git("rebase", "-q", "main")
    team.remote.git("push", "-qf", "origin", "a")
    team.commit(agent, {"more": "1\n"})
    assert "git paw sync" in reasons(team.pr(no_gates=True))["a"]
    assert team.sync().updated == ["a"] and states(team.pr(no_gates=True)) == {"a": "pushed"}


def test_an_agent_without_work_has_not_landed_when_its_base_is_rewritten(team):
    team.add("idle", {})
    team.remote.push({"other": "1\n"})
    assert team.sync().updated == ["idle"]
    team.remote.git("commit", "-q", "--amend", "-m", "Reworded")
    team.remote.git("push", "-qf")
    assert team.sync().landed == []


def test_what_a_force_push_took_off_the_base_is_not_shown_or_published_again(team, world, project):
    team.remote.push({"leak": "1\n"})
    world.git("fetch", "-q")
    agent = team.add("a")
    team.remote.git("push", "-qf", "origin", "main^:main")
    assert "no longer has" in reasons(team.pr())["a"] and not team.remote.tip("a")
    assert [file.path for file in changes.summary(project, team.now(agent)).files] == ["a.txt"]
    assert team.land(agent, push=True).landed == ["a"] and team.remote.files() == {"a.txt"}


def test_a_pre_push_hook_may_refuse_and_its_words_are_shown_without_the_login(team, world):
    hook = world.repo / ".git/hooks/pre-push"
    hook.write_text('#!/bin/sh\nprintf "lint\\tfailed\\tfor https://me:hush@forge.invalid/\\n"; exit 1\n')
    hook.chmod(0o755)
    team.add("a")
    assert "failed\tfor https://forge.invalid/" in reasons(team.pr(no_gates=True))["a"]
    assert not team.remote.tip("a")


def test_a_remote_that_wants_a_password_gets_no_prompt_and_its_token_is_not_shown(team, world, project, monkeypatch):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    agent = team.add("a")
    asked = world.base / "asked"
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        world.git("config", "remote.origin.url", f"http://hush@127.0.0.1:{server.server_port}/shop.git")
        with pytest.raises(PawError) as refusal:
            team.land(agent, push=True, no_gates=True)
        world.git("config", "core.askPass", world.program("askpass", f"touch {asked}"))
        result = team.pr(no_gates=True, unattended=True)
        server.shutdown()
    said = f"{result} {refusal.value}"
    assert "could not fetch" in said and "could not push" in said
    assert "hush" not in said and not asked.exists()


def test_the_broker_fetches_only_its_agents_branches_and_ever_more_rarely_when_offline(
    team, world, project, monkeypatch
):
    team.add("a")
    team.remote.git("push", "-q", "origin", "main:persons")
    theirs = team.remote.push({"other": "1\n"})
    now = [0]
    monkeypatch.setattr(keeper, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    broker = keeper.Keeper(project)
    broker.step()
    assert world.git("for-each-ref", "--format=%(refname) %(objectname)", "refs/remotes/origin/[a-z]*").split() == [
        "refs/remotes/origin/main",
        theirs,
    ]

    team.remote.path.rename(world.base / "away")
    tries = []
    fetch = remotes.fetch_only
    monkeypatch.setattr(remotes, "fetch_only", lambda *args: tries.append(now[0]) or fetch(*args))
    for now[0] in range(0, 1900, 30):
        broker.step()
    assert tries == [60, 180, 420, 900, 1800]
