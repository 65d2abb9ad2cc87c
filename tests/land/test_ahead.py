"""Testing ahead: the answer is there before `land` asks, and agents hear early."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from paw.branches import committer
from paw.land.ahead import situation, worker
from paw.land.verify import verify
from paw.mail import board, deliveries
from paw.ops import callers, queue
from paw.state.project import Project
from paw.state.trust import Untrusted
from tests.land.crew import NO_BAD, Crew
from tests.world import alive, wait_for

ON = "[land]\nahead = true\n"
CLASH = '! { [ -e left.txt ] && [ -e right.txt ] && [ ! -e mended ] && echo "both sides at once"; }'
# Notes its process, and waits for as long as the file `hold` exists.
HELD = 'echo $$ >>"$DUMMY_RECORDS/pids"; echo started; while [ -e "$DUMMY_RECORDS/hold" ]; do sleep 0.02; done; '


class AheadCrew(Crew):
    def __init__(self, world, project):
        super().__init__(world, project)
        project.update_session(status="active")
        self.gate(NO_BAD, ON)

    def catch_up(self):
        return worker.catch_up(Project.find(self.world.repo))

    def queue(self):
        return queue.queue(self.project, callers.of_process(self.project, None))

    def verdicts(self):
        return {entry.branch: entry.gates for entry in self.queue().entries}

    def breaks(self):
        return [list(found.branches) for found in board.standing_breaks(self.project)]

    def pids(self):
        path = self.world.records / "pids"
        return [int(pid) for pid in path.read_text().split()] if path.exists() else []


@pytest.fixture
def crew(world, project):
    return AheadCrew(world, project)


@pytest.fixture
def background(world, crew):
    """Yields a way to run something in a thread, with each gate held until `release`."""
    hold = world.records / "hold"
    hold.touch()
    crew.gate(HELD + NO_BAD, ON)
    with ThreadPoolExecutor() as threads:
        threads.release = lambda: hold.unlink(missing_ok=True)
        try:
            yield threads
        finally:
            threads.release()


def test_land_finds_the_answer_ready_and_the_failing_agent_hears_once(world, crew):
    before = crew.tip()
    for branch in ("a", "bad", "c"):
        crew.add(branch)
    assert crew.catch_up() and crew.tip() == before
    assert list(crew.verdicts().items()) == [("a", "passed"), ("bad", "failed"), ("c", "passed")]
    assert list(crew.feedback()) == ["agent-bad"] and "merge a into your branch" in crew.feedback()["agent-bad"]
    runs = crew.runs
    assert crew.catch_up() and crew.runs == runs

    landing = crew.land()
    assert (landing.landed, [one.branch for one in landing.rejected], crew.runs) == (["a", "c"], ["bad"], runs)
    assert crew.tip("main^{tree}") in runs and len(crew.said("feedback")) == 1
    assert crew.land().gate_runs  # a failure serves one landing


@pytest.mark.slow
def test_any_of_three_may_be_named_whatever_order_they_finished_in(crew):
    a, b, c = (crew.add(branch, done_tip=None) for branch in "abc")
    for agent in (c, a, b):
        crew.finish(agent)
    crew.catch_up()
    assert [crew.land(*named).gate_runs for named in ([c, a], [b])] == [0, 0]
    assert crew.files() == {"a.txt", "b.txt", "c.txt"}


def test_it_is_on_only_where_asked_for_or_sandboxed(crew):
    crew.add("a")
    sandbox = "[sandbox]\nenabled = true\n"
    for config, is_on in [(sandbox, True), (sandbox + "[land]\nahead = false", False), ("", False)]:
        crew.gate(NO_BAD, config)
        assert situation.is_on(crew.project) == is_on
    assert crew.catch_up() and not crew.runs


@pytest.mark.slow
def test_unasked_it_runs_inside_the_sandbox(world, crew):
    if world.run("sh", "-c", "bwrap --ro-bind / / true", code=None).returncode:
        pytest.skip("bubblewrap cannot run here")
    crew.gate(None, "[sandbox]\nenabled = true\n[land]\nslots = 2", test_command='[ -n "$GIT_PAW_SANDBOX" ]')
    crew.add("a")
    crew.add("b")
    crew.catch_up()
    assert crew.verdicts() == {"a": "passed", "b": "passed"} and crew.land().gate_runs == 0


@pytest.mark.slow
def test_a_land_that_had_to_wait_mentions_it_once(world, crew):
    crew.gate(NO_BAD)
    crew.project.update_session(status="stopped", broker=True)
    mentioned = []
    for branch in "ab":
        crew.add(branch)
        mentioned.append("ahead = true" in world.paw("land").stderr)
    assert mentioned == [True, False]


@pytest.mark.slow
def test_an_outage_while_testing_ahead_holds_nothing_back_later(world, crew):
    crew.gate('[ ! -e "$DUMMY_RECORDS/down" ]', ON)
    crew.add("a")
    (world.records / "down").touch()
    crew.catch_up()
    assert "already fails" in crew.queue().entries[0].detail
    (world.records / "down").unlink()
    assert crew.land().landed == ["a"] and not crew.feedback()


@pytest.mark.slow
def test_verify_takes_no_failure_from_memory(crew):
    crew.add("bad")
    crew.catch_up()
    before = len(crew.runs)
    assert verify(crew.project, None)[0].failed and len(crew.runs) == before + 4


@pytest.mark.slow
def test_skipped_commit_hooks_run_ahead_too_and_again_once_they_change(world, crew):
    hook = world.repo / ".git/hooks/pre-commit"
    agent = crew.add("a", {})
    world.write({hook.name: '#!/bin/sh\necho ran >>"$DUMMY_RECORDS/hook"\n'}, hook.parent)
    hook.chmod(0o755)
    world.write({"work": "x\n"}, agent.worktree)
    committer.commit(crew.project, agent, "Work")
    crew.finish(agent)
    crew.catch_up()
    assert verify(crew.project, None)[0].passed and (world.records / "hook").read_text() == "ran\n"
    hook.write_text("#!/bin/sh\nexit 1\n")
    assert not crew.land().landed


@pytest.mark.slow
def test_stale_work_is_cancelled(world, crew, background):
    agent = crew.add("a")
    ahead = background.submit(crew.catch_up)
    [first] = wait_for(crew.pids)
    [run] = crew.queue().runs
    caller = callers.of_process(crew.project, None)
    wait_for(lambda: queue.gate_output(crew.project, caller, run.id).text.endswith("\nstarted\n"))
    assert crew.verdicts() == {"a": "running"} and (run.ahead, run.label) == (True, "main + a")
    world.commit({"more": ""}, cwd=agent.path)
    crew.finish(agent)
    wait_for(lambda: len(crew.pids()) == 2 and not alive(first))
    background.release()
    assert ahead.result() and crew.land().gate_runs == 0


@pytest.mark.slow
def test_land_joins_the_run_under_way(world, crew, background):
    crew.add("a")
    ahead = background.submit(crew.catch_up)
    wait_for(crew.pids)
    landing = background.submit(world.json, "land", env=dict(os.environ))
    wait_for(lambda: crew.project.db.query("SELECT 1 FROM records WHERE space = 'gate.claims'"))
    background.release()
    assert (landing.result()["landed"], landing.result()["gate_runs"], len(crew.runs)) == (["a"], 0, 1)
    ahead.result()


@pytest.mark.slow
def test_a_command_that_wants_something_else_goes_first(world, crew, background):
    crew.add("a")
    crew.add("b")
    ahead = background.submit(crew.catch_up)
    [first] = wait_for(crew.pids)
    landing = background.submit(world.json, "land", "b")
    assert ahead.result(30) is False and not alive(first)
    background.release()
    assert landing.result()["landed"] == ["b"]


@pytest.mark.slow
def test_purge_does_not_wait_for_it(world, crew, background):
    crew.add("a")
    ahead = background.submit(crew.catch_up)
    [first] = wait_for(crew.pids)
    world.paw("purge", "--force")
    assert ahead.result() is False and not alive(first) and len(crew.project.git.worktrees()) == 1


@pytest.mark.slow
def test_two_that_break_together_are_named_told_and_cleared(world, crew):
    crew.gate(f"{NO_BAD} && {CLASH}", ON)
    agents = {branch: crew.add(branch, done_tip=None) for branch in ("left", "bad", "other", "right")}
    crew.catch_up()
    [found] = world.json("radar", code=1)["breaks_together"]
    assert (found["branches"], found["gate"]) == (["left", "right"], "test")
    assert set(crew.feedback()) == {"agent-left", "agent-right"}
    assert "breaks together with agent-right" in crew.feedback()["agent-left"]
    assert "both sides at once" in crew.feedback()["agent-left"]
    assert not any(delivery.wakes for delivery in deliveries.table(crew.project).all())

    world.commit({"mended": ""}, cwd=agents["right"].path)
    crew.catch_up()
    assert not crew.breaks() and not deliveries.table(crew.project).all() and len(crew.said("feedback")) == 2


@pytest.mark.slow
def test_a_failure_by_chance_is_not_reported_as_a_break(crew):
    crew.gate('[ -e "$DUMMY_RECORDS/failed" ] || ! touch "$DUMMY_RECORDS/failed"', ON)
    crew.add("left", done_tip=None)
    crew.add("right", done_tip=None)
    crew.catch_up()
    assert not crew.breaks() and not crew.feedback()


@pytest.mark.slow
def test_rival_attempts_are_tested_alone_and_hear_nothing(crew):
    crew.gate(f"{NO_BAD} && {CLASH}", ON)
    for branch in ("left", "right", "bad"):
        crew.add(branch, group="try")
    crew.catch_up()
    assert not crew.breaks() and not crew.feedback()
    assert crew.land(crew.project.agent("left")).gate_runs == 0


@pytest.mark.slow
def test_the_broker_tests_ahead_through_a_restart_and_a_kill(world, project):
    hold = world.records / "hold"
    hold.touch()
    world.configure(f"[supervisor]\ntest_command = '{HELD}{NO_BAD}'\n{ON}")
    good, bad = world.start("good", "bad")
    for tree in (good, bad):
        world.commit({f"bad-{tree.name}" if tree == bad else "work": ""}, cwd=tree)
        world.run(".git-paw/scripts/broker.sh", "done", cwd=tree)
    wait_for((world.records / "pids").exists)
    for lock in ("broker", "ahead"):
        killed = wait_for(lambda lock=lock: project.holder(lock))
        os.kill(killed, signal.SIGKILL)
        wait_for(lambda lock=lock, killed=killed: project.holder(lock) not in (None, killed))
    hold.unlink()
    wait_for(lambda: [agent["gates"] for agent in world.json("list")["agents"]] == ["passed", "failed"], 60)
    wait_for(lambda: "cannot land" in str(world.inputs(bad)))
    landing = world.json("land", code=1)
    assert (landing["landed"], landing["gate_runs"]) == (["good"], 0)


@pytest.mark.slow
def test_it_tests_again_once_the_conditions_have_changed(world, crew, monkeypatch):
    crew.add("a")
    crew.catch_up()
    monkeypatch.setenv("NODE_ENV", "test")  # as for a broker that was restarted from another shell
    crew.catch_up()
    assert len(crew.runs) == 2 and crew.land().gate_runs == 0


@pytest.mark.slow
def test_what_only_tells_two_terminals_apart_costs_no_run(crew, monkeypatch):
    monkeypatch.setenv("XDG_DATA_DIRS", "/opt/share:/usr/share")
    crew.add("a")
    crew.catch_up()
    monkeypatch.setenv("XDG_DATA_DIRS", "/opt/share:/opt/share:/usr/share")  # a shell in tmux reads its profile again
    for name in ("TMUX_PLUGIN_MANAGER_PATH", "SHELL_SESSION_ID", "NVIM", "TILIX_ID", "MOTD_SHOWN", "GIT_EDITOR"):
        monkeypatch.setenv(name, "other")
    assert crew.land().gate_runs == 0


@pytest.mark.slow
def test_a_gate_that_fails_on_every_other_run_is_not_reported_as_a_break(world, crew):
    crew.gate('[ $(($(wc -l <"$DUMMY_RECORDS/runs") % 2)) = 1 ]', ON)
    crew.add("left", done_tip=None)
    crew.add("right", {})
    crew.catch_up()
    world.commit({"right.txt": ""}, cwd=crew.project.agent("right").path)
    crew.catch_up()
    assert not crew.breaks() and not crew.feedback()


@pytest.mark.slow
@pytest.mark.parametrize("setting", [ON, "[sandbox]\nenabled = true\n"])
def test_a_tracked_config_does_not_turn_it_on_unasked(world, crew, setting):
    crew.gate(NO_BAD)
    world.write({".git-paw/config.toml": setting}, world.repo)
    world.git("add", "-f", ".git-paw/config.toml")
    world.git("commit", "-qm", "Share the config")
    crew.add("a")
    with pytest.raises(Untrusted):
        crew.catch_up()
    assert not crew.runs


@pytest.mark.slow
@pytest.mark.parametrize("command", [("stop", "--force"), ("remove", "a", "--force")])
def test_stop_and_remove_end_the_run_and_the_tester(world, project, command):
    (world.records / "hold").touch()
    world.configure(f"[supervisor]\ntest_command = '{HELD}{NO_BAD}'\n{ON}")
    tree, _ = world.start("a", "b")
    world.commit({"work": ""}, cwd=tree)
    world.run(".git-paw/scripts/broker.sh", "done", cwd=tree)
    pids = world.records / "pids"
    gate = int(wait_for(lambda: pids.exists() and pids.read_text(), 60).split()[0])
    world.paw(*command)
    wait_for(lambda: not alive(gate) and not project.holder("ahead"), 60)
