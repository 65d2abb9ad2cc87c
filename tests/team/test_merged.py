"""Work that is merged on a remote, and landing with a remote base."""

import pytest

from paw.branches import merged
from paw.errors import PawError
from paw.land import elsewhere, landings
from paw.radar import changes, compare
from paw.session import plan, removal
from paw.state.model import Task
from tests.team.kit import reasons


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_work_merged_on_the_remote_counts_as_landed_and_leaves_nothing(team, world, project, how):
    agent = team.add("a", base="main")
    team.commit(agent, {"more": "1\n"})
    waiting = team.add("b", {}, base="main", phase="queued")
    project.agents.update(waiting.id, after=[agent.id])
    idle = team.add("idle", {}, base="main")
    team.pr(agent)
    team.remote.push({"other": "1\n"})
    team.remote.merge("a", how)
    team.remote.push({"a.txt": "changed since\n"})

    assert team.sync(dry_run=True).landed == ["a"] and not team.now(agent).work.landed
    result = team.sync()
    assert (result.landed, result.updated) == (["a"], ["idle"])
    assert (team.now(waiting).after, team.now(waiting).base) == ([], "origin/main")
    assert team.sync().landed == [] and not team.now(idle).work.landed

    world.git("merge", "--ff-only", "origin/main")
    assert team.land(agent).landed == []
    [removed] = removal.remove(project, [team.now(agent)], force=False).removed
    assert removed.branch.delete and not world.git("branch", "--list", "a")


@pytest.mark.slow
@pytest.mark.parametrize("how", ["merge", "squash"])
def test_with_no_broker_a_landed_agent_that_commits_again_is_updated_and_lands_again(team, how):
    agent = team.add("a")
    team.pr(agent)
    team.remote.merge("a", how)
    assert team.sync().landed == ["a"]
    team.commit(agent, {"more": "1\n"})
    team.remote.push({"other": "1\n"})
    team.sync()
    assert not team.now(agent).work.landed and (agent.worktree / "other").exists()
    team.pr(agent)
    team.remote.merge("a", how)
    assert team.sync().landed == ["a"]


def test_a_branch_that_goes_on_after_its_squash_lands_only_what_is_new(team, world):
    agent = team.add("a", {"f": "one\n"})
    team.pr(agent)
    team.commit(agent, {"f": "two\n"})
    team.remote.merge("a")
    world.git("fetch", "-q")

    assert elsewhere.notice(team.project) == []
    assert team.land(agent).landed == ["a"]
    assert world.git("show", "main:f") == "two"


@pytest.mark.slow
def test_a_deletion_that_missed_the_merge_of_its_request_has_not_landed(team, world):
    agent = team.add("a", {"kept": "", "scratch": "x\n"})
    team.pr(agent)
    world.git("rm", "-q", "scratch", cwd=agent.worktree)
    world.git("commit", "-qm", "Tidy up", cwd=agent.worktree)
    team.finish(agent)
    team.remote.merge("a")
    assert team.sync().landed == []
    assert team.land(push=True).landed == ["a"] and team.remote.files() == {"kept"}


def test_a_branch_that_was_reset_to_its_base_has_not_landed(team, world):
    agent = team.add("a")
    team.remote.push({"other": "1\n"})
    world.git("fetch", "-q")
    world.git("reset", "-q", "--hard", "origin/main", cwd=agent.worktree)
    assert elsewhere.notice(team.project) == []


def test_diff_shows_nothing_that_came_from_a_teammate_or_from_the_person(team, world, project):
    world.commit({"persons": "1\n"})
    agent = team.add("a", base="main")
    team.remote.push({"mates": "1\n"})
    world.git("pull", "-q", "--no-rebase", "--no-edit", "origin", "main", cwd=agent.worktree)
    assert [file.path for file in changes.summary(project, agent).files] == ["a.txt"]


def test_plain_land_takes_a_remote_base_to_the_local_branch_and_pushes_nothing(team, world, project):
    before = team.tip()
    theirs = team.remote.push({"mates": "1\n"})
    world.git("fetch", "-q")
    team.add("a")
    assert team.land(squash=True).landed == ["a"]
    assert (team.tip("main^"), team.files(), team.remote.tip()) == (theirs, {"mates", "a.txt"}, theirs)

    landings.undo(project)
    assert team.tip() == before
    world.commit({"own": "1\n"})
    with pytest.raises(PawError, match="have diverged"):
        team.land(team.now(project.agents.all()[0]))


def test_land_push_tests_again_when_the_remote_moves_under_it(team, world, project):
    before = team.tip()
    team.add("a")
    team.add("bad")
    once = world.base / "once"
    racing = f"cd {team.remote.mate} && echo 1 > raced && git add raced && git commit -qm Race && git push -q"
    team.gate(f"! ls bad* 2>/dev/null && if mkdir {once} 2>/dev/null; then {racing}; fi")
    landing = team.land(push=True)
    assert (landing.landed, [one.branch for one in landing.rejected]) == (["a"], ["bad"])
    assert team.remote.files() == {"raced", "a.txt"}
    assert team.tip("origin/main^{tree}") in team.runs
    assert team.tip() == before
    with pytest.raises(PawError, match="git revert"):
        landings.undo(project)


def test_land_push_points_to_pr_when_it_is_refused_and_publishes_nothing_of_the_persons(team, world):
    before = team.remote.tip()
    first = team.add("a")
    world.commit({"private": "1\n"})
    second = team.add("b", base="main")
    assert "push main first" in reasons(team.land(second, push=True))["b"]

    team.remote.hook("pre-receive", "echo protected; exit 1")
    with pytest.raises(PawError, match=r"(?s)protected.*git paw pr"):
        team.land(first, push=True)
    assert team.remote.tip() == before and not team.now(first).work.landed


def test_a_new_agent_has_the_work_that_landed_locally_but_not_the_persons_other_commits(team, world, project):
    def origin():
        [(agent, _)] = plan.make(project, [Task("next")], plan.Options(), preview=True).entries
        return agent.base, agent.start

    world.configure('base = "origin/main"')
    project.reload()
    world.commit({"private": "1\n"})
    assert origin() == ("origin/main", team.remote.tip())
    team.land(team.add("a"), no_gates=True)
    assert origin() == ("main", team.tip())


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_a_branch_that_has_only_synced_since_its_push_has_landed_with_that(team, world, how):
    team.add("a")
    team.pr()
    team.remote.push({"other": "1\n"})
    assert team.sync().updated == ["a"]
    team.remote.merge("a", how)
    team.remote.push({"later": "1\n"})
    world.git("fetch", "-q")
    assert merged.merged(team.project, team.tip("a"), team.tip("origin/main"))
    assert team.sync().landed == ["a"]


def test_after_a_local_landing_the_radar_compares_the_others_with_what_has_landed(team, project):
    proposed = team.add("proposed")
    team.pr(proposed, no_gates=True)
    first = team.add("first", {"README.md": "first\n"})
    second = team.add("second", {"README.md": "second\n"})
    team.land(first, no_gates=True)
    assert (team.now(second).base, team.now(proposed).base) == ("main", "origin/main")
    assert ("second", "main") in [found.branches for found in compare.scan(project).conflicts]
