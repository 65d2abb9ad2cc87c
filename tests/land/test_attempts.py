"""Ranking rival attempts, and that only one of them lands."""

import random

import pytest

from paw.errors import PawError, UsageError
from paw.land import landings, picking, ranking
from paw.mail import deliveries, log
from paw.ops import land as operations
from paw.session import removal, taking_away
from paw.state import groups
from paw.state.caller import Caller
from paw.state.model import SUPERVISOR
from tests.land.crew import Crew

PERSON = Caller(SUPERVISOR, "owner")


@pytest.fixture
def crew(world, project):
    return Crew(world, project)


def attempts(crew, *changes, group="x"):
    agents = []
    for number, files in enumerate(changes, 1):
        agent = crew.add(f"{group}-{number}", files, group=group, created_branch=True)
        groups.enrol(crew.project, agent)
        agents.append(agent)
    return agents


@pytest.mark.slow
def test_compare_ranks_by_gates_then_merging_then_size_and_tells_nobody(crew, world, project):
    attempts(
        crew,
        {},
        {"bad": "x\n"},
        {"README.md": "mine\ntwo\nthree\n"},
        {"long.txt": "a\nb\nc\nd\n"},
        {"short.txt": "a\nb\nc\n"},
    )
    world.commit({"README.md": "theirs\ntwo\nthree\n"})
    logged = log.head(project.db)

    ranked = world.json("compare", "x")["attempts"]
    assert [(one["branch"], one["gates"], one["conflicts"]) for one in ranked] == [
        ("x-5", "passed", []),
        ("x-4", "passed", []),
        ("x-3", "passed", ["README.md"]),
        ("x-2", "failed", []),
        ("x-1", None, []),
    ]
    assert [ranked[2][key] for key in ("files", "added", "removed", "tokens")] == [1, 1, 1, None]
    assert log.head(project.db) == logged and not deliveries.table(project).all()
    assert not any(agent.work.rejected for agent in project.agents.all())

    runs = len(crew.runs)
    assert "git paw pick x-5" in world.paw("compare").stdout
    assert len(crew.runs) == runs


def test_a_stored_failure_is_forgotten_when_the_gate_changes(crew, project):
    attempts(crew, {"bad": "x\n"}, {})
    assert ranking.rank(project, "x").attempts[0].gates == "failed"
    crew.gate("true")
    assert ranking.rank(project, "x").attempts[0].gates == "passed"


@pytest.mark.slow
def test_a_conflict_that_land_would_settle_is_none(crew, world, project):
    crew.gate("true", '[land.regenerate]\n"deps.lock" = "ls need-* >deps.lock"')
    attempts(crew, {"need-a": "", "deps.lock": "need-a\n"}, {})
    world.commit({"need-b": "", "deps.lock": "need-b\n"})
    best = ranking.rank(project, "x").attempts[0]
    assert (best.gates, list(best.conflicts)) == ("passed", [])


def test_only_the_chosen_attempt_lands(crew, project):
    first, second, third = attempts(crew, None, None, None)
    waiting = crew.add("later", {}, phase="queued")
    project.agents.update(waiting.id, after=["x"])
    crew.add("other")

    landing = crew.land()
    assert landing.landed == ["other"] and not landing.failed and not landing.unfinished
    assert not crew.land(first, second, only_done=True).landed
    with pytest.raises(UsageError, match="rival attempts"):
        operations.land(project, PERSON, [first, second])
    operations.land(project, PERSON, [first], dry_run=True)
    assert groups.chosen(project, "x") is None

    assert operations.land(project, PERSON, [second]).landed == ["x-2"]
    assert project.fresh(waiting).after == []
    late = operations.land(project, PERSON, [first])
    assert late.failed and "x-2 has landed" in late.skipped[0].detail
    with pytest.raises(PawError, match="x-2 has landed"):
        picking.pick(project, third)
    assert crew.files() == {"other.txt", "x-2.txt"} and not crew.feedback()

    landings.undo(project)
    assert operations.land(project, PERSON, [third]).landed == ["x-3"]


def test_an_attempt_that_was_named_and_sent_back_stays_the_choice(crew, world, project):
    first, _ = attempts(crew, {"bad": "x\n", "good": "x\n"}, None)
    assert operations.land(project, PERSON, [first]).rejected
    world.git("rm", "-q", "bad", cwd=first.path)
    world.git("commit", "-qm", "Mend", cwd=first.path)
    crew.finish(first)
    assert crew.land().landed == ["x-1"]


def test_naming_an_attempt_that_did_nothing_leaves_the_choice_open(crew, project):
    empty, real = attempts(crew, {}, None)
    crew.finish(empty)
    assert not operations.land(project, PERSON, [empty]).landed
    assert operations.land(project, PERSON, [real]).landed == ["x-2"]


def test_an_unpicked_attempt_does_not_land_inside_another_branch(crew, world):
    attempts(crew, None, None)
    other = crew.add("other")
    world.git("merge", "-q", "--no-edit", "x-1", cwd=other.path)
    crew.finish(other)
    landing = crew.land()
    assert not landing.landed and "has not been picked" in landing.skipped[-1].detail


def test_an_attempt_that_was_merged_by_hand_is_the_choice(crew, world, project):
    first, _ = attempts(crew, None, None)
    world.git("merge", "-q", "--no-ff", "--no-edit", "x-2")
    assert not operations.land(project, PERSON, [first]).landed
    assert crew.files() == {"x-2.txt"}


def test_a_pick_that_was_cut_short_is_finished_by_the_next(crew, world, project, monkeypatch):
    first, _, _ = attempts(crew, None, None, None)
    with monkeypatch.context() as patch:
        patch.setattr(taking_away._Removal, "_delete_branches", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            picking.pick(project, first)
    assert crew.land(dry_run=True).landed == ["x-1"]

    picking.pick(project, first)
    assert world.git("branch", "--format=%(refname:short)").split() == ["main", "x-1"]
    assert [agent.branch for agent in project.agents.all()] == ["x-1"]


def test_pick_spares_a_starred_rival_and_a_branch_that_is_a_base(crew, world, project):
    first, second, _ = attempts(crew, None, None, None)
    project.agents.update(second.id, starred=True)
    crew.add("above", start="x-3", base="x-3")
    report = picking.pick(project, first).report
    assert [agent.branch for agent in report.starred] == ["x-2"]
    assert report.removed[0].branch.detail == "it is the base of above" and crew.tip("x-3")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_no_sequence_of_choices_lands_two_attempts(crew, project, seed):
    rng = random.Random(seed)
    agents = attempts(crew, None, None, None)
    for _ in range(8):
        agent = rng.choice(agents)
        steps = [
            lambda: operations.land(project, PERSON),
            lambda agent=agent: operations.land(project, PERSON, [agent]),
            lambda: crew.land(*project.agents.all(), only_done=True),
            lambda agent=agent: picking.pick(project, project.fresh(agent)),
            lambda agent=agent: removal.remove(project, [agent], force=True),
            lambda: landings.undo(project),
        ]
        try:
            rng.choice(steps)()
        except PawError as refusal:
            print(refusal)
        assert len(crew.files()) <= 1
