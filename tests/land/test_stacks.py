"""Agents that are built on other agents' branches."""

import os
import random

import pytest

from paw.branches import history, merged
from paw.land import elsewhere, landings
from paw.land.ahead import worker
from paw.state.project import Project
from tests.land.crew import NO_BAD, Crew

pytestmark = pytest.mark.slow
SEEDS = range(*map(int, os.environ.get("GIT_PAW_SEEDS", "0:2").split(":")))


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


def test_a_finished_lower_stays_finished_when_work_lands_on_it(crew):
    low = crew.add("low")
    high = add_on(crew, "high", low)
    crew.land(high)
    landings.undo(crew.project)
    assert crew.project.fresh(low).work.done_tip == crew.tip("low")
    crew.land(high)
    assert crew.land().landed == ["low"]
    assert crew.files() == {"low.txt", "high.txt"}


def test_work_on_an_unfinished_lower_does_not_hold_up_the_rest(crew):
    add_on(crew, "top", add_on(crew, "high", crew.add("low", done_tip=None)))
    crew.add("other")
    assert crew.land().landed == ["other"]
    assert crew.files() == {"other.txt"}
    landing = crew.land()
    assert (landing.landed, landing.target) == (["high", "top"], "low")


def test_no_branch_lands_again_that_one_squash_holds_among_others(world, crew):
    crew.add("one")
    crew.add("other")
    world.git("merge", "-q", "--squash", "one", "other")
    world.git("commit", "-qm", "Both at once")
    world.commit({"one.txt": "edited since\n", "other.txt": "edited since\n"})
    landing = crew.land()
    assert not landing.landed and not landing.failed


def squash_by_hand(world, branch):
    world.git("merge", "-q", "--squash", branch)
    world.git("commit", "-qm", "By hand")


@pytest.mark.parametrize("command", ["verify", "land", "sync"])
def test_a_squash_by_hand_is_noticed_after_the_branch_has_moved_on(world, crew, command):
    agent = crew.add("a", {"f": "one\n"}, done_tip=None)
    squash_by_hand(world, "a")
    world.commit({"f": "two\n"}, cwd=agent.path)
    world.commit({"f": "three\n"}, cwd=agent.path)
    world.paw(command, "a")
    crew.land(agent)
    assert world.git("show", "main:f") == "three"


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_deletion_lands_that_follows_the_squash_of_finished_work(world, crew, by_hand):
    agent = crew.add("a", {"kept": "", "scratch": "x\n"})
    if by_hand:
        squash_by_hand(world, "a")
    else:
        crew.land(squash=True)
    world.git("rm", "-q", "scratch", cwd=agent.path)
    world.git("commit", "-qm", "Tidy up", cwd=agent.path)
    if not by_hand:
        assert not merged.Judge(crew.project).is_merged(agent)
    crew.land(agent)
    assert crew.files() == {"kept"}


def test_a_change_that_the_agent_has_left_to_another_is_not_taken_for_its_squash(world, crew):
    agent = crew.add("a", {"README.md": "mended\n"}, done_tip=None)
    world.git("revert", "--no-edit", "HEAD", cwd=agent.path)
    world.commit({"own": ""}, cwd=agent.path)
    world.commit({"README.md": "mended\n"})
    assert crew.land(agent).landed == ["a"]
    assert world.git("show", "main:README.md") == "mended"


def test_a_squash_inside_a_squash_counts_as_merged(world, crew):
    low = crew.add("low")
    high = add_on(crew, "high", low)
    crew.land(high, squash=True)
    world.commit({"high.txt": "edited by the lower\n"}, cwd=low.path)
    crew.land(low, squash=True)
    assert merged.Judge(crew.project).is_merged(crew.project.fresh(high))


def test_a_squash_inside_a_squash_does_not_come_back(world, crew):
    low = crew.add("low")
    high = add_on(crew, "high", low)
    fork = crew.add("fork", start="high")
    crew.project.tasks.update(fork.id, fork_of=high.id)
    crew.land(high, squash=True)
    crew.land(low, squash=True)
    world.git("rm", "-q", "high.txt")
    world.git("commit", "-qm", "Take that out again")
    crew.land(fork, squash=True)
    assert crew.files() == {"low.txt", "fork.txt"}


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


def test_an_unfinished_lower_does_not_land_unnamed_inside_the_upper(crew):
    add_on(crew, "high", crew.add("low", done_tip=None))
    assert crew.land(into="main").unfinished == ["low", "high"]
    assert crew.files() == set()


def test_a_merge_driver_that_keeps_our_side_does_not_make_work_look_merged(world, crew):
    world.commit({".gitattributes": "conf merge=ours\n", "conf": "first\n"})
    world.git("config", "merge.ours.driver", "true")
    agent = crew.add("a", {"conf": "the agent's\n"}, created_branch=True)
    world.commit({"conf": "the person's\n"})
    assert elsewhere.notice(crew.project) == []
    assert not merged.Judge(crew.project).verdict(agent).delete


def test_unpushed_commits_are_not_published_through_a_stack(world, crew):
    world.git("clone", "-q", "--bare", ".", world.base / "origin")
    world.git("remote", "add", "origin", world.base / "origin")
    world.git("push", "-qu", "origin", "main")
    world.commit({"private": ""})
    add_on(crew, "high", crew.add("low"))
    assert [skip.reason for skip in crew.land(push=True).skipped] == ["local", "local"]
    assert crew.files("origin/main") == set()


def add_stack_and_remove_the_lower(world, crew, files=None):
    low = crew.add("low", files, created_branch=True, done_tip=None)
    high = add_on(crew, "high", low)
    return high, world.paw("remove", "low").stderr


@pytest.mark.parametrize("squash", [False, True])
def test_the_upper_is_held_once_the_lower_is_removed_until_both_are_asked_for(world, crew, squash):
    high, warning = add_stack_and_remove_the_lower(world, crew)
    assert "`git paw land high --into main`" in warning
    world.commit({"other": ""})
    kept = crew.tip("low")
    for landing in (crew.land(), crew.land(high), crew.land(into="main")):
        assert landing.failed and "removed before it landed" in landing.skipped[0].detail
    assert (crew.files(), crew.tip("low")) == ({"other"}, kept)

    crew.land(high, into="main", squash=squash)
    assert crew.files() == {"other", "low.txt", "high.txt"}
    world.commit({"more": ""}, cwd=high.path)
    assert crew.land(high).target == "main"


def test_the_stack_lands_once_the_lower_is_brought_back(world, crew):
    add_stack_and_remove_the_lower(world, crew)
    world.paw("undo", "low")
    world.paw("add", "low")
    assert world.json("land", "low", "high")["target"] == "main"


def test_the_upper_goes_on_once_the_removed_lower_is_merged_by_hand(world, crew):
    add_stack_and_remove_the_lower(world, crew)
    squash_by_hand(world, "low")
    world.git("branch", "-D", "low")
    world.commit({"low.txt": "edited since\n"})
    assert crew.land().landed == ["high"]
    assert crew.files() == {"low.txt", "high.txt"}


def test_the_upper_takes_the_base_of_a_removed_lower_that_had_no_work(world, crew):
    _, warning = add_stack_and_remove_the_lower(world, crew, files={})
    assert "cannot land" not in warning
    assert crew.land().landed == ["high"]
    assert crew.files() == {"high.txt"}


class Tangle:
    """Agents that build on each other. Each commit adds a new file, so only work that lands twice can conflict."""

    def __init__(self, world, crew, seed):
        self.world, self.crew = world, crew
        self.random = random.Random(seed)
        self.squashes = seed % 4 > 0  # a commit that lands both ways conflicts with later edits, as in plain git
        self.steps = []
        self.written = []
        self.edited = set()  # by the person, once it had landed

    def step(self):
        kinds = ["add", "stack", "fork", "commit", "commit", "merge", "sync", "land", "land", "squash_by_hand", "edit"]
        agents = self.crew.project.agents.all()
        kind = self.random.choice(kinds) if agents else "add"
        agent = self.random.choice(agents) if agents else None
        self.steps.append([kind, agent and agent.branch])
        print(*self.steps[-1])
        getattr(self, kind)(agent)

    def add(self, _, **place):
        branch = f"b{len(self.steps)}"
        self.crew.add(branch, uid=branch, **place)
        self.written.append(f"{branch}.txt")

    def stack(self, agent):
        self.add(None, start=agent.branch, base=agent.branch)

    def fork(self, agent):
        self.add(None, start=agent.branch, base=agent.base)
        new = self.crew.project.agents.all()[-1]
        self.crew.project.tasks.update(new.id, fork_of=agent.id)

    def commit(self, agent):
        self.written.append(f"c{len(self.steps)}.txt")
        self.world.commit({self.written[-1]: "work\n"}, cwd=agent.path, message=self.written[-1])
        self._finish(agent)

    def merge(self, agent):
        other = self.random.choice(self.crew.project.agents.all())
        print("  from", other.branch)
        self._take(agent, other.branch)

    def sync(self, agent):
        base = history.base_to_merge(self.crew.project, agent, self.crew.tip(agent.branch))
        assert self._take(agent, base), self.steps

    def land(self, agent):
        landing = self.crew.land(agent, squash=self.squashes, no_gates=True)
        print(" ", landing.landed, "onto", landing.target)
        assert not landing.failed, landing.rejected

    def squash_by_hand(self, agent):
        if self.squashes and agent.base == "main" and not self.edited:
            self.world.git("merge", "-q", "--squash", agent.branch)
            self.world.git("commit", "-qm", "By hand", "--allow-empty")
            elsewhere.notice(self.crew.project)  # as the broker does when a base moves

    def edit(self, _):
        self.edited = self.crew.files()
        if self.edited:
            self.world.commit(dict.fromkeys(self.edited, f"edit {self.random.random()}\n"))

    def land_all(self):
        """Land from the top of each stack down, so that everything reaches main."""
        for agent in reversed(self.crew.project.agents.all()):
            self.land(self.crew.project.fresh(agent))

    def _take(self, agent, commit):
        is_clean = not self.world.run("git", "merge", "--no-edit", commit, cwd=agent.path, code=None).returncode
        if is_clean:
            self._finish(agent)
        else:
            self.world.git("merge", "--abort", cwd=agent.path)
        return is_clean

    def _finish(self, agent):
        self.crew.project.agents.update_work(agent.id, done_tip=self.crew.tip(agent.branch), landed=False)


@pytest.mark.parametrize("seed", SEEDS)
def test_tangled_work_lands_once_and_whole(world, crew, seed):
    tangle = Tangle(world, crew, seed)
    for _ in range(12):
        tangle.step()
    tangle.edit(None)
    tangle.land_all()
    assert crew.files() == set(tangle.written), tangle.steps
    for name in tangle.edited:
        assert world.git("show", f"main:{name}").startswith("edit"), tangle.steps
