"""Several gate runs at once."""

from contextlib import ExitStack

import pytest

from paw.errors import PawError
from paw.gates import slots
from paw.gates.slot import Vanished
from paw.worktree.shared_hooks import SharedHooks
from tests.land.crew import NO_BAD, Crew
from tests.world import alive


@pytest.fixture
def crew(world, project):
    return Crew(world, project)


def test_runs_at_once_have_their_own_worktree_and_ports_and_purge_removes_them(world, crew):
    meet = 'echo "$PWD $PORT" >>"$DUMMY_RECORDS/at"; until [ $(wc -l <"$DUMMY_RECORDS/at") -ge 3 ]; do sleep 0.02; done'
    crew.gate(f"{meet}; {NO_BAD}", '[land]\nslots = 3\n[worktree.ports]\nvars = ["PORT"]', gate_timeout_seconds=60)
    for branch in ("a", "bad", "c"):
        crew.add(branch)
    landing = crew.land()
    assert landing.landed == ["a", "c"] and [one.branch for one in landing.rejected] == ["bad"]
    assert crew.tip("main^{tree}") in crew.runs and not landing.flaky
    places, ports = zip(*(line.split() for line in (world.records / "at").read_text().splitlines()[:3]), strict=True)
    assert len(set(places)) == len(set(ports)) == 3
    world.paw("purge", "--force")
    assert len(crew.project.git.worktrees()) == 1


@pytest.mark.slow
def test_a_pass_of_the_whole_batch_ends_the_other_runs_even_in_their_set_up(world, crew):
    pid = world.records / "pid"
    hook = f"[ -e b.txt ] || {{ echo $$ >{pid}; exec sleep 100; }}"
    crew.gate(f"until [ -s {pid} ]; do sleep 0.02; done", f"[land]\nslots = 2\n[worktree.hooks]\non_create = '{hook}'")
    crew.add("a")
    crew.add("b")
    assert crew.land().landed == ["a", "b"] and not alive(int(pid.read_text()))


@pytest.mark.slow
def test_the_search_starts_at_the_branch_whose_file_the_output_names(crew):
    for branch in ("bad", "b", "c", "d", "e"):
        crew.add(branch)
    assert crew.land().gate_runs == 5  # all, the one that is named, and three to confirm


def test_hook_installers_that_overlap_leave_the_shared_hooks_as_they_were(world, project):
    hook = world.repo / ".git/hooks/pre-commit"
    world.write({hook.name: "mine"}, hook.parent)
    with ExitStack() as first, ExitStack() as second:
        for stack, name in ((first, "one"), (second, "two")):
            stack.enter_context(SharedHooks(project).protected(world.base / name, "gates"))
            hook.write_text(f"{world.base / name}/node_modules/run")
            world.git("config", "core.hooksPath", ".husky/_")
        first.close()
    assert hook.read_text() == "mine" and not project.git.ask("config", "core.hooksPath")


class Lost:
    name = lock = "far"
    host = "far"

    def run(self, job, progress, cancelled):
        raise Vanished("the connection closed")


def test_the_run_of_a_slot_that_vanishes_goes_to_another(crew, monkeypatch):
    agent = crew.add("a")
    here = slots.listed(crew.project)
    monkeypatch.setattr(slots, "listed", lambda _: [Lost()])
    with pytest.raises(PawError, match=r"no slot is left.*connection closed"):
        crew.land(agent)
    monkeypatch.setattr(slots, "listed", lambda _: [Lost(), *here])
    landing = crew.land(agent)
    assert landing.landed == ["a"] and not landing.flaky and not crew.feedback()


def test_the_number_of_slots_is_bounded(crew):
    with pytest.raises(PawError, match=r"land\.slots: must be between 1 and 16"):
        crew.gate("true", "[land]\nslots = 0")


@pytest.mark.slow
def test_runs_that_spoil_each_others_database_get_nobody_blamed(crew):
    rows = '"$DUMMY_RECORDS/rows"'
    crew.gate(
        f'echo $$ >>{rows}; sleep 1; [ "$(cat {rows})" = $$ ]; ok=$?; rm -f {rows}; exit $ok', "[land]\nslots = 3"
    )
    crew.add("a")
    crew.add("b")
    assert crew.land().landed == ["a", "b"] and not crew.feedback()
