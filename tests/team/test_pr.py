"""`pr` and `sync` against a remote that is no forge."""

import os

import pytest

from paw.gates.gates import Ungated
from paw.mail import deliveries
from paw.radar import changes
from paw.team import description
from paw.team.keeper import Keeper
from tests.team.kit import Remote, reasons, states


def test_only_finished_work_that_passes_is_pushed(team, world):
    team.add("a")
    team.add("bad")
    team.add("unfinished", done_tip=None)
    world.git("tag", "-a", "-m", "Private", "private", "a")
    world.git("config", "push.followTags", "true")
    assert states(team.pr(dry_run=True)) == {"a": "pushed", "bad": "pushed"} and not team.remote.tip("a")

    result = team.pr()
    assert states(result) == {"a": "pushed"}
    assert [one.branch for one in result.rejected] == ["bad"] and "agent-bad" in team.feedback()
    assert world.git("for-each-ref", "--format=%(refname:short)", cwd=team.remote.path).split() == ["a", "main"]

    team.gate("")
    with pytest.raises(Ungated):
        team.pr()


def test_a_branch_that_has_moved_on_from_the_commit_that_was_read_is_not_pushed(team, world):
    agent = team.add("a")
    read = team.tip("a")
    team.commit(agent, {"unread": "1\n"})
    assert "has moved on" in world.paw("pr", "a", "--at", read[:8], code=1).stdout and not team.remote.tip("a")
    assert "name exactly that one" in world.paw("pr", "--at", read, code=2).stderr
    assert states(team.pr(agent, at=team.tip("a"))) == {"a": "pushed"}


def test_the_gates_run_on_the_merge_with_what_a_teammate_has_pushed(team):
    team.add("a", base="main")
    team.gate("! { test -e a.txt && test -e clash; }")
    team.remote.push({"clash": "1\n"})
    assert [one.branch for one in team.pr().rejected] == ["a"]


def test_a_rewritten_branch_is_pushed_but_never_over_someone_elses_commit(team, world):
    agent = team.add("a")
    team.pr()
    world.git("commit", "-q", "--amend", "-m", "Reworded", cwd=agent.worktree)
    assert states(team.pr(agent)) == {"a": "pushed"} and team.remote.tip("a") == team.tip("a")

    theirs = team.remote.push({"review": "1\n"}, "a")
    team.commit(agent, {"more": "1\n"})
    assert "someone else" in reasons(team.pr())["a"] and team.remote.tip("a") == theirs
    assert team.sync().updated == ["a"]
    assert states(team.pr()) == {"a": "pushed"} and team.remote.files("a") == {"a.txt", "review", "more"}

    world.git("reset", "-q", "--hard", "HEAD^", cwd=agent.worktree)
    assert "someone else" in reasons(team.pr(agent))["a"] and "review" in team.remote.files("a")


def test_a_commit_that_arrives_during_the_gates_is_not_overwritten(team, world):
    agent = team.add("a")
    team.pr()
    team.remote.git("fetch", "-q")
    team.remote.git("checkout", "-q", "a")
    theirs = world.commit({"review": "1\n"}, team.remote.mate)
    world.git("commit", "-q", "--amend", "-m", "Reworded", cwd=agent.worktree)
    team.gate(f"git -C {team.remote.mate} push -q origin a")
    assert "refused" in reasons(team.pr(agent))["a"] and team.remote.tip("a") == theirs


def test_sync_rebases_what_is_unpushed_merges_what_is_pushed_and_hands_conflicts_over(team, world, project):
    pushed = team.add("pushed")
    team.pr()
    team.add("unpushed")
    clashing = team.add("clashing", {"README.md": "mine\n"})
    dirty = team.add("dirty")
    world.write({"dirty.txt": "unsaved\n"}, dirty.worktree)
    before = {name: team.tip(name) for name in ("main", "pushed", "clashing", "dirty")}
    theirs = team.remote.push({"README.md": "theirs\n"})

    result = team.sync()
    assert result.updated == ["pushed", "unpushed"]
    assert team.tip("unpushed^") == theirs
    assert (team.tip("pushed^"), team.tip("pushed^2")) == (before["pushed"], theirs)
    assert team.now(pushed).work.done_tip == team.tip("pushed")
    assert [tuple(one) for one in result.conflicts] == [("clashing", "origin/main", ["README.md"])]
    assert "uncommitted" in reasons(result)["dirty"]
    assert all(team.tip(name) == before[name] for name in ("main", "clashing", "dirty"))

    team.sync()
    [told] = deliveries.waiting(project, clashing.id)
    assert "README.md" in told.text


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_a_stack_follows_its_lower_branch_into_the_trunk(team, project, how):
    lower = team.add("lower", {"f": "one\n"})
    upper = team.add("upper", {"f": "two\n", "g": "1\n"}, base="lower")
    team.commit(lower, {"later": "1\n"})
    assert "builds on lower" in reasons(team.pr(upper))["upper"] and not team.remote.tip("upper")
    assert [(one.branch, one.base) for one in team.pr().pull_requests] == [("lower", "main"), ("upper", "lower")]

    team.remote.push({"other": "1\n"})
    team.remote.merge("lower", how)
    result = team.sync()
    assert (result.landed, result.updated, result.conflicts) == (["lower"], ["upper"], [])
    assert [file.path for file in changes.summary(project, team.now(upper)).files] == ["f", "g"]
    assert [(one.branch, one.base) for one in team.pr().pull_requests] == [("upper", "main")]
    team.remote.merge("upper")
    assert team.sync().landed == ["upper"]
    assert team.remote.files() == {"f", "g", "later", "other"}


def test_a_fork_takes_the_branch_and_gets_the_link(team, world):
    upstream = Remote(world, "upstream")
    upstream.pose_as("https://forge.invalid/acme/shop.git", "upstream")
    team.remote.pose_as("git@forge.invalid:me/shop.git")
    team.add("a", base="upstream/main")
    [request] = team.pr().pull_requests
    assert request.url == "https://forge.invalid/acme/shop/compare/main...me:a"
    assert team.remote.tip("a") and not upstream.tip("a")


def test_many_agents_take_one_fetch_and_one_push(team, world, monkeypatch):
    for number in range(4):
        team.add(f"a{number}")
    trace = world.base / "trace"
    monkeypatch.setenv("GIT_TRACE", str(trace))
    assert len(team.pr(no_gates=True).pull_requests) == 4
    team.remote.push({"other": "1\n"})
    assert len(team.sync().updated) == 4
    commands = [line.partition("built-in: git ")[2].partition(" ")[0] for line in trace.read_text().splitlines()]
    assert (commands.count("fetch"), commands.count("push")) == (2, 1)


def test_offline_it_goes_on_and_says_how_old_its_copy_is(team, world):
    team.add("a")
    team.remote.push({"other": "1\n"})
    world.git("fetch", "-q")
    os.rename(team.remote.path, world.base / "away")
    result = team.sync()
    assert result.updated == ["a"]
    assert "could not fetch origin" in result.warnings[0] and "s ago" in result.warnings[0]
    assert "could not push" in reasons(team.pr())["a"]


def test_the_broker_pushes_fixes_that_pass_and_only_of_branches_that_were_put_forward(team, project):
    asked = team.add("asked")
    team.pr()
    team.add("unasked")
    keeper = Keeper(project)
    first = team.remote.tip("asked")

    team.commit(asked, {"unfinished": "1\n"}, done=False)
    keeper.step()
    team.commit(asked, {"bad": "1\n"})
    keeper.step()
    assert team.remote.tip("asked") == first and "agent-asked" in team.feedback()
    runs = len(team.runs)
    keeper.step()
    assert len(team.runs) == runs

    team.world.git("rm", "-q", "bad", cwd=asked.worktree)
    team.commit(asked, {"fix": "1\n"})
    keeper.step()
    assert team.remote.tip("asked") == team.tip("asked") and not team.remote.tip("unasked")


def test_a_persons_edits_to_a_description_stay():
    old = f"Intro\n{description.START}\nold\n{description.END}\n- [x] Checked"
    assert description.updated(old, "NEW") == "Intro\nNEW\n- [x] Checked"
    assert description.updated("All my own", "NEW") == "All my own"


@pytest.mark.slow
def test_a_lock_file_that_the_forge_would_stumble_over_is_settled_by_sync(team):
    team.gate("ls *.txt | cmp - deps.lock", '[land.regenerate]\n"deps.lock" = "ls *.txt >deps.lock"')
    team.add("a", {"a.txt": "", "deps.lock": "a.txt\n"})
    team.remote.push({"b.txt": "", "deps.lock": "b.txt\n"})
    result = team.pr()
    assert states(result) == {"a": "pushed"}
    assert any("git paw sync a" in warning for warning in result.warnings)

    assert team.sync().updated == ["a"]
    assert team.pr().warnings == []
    team.remote.merge("a")
    assert team.sync().landed == ["a"]
