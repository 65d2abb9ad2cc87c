"""Agents that are built on other agents' branches."""

import pytest

from paw.land import landings
from paw.land.ahead import worker
from paw.state.project import Project
from tests.land.crew import NO_BAD, Crew


@pytest.fixture
def crew(world, project):
    return Crew(world, project)


def add_on(crew, branch, lower):
    return crew.add(branch, start=lower.branch, base=lower.branch, uid=branch)


@pytest.mark.parametrize("squash", [False, True])
def test_the_upper_follows_the_lower_to_where_it_landed(world, crew, squash):
    low = crew.add("low")
    high = add_on(crew, "high", low)
    crew.land(low, squash=squash)
    assert crew.project.agents.get(high.id).base == "main"
    landings.undo(crew.project)
    assert crew.project.agents.get(high.id).base == "low"

    crew.land(low, squash=squash)
    world.commit({"low.txt": "edited since\n"})
    landing = crew.land()
    assert (landing.landed, landing.warnings) == (["high"], [])
    assert crew.files() == {"low.txt", "high.txt"}
    assert world.git("show", "main:low.txt") == "edited since"


@pytest.mark.parametrize("squash", [False, True])
def test_what_landed_on_the_lower_goes_on_with_it_and_never_lands_again(world, crew, squash):
    low = crew.add("low")
    crew.land(add_on(crew, "high", low))
    crew.finish(low)
    assert crew.land(squash=squash).landed == ["low"]
    assert crew.files() == {"low.txt", "high.txt"}

    world.commit({"high.txt": "edited since\n"})
    landing = crew.land()
    assert not landing.landed and not landing.failed


def test_no_branch_lands_again_that_one_squash_holds_among_others(world, crew):
    crew.add("one")
    crew.add("other")
    world.git("merge", "-q", "--squash", "one", "other")
    world.git("commit", "-qm", "Both at once")
    world.commit({"one.txt": "edited since\n", "other.txt": "edited since\n"})
    landing = crew.land()
    assert not landing.landed and not landing.failed


def test_it_stays_on_a_branch_of_which_only_a_part_landed(world, crew):
    low = crew.add("low")
    first = crew.tip("low")
    world.commit({"later.txt": ""}, cwd=low.path)
    high = add_on(crew, "high", low)
    crew.land(low, tips={low.id: first})
    assert crew.project.agents.get(high.id).base == "low"


def test_a_finished_stack_is_tested_ahead_and_lands_at_once(world, crew):
    crew.project.update_session(status="active")
    crew.gate(NO_BAD, "[land]\nahead = true")
    add_on(crew, "top", add_on(crew, "high", crew.add("low")))
    crew.add("other")
    worker.catch_up(Project.find(world.repo))
    landing = crew.land()
    assert (landing.target, landing.landed, landing.gate_runs) == ("main", ["low", "other", "high", "top"], 0)


def test_the_upper_is_held_with_a_rejected_lower_that_has_moved_on(world, crew):
    low = crew.add("low")
    add_on(crew, "high", low)
    world.commit({"bad": ""}, cwd=low.path)
    crew.finish(low)
    landing = crew.land()
    assert [(skip.branch, skip.reason) for skip in landing.skipped] == [("high", "dependency")]
    assert crew.files() == set()


def test_unfinished_work_does_not_land_through_a_stack(world, crew):
    crew.add("busy", done_tip=None)
    low = crew.add("low")
    world.git("merge", "-q", "--no-edit", "busy", cwd=low.path)
    crew.finish(low)
    add_on(crew, "high", low)
    assert crew.land().landed == []
    assert crew.files() == set()


def test_unpushed_commits_are_not_published_through_a_stack(world, crew):
    world.git("clone", "-q", "--bare", ".", world.base / "origin")
    world.git("remote", "add", "origin", world.base / "origin")
    world.git("push", "-qu", "origin", "main")
    world.commit({"private": ""})
    add_on(crew, "high", crew.add("low"))
    assert [skip.reason for skip in crew.land(push=True).skipped] == ["local", "local"]
    assert crew.files("origin/main") == set()
