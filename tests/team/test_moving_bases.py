"""Stacks and rewritten bases, where a base has a local and a remote side."""

import re

import pytest

from paw.errors import PawError
from paw.land import landings
from paw.mail import deliveries
from paw.team import sync
from tests.team.kit import reasons

pytestmark = pytest.mark.slow


def add_stack(team):
    return team.add("low", uid="low"), team.add("high", base="low", uid="high")


def force_push_without_last_commit(remote):
    remote.git("reset", "--hard", "HEAD^")
    remote.git("push", "--force", "origin", "main")


def ever_added(world, revision):
    return world.git("log", "--format=", "--name-only", revision).split()


def test_a_named_upper_does_not_land_on_a_lower_that_was_merged_meanwhile(team):
    _, high = add_stack(team)
    team.pr()
    team.remote.merge("low")
    for dry_run in (True, False):
        landing = team.land(high, push=True, dry_run=dry_run)
        assert (landing.target, landing.landed) == ("origin/main", ["high"])
    assert team.remote.files() == {"low.txt", "high.txt"}


def test_a_stack_stays_one_when_a_teammate_adds_to_the_lower(team, project):
    _, high = add_stack(team)
    team.pr()
    team.remote.push({"review.txt": "mended\n"}, "low")
    sync.sync(project, [high], dry_run=False)
    team.remote.merge("low")
    team.sync()
    assert [request.base for request in team.pr(high).pull_requests] == ["main"]


def test_nobody_is_asked_to_retarget_a_request_that_is_merged_too(team):
    add_stack(team)
    team.pr()
    team.remote.merge("high")
    synced = team.sync()
    assert (synced.landed, synced.warnings) == (["low", "high"], [])


def test_a_landing_on_a_branch_that_merely_tracks_the_base_changes_no_other_base(team, world):
    one, other = team.add("one"), team.add("other")
    world.git("branch", "--track", "mine", "origin/main")
    team.land(one, into="mine")
    assert team.now(other).base == "origin/main"


def test_what_the_remote_dropped_stays_out_after_a_local_landing(team, world):
    one, other = team.add("one"), team.add("other")
    team.remote.push({"secret": "key\n"})
    team.sync()
    force_push_without_last_commit(team.remote)
    world.git("fetch", "-q")
    team.land(one)
    team.land(other)
    assert sorted(ever_added(world, "main")) == ["README.md", "one.txt", "other.txt"]


def test_a_local_landing_that_was_taken_back_is_not_pushed_inside_another_branch(team, project):
    one, other = team.add("one", uid="one"), team.add("other", uid="other")
    team.land(one)
    team.sync()
    landings.undo(project)
    assert team.land(other, push=True).landed == ["other"]
    assert team.remote.files() == {"other.txt"}


def test_what_the_remote_dropped_is_not_taken_for_the_persons_unpushed_work(team, world):
    team.remote.push({"secret": "key\n"})
    world.git("pull", "-q", "origin", "main")
    team.add("one")
    force_push_without_last_commit(team.remote)
    assert team.land(push=True).landed == ["one"]
    assert "secret" not in ever_added(world, "origin/main")


@pytest.mark.parametrize("push", [False, True])
def test_what_the_base_dropped_does_not_come_back_through_a_stack(team, world, push):
    team.remote.push({"secret": "key\n"})
    world.git("fetch", "-q")
    add_stack(team)
    force_push_without_last_commit(team.remote)
    world.git("fetch", "-q")
    landing = team.land(push=push)
    assert landing.landed == ["low", "high"]
    assert sorted(ever_added(world, landing.target)) == ["README.md", "high.txt", "low.txt"]


def test_what_the_lower_dropped_stays_out_once_it_has_landed(team, world):
    low, high = add_stack(team)
    team.commit(low, {"secret": "key\n"})
    team.sync()
    world.git("reset", "--hard", "HEAD^", cwd=low.worktree)
    team.land(low, push=True)
    assert team.land(high, push=True).landed == ["high"]
    assert sorted(ever_added(world, "origin/main")) == ["README.md", "high.txt", "low.txt"]


def test_a_stack_that_sync_has_rebased_lands_whole_through_its_upper(team, world):
    team.remote.push({"secret": "key\n"})
    world.git("fetch", "-q")
    _, high = add_stack(team)
    force_push_without_last_commit(team.remote)
    team.sync()
    team.land(team.now(high), into="main")
    assert team.files() == {"low.txt", "high.txt"}


def test_pr_says_that_a_base_is_gone(team, world):
    world.git("branch", "develop")
    world.git("push", "-q", "origin", "develop")
    team.add("one", base="develop")
    world.git("branch", "-D", "develop")
    assert "git branch develop origin/develop" in reasons(team.pr())["one"]


@pytest.mark.parametrize("past", ["nothing", "moved on", "pushed", "merged in"])
def test_sync_takes_out_what_the_base_dropped_so_that_pr_goes_on(team, world, past):
    if past == "merged in":
        agent = team.add("a")
    team.remote.push({"secret": "key\n"})
    world.git("fetch", "-q")
    if past == "merged in":
        world.git("merge", "-q", "--no-edit", "origin/main", cwd=agent.worktree)
    else:
        agent = team.add("a")
    if past == "pushed":
        team.pr()
    team.commit(agent, {"more": "1\n"})
    force_push_without_last_commit(team.remote)
    if past == "moved on":
        team.remote.push({"other": "1\n"})

    assert "`git paw sync a`" in reasons(team.pr())["a"]
    assert team.sync().updated == ["a"]
    assert not team.pr().failed and team.sync().updated == []
    assert "secret" not in ever_added(world, "origin/a") and not (agent.worktree / "secret").exists()
    assert {"a.txt", "more"} <= team.remote.files("a")
    assert {"Work of a", "More of a"} <= set(world.git("log", "--format=%s", "origin/a").splitlines())
    assert not world.git("status", "--porcelain", cwd=agent.worktree)


def test_sync_rewrites_no_commit_that_a_teammate_has_pushed(team, world):
    team.remote.push({"secret": "key\n"})
    world.git("fetch", "-q")
    agent = team.add("a")
    team.pr()
    review = team.remote.push({"review": "1\n"}, "a")
    team.remote.git("switch", "-q", "main")
    force_push_without_last_commit(team.remote)

    assert team.sync().updated == ["a"] and team.sync().updated == []
    assert review in world.git("rev-list", "a")
    held = reasons(team.pr())["a"]
    assert "mate@example.invalid" in held and "`git rebase -i origin/main`" in held
    assert team.remote.tip("a") == review

    world.git("-c", "sequence.editor=sed -i.old /secret/d", "rebase", "-i", "origin/main", cwd=agent.worktree)
    assert not team.pr(agent).failed
    assert sorted(ever_added(world, "origin/a")) == ["README.md", "a.txt", "review"]


def test_sync_takes_what_the_base_dropped_out_of_a_stack_and_an_idle_agent(team, world):
    team.remote.push({"secret": "key\n"})
    world.git("fetch", "-q")
    add_stack(team)
    idle = team.add("idle", {})
    force_push_without_last_commit(team.remote)
    assert "`git paw sync low high`" in reasons(team.pr())["high"]
    team.sync()
    assert [(one.branch, one.base) for one in team.pr().pull_requests] == [("low", "main"), ("high", "low")]
    assert sorted(ever_added(world, "origin/high")) == ["README.md", "high.txt", "low.txt"]
    assert team.tip("idle") == team.remote.tip() and not team.now(idle).work.landed


@pytest.mark.parametrize("rewritten", [False, True])
def test_a_shallow_fetch_is_told_from_a_rewritten_base(team, world, rewritten):
    team.remote.push({"first": "1\n"})
    team.remote.push({"second": "1\n"})
    world.git("fetch", "-q", "--depth=1")
    world.git("reset", "-q", "--hard", "origin/main")
    team.add("a")
    if rewritten:
        force_push_without_last_commit(team.remote)
    for number in range(20):
        team.remote.git("commit", "-q", "--allow-empty", "-m", f"Later {number}")
    team.remote.git("push", "-q")
    world.git("fetch", "-q", "--depth=1")

    with pytest.raises(PawError, match="shallow clone lacks the history"):
        team.land()
    assert team.pr().failed == rewritten
    team.sync()
    assert not team.pr().failed
    assert ("second" in team.remote.files("a")) != rewritten


@pytest.mark.parametrize("squash", [False, True])
@pytest.mark.parametrize("goes_on", [False, True])
def test_a_landing_that_pull_rebase_has_copied_does_not_land_again(team, world, squash, goes_on):
    agent = team.add("a", {"f": "one\n", "g": "one\n"}, base="main")
    team.land(squash=squash)
    team.remote.push({"other": "1\n"})
    world.git("pull", "-q", "--rebase", "origin", "main")
    world.commit({"g": "edited since\n"})
    if goes_on:
        team.commit(agent, {"f": "two\n"})
    landing = team.land()
    assert not landing.failed and bool(landing.landed) == goes_on
    assert world.git("show", "main:f", "main:g").split("\n") == ["two" if goes_on else "one", "edited since"]


def test_pr_does_not_publish_what_the_lower_dropped(team, world):
    low, _ = add_stack(team)
    team.commit(low, {"secret": "key\n"})
    team.sync()
    world.git("reset", "--hard", "HEAD^", cwd=low.worktree)
    team.finish(low)
    assert "`git paw sync low high`" in reasons(team.pr())["high"]
    team.sync()
    assert not team.pr().failed
    assert sorted(ever_added(world, "origin/high")) == ["README.md", "high.txt", "low.txt"]


def test_an_agent_whose_merge_a_force_push_took_back_has_not_landed(team):
    agent = team.add("a")
    team.pr()
    team.remote.merge("a")
    assert team.sync().landed == ["a"]
    force_push_without_last_commit(team.remote)
    team.sync()
    assert not team.now(agent).work.landed


@pytest.mark.parametrize("past", ["taken", "merged in", "not taken", "copied"])
def test_a_teammates_commits_stay_on_a_branch_that_the_base_had_for_a_while(team, world, past):
    agent = team.add("a")
    team.remote.push({"early": "1\n"})
    team.sync()
    team.pr()
    team.remote.push({"review": "1\n"}, "a")
    last = team.remote.push({"second": "1\n"}, "a")
    if past == "merged in":
        team.commit(agent, {"more": "1\n"})
    if past != "not taken":
        team.sync()
        team.pr(agent)
    before = team.remote.push({"other": "1\n"})
    if past == "copied":
        team.remote.merge("a", "rebase")
    else:
        team.remote.git("push", "--force", "origin", "origin/a:refs/heads/main")
    assert team.sync().landed == ["a"]
    team.remote.git("push", "--force", "origin", f"{before}:refs/heads/main")

    assert not team.sync().failed and not team.pr(agent).failed
    assert last in world.git("rev-list", "origin/a")
    assert team.land(agent, push=True).landed == ["a"]
    assert {"a.txt", "review", "second"} <= team.remote.files()


def test_what_the_base_dropped_stays_out_although_a_teammate_merged_it_into_the_branch(team, world):
    agent = team.add("a")
    team.pr()
    team.remote.push({"secret": "key\n"})
    team.remote.git("switch", "-q", "a")
    team.remote.git("merge", "--no-edit", "main")
    team.remote.git("push", "-q", "origin", "a")
    team.sync()
    team.remote.git("switch", "-q", "main")
    force_push_without_last_commit(team.remote)
    assert team.land(agent, push=True).landed == ["a"]
    assert sorted(ever_added(world, "origin/main")) == ["README.md", "a.txt"]


@pytest.mark.parametrize("verb", ["merge", "rebase"])
@pytest.mark.parametrize("synced", [False, True])
def test_what_the_trunk_dropped_stays_out_although_an_upper_took_it_from_there(team, world, verb, synced):
    _, high = add_stack(team)
    team.remote.push({"secret": "key\n"})
    world.git("fetch", "-q")
    world.git(verb, "origin/main", cwd=high.worktree)
    team.finish(high)
    force_push_without_last_commit(team.remote)
    assert "would publish 1 commit that a branch below it no longer has" in reasons(team.pr())["high"]
    if synced:
        team.sync()
        assert not team.pr().failed
        assert set(ever_added(world, "origin/high")) == {"README.md", "high.txt", "low.txt"}
    assert team.land(push=True).landed == ["low", "high"]
    assert set(ever_added(world, "origin/main")) == {"README.md", "high.txt", "low.txt"}


def test_a_stack_of_three_that_the_trunk_had_for_a_while_lands_whole_through_its_top(team, world):
    add_stack(team)
    top = team.add("top", base="high", uid="top")
    team.pr()
    before = team.remote.tip()
    team.remote.git("fetch", "-q")
    team.remote.git("push", "origin", "origin/top:refs/heads/main")
    world.git("fetch", "-q")
    team.remote.git("push", "--force", "origin", f"{before}:refs/heads/main")
    world.git("fetch", "-q")
    team.land(top, into="main")
    assert team.files() == {"low.txt", "high.txt", "top.txt"}


def take_out(world, name, checkout, *options):
    world.git("rm", "-q", name, cwd=checkout)
    world.git("commit", "-q", *options, cwd=checkout)


@pytest.mark.parametrize("who", ["agent", "teammate"])
def test_what_was_taken_out_stays_out_when_a_teammate_rewrites_the_branch(team, world, who):
    agent = team.add("a", {"kept": "1\n", "debug": "1\n"})
    team.pr()
    team.remote.push({"other": "1\n"})
    team.remote.rebase("a")
    if who == "agent":
        take_out(world, "debug", agent.worktree, "-m", "Take it out")
        team.commit(agent, {"kept": "2\n"})
    else:
        take_out(world, "debug", team.remote.mate, "--amend", "--no-edit")
        team.remote.git("push", "--force", "origin", "a")

    assert team.sync().updated == ["a"] and team.sync().updated == []
    assert not team.pr().failed
    assert team.remote.files("a") == {"kept", "other"}
    assert team.land(push=True).landed == ["a"]
    assert team.remote.files() == {"kept", "other"}


def test_an_agent_that_conflicts_with_its_rewritten_branch_is_told_a_merge_that_brings_nothing_back(team, world):
    agent = team.add("a", {"kept": "1\n", "debug": "1\n"})
    team.pr()
    team.remote.push({"other": "1\n"})
    team.remote.rebase("a")
    team.remote.push({"kept": "theirs\n"}, "a")
    take_out(world, "debug", agent.worktree, "-m", "Take it out")
    team.commit(agent, {"kept": "mine\n"})

    assert [one.files for one in team.sync().conflicts] == [["kept"]]
    [told] = deliveries.waiting(team.project, agent.id)
    world.git("merge", re.search(r"`git merge (\S+)`", told.text)[1], cwd=agent.worktree, code=1)
    assert not (agent.worktree / "debug").exists()


def test_a_commit_that_a_teammates_force_push_overwrote_stays_the_agents_work(team):
    agent = team.add("a")
    team.pr()
    team.remote.push({"other": "1\n"})
    team.commit(agent, {"more": "1\n"})
    team.pr()
    team.remote.git("switch", "-q", "a")
    team.remote.git("rebase", "main")
    team.remote.git("push", "--force", "origin", "a")
    team.sync()
    assert not team.pr().failed
    assert team.remote.files("a") == {"a.txt", "more", "other"}
