"""Steps that rewrite a checkout in place save first, and check afterwards."""

import pytest

from paw.branches import rebase
from paw.checkpoints import retention
from paw.errors import PawError
from paw.land import landings
from tests.land.crew import Crew

NOTEBOOK = "code\nOUT three hours of results\n"


@pytest.fixture
def crew(world, project):
    world.git("config", "filter.strip.clean", "sed /^OUT/d")
    world.commit({".gitattributes": "*.nb filter=strip\n", ".gitignore": "data\n", "run.nb": "code\n"})
    return Crew(world, project)


def add_outputs(world, checkout):
    """Give the notebook bytes that `git status` does not show."""
    world.write({"run.nb": NOTEBOOK}, checkout)
    world.git("add", "run.nb", cwd=checkout)
    assert world.git("status", "--porcelain", cwd=checkout) == ""


def test_a_rebase_that_differs_from_the_merge_is_taken_back(world, project, crew):
    agent = crew.add("a")
    world.commit({"m": "1"})
    world.git("merge", "-q", "--no-commit", "main", cwd=agent.worktree)
    tip = world.commit({"fix.txt": "made in the merge"}, agent.worktree)
    world.commit({"run.nb": "new code\n"})
    add_outputs(world, agent.worktree)
    assert "fix.txt" in rebase.onto_base(project, agent)
    assert crew.tip("a") == tip
    assert (agent.worktree / "run.nb").read_text() == NOTEBOOK
    assert world.git("status", "--porcelain", cwd=agent.worktree) == ""
    assert retention.only_copies(project) == []


def test_a_rebase_spares_an_ignored_file_that_only_a_middle_commit_had(world, project, crew):
    agent = crew.add("a")
    world.write({"data": "old"}, agent.worktree)
    world.git("add", "-f", "data", cwd=agent.worktree)
    world.git("commit", "-qm", "By mistake", cwd=agent.worktree)
    world.git("rm", "-q", "--cached", "data", cwd=agent.worktree)
    world.git("commit", "-qm", "Untrack it", cwd=agent.worktree)
    world.commit({"m": "1"})
    assert "ignored data" in rebase.onto_base(project, agent)
    assert (agent.worktree / "data").read_text() == "old"


def test_start_says_that_it_rebased_and_how_to_go_back(world):
    world.git("switch", "-qc", "a")
    tip = world.commit({"a": "1"})
    world.git("switch", "-q", "main")
    world.commit({"m": "1"})
    way_back = world.paw("add", "a").stdout.partition("To take that back: git paw ")[2].partition("\n")[0]
    assert world.git("rev-parse", "a") != tip
    assert "That took 2 commits off the branch" in world.paw(*way_back.split()).stdout
    assert world.git("rev-parse", "a") == tip


def test_sync_saves_what_a_filter_hid(world, project, crew):
    agent = crew.add("a")
    world.commit({"run.nb": "new code\n"})
    add_outputs(world, agent.worktree)
    way_back = rebase.sync(project, agent).partition("git paw ")[2]
    assert (agent.worktree / "run.nb").read_text() == "new code\n"
    world.paw(*way_back.split())
    assert (agent.worktree / "run.nb").read_text() == NOTEBOOK


def test_landing_saves_what_a_filter_hid_and_its_undo_puts_that_back(world, project, crew):
    agent = crew.add("a", {"run.nb": "new code\n"})
    add_outputs(world, world.repo)
    landing = crew.land(agent)
    assert landing.landed == ["a"]
    assert "run.nb" in landing.warnings[0]
    assert [kept.what for kept in retention.only_copies(project)] == ["run.nb"]
    landings.undo(project)
    assert (world.repo / "run.nb").read_text() == NOTEBOOK
    assert world.git("status", "--porcelain") == ""
    assert retention.only_copies(project) == []


@pytest.mark.parametrize(("theirs", "mine"), [("data", "data/rows"), ("data/rows", "data")])
def test_a_file_and_a_folder_of_one_name_hold_back_that_branch_alone(world, crew, theirs, mine):
    clashing = crew.add("a")
    world.write({theirs: "tracked"}, clashing.worktree)
    world.git("add", "-f", theirs, cwd=clashing.worktree)
    world.git("commit", "-qm", "Track it", cwd=clashing.worktree)
    world.write({mine: "the person's"})
    assert crew.land(clashing, crew.add("b")).landed == ["b"]
    assert (world.repo / mine).read_text() == "the person's"


def test_taking_a_landing_back_leaves_an_unfinished_merge_alone(world, project, crew):
    crew.add("side")
    crew.land(crew.add("a"))
    world.git("merge", "-q", "--no-commit", "side")
    with pytest.raises(PawError, match="a merge is in progress"):
        landings.undo(project)
    assert world.git("rev-parse", "MERGE_HEAD") == crew.tip("side")
