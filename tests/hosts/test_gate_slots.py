"""A host's `gate_slots` are further slots of the queue, and nobody is blamed on a host's word alone."""

import signal
import subprocess
from pathlib import Path

import pytest

from paw.gates.agreement import Agreement, Result
from tests.hosts.kit import Box
from tests.world import PAW, alive, wait_for

slow = pytest.mark.slow


def configure(world, box, command, host="max_agents = 0", more=""):
    table = box.table(f"gate_slots = 1\n{host}")
    world.configure(f"{table}{more}\n[supervisor]\ntest_command = '''{command}'''\n")


def finished(world, *branches):
    """Start local agents that have each committed a file of their own name."""
    for branch, tree in zip(branches, world.start(*branches), strict=True):
        world.commit({branch: "new\n"}, tree)


@pytest.fixture
def no_local_slot(world):
    """Keep this machine's slot busy, as another command would, until the returned function is called."""
    holders = []

    def hold():
        [folder] = world.home.glob(".local/share/git-paw/repos/*/")
        script = 'exec 9<>"$0"; flock 9; echo held; read line'
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holders.append(subprocess.Popen(["sh", "-c", script, folder / "scratch.lock"], **pipes))
        holders[-1].stdout.readline()
        return holders[-1].communicate

    yield hold
    for holder in holders:
        if holder.poll() is None:
            holder.communicate()


def in_background(world, *args):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([*PAW, *args], cwd=world.repo, env=world.env, text=True, **pipes)


def logs(world):
    return "".join(path.read_text() for path in world.home.glob(".local/share/git-paw/repos/*/logs/gates/*"))


def scratch_worktrees(box):
    return list(box.home.glob(".local/share/git-paw-hosted/*/*/.git/worktrees/gates*"))


def test_a_host_is_odd_only_where_this_machine_has_never_agreed():
    agreement = Agreement()
    failed_there = Result("box", False, "log")
    assert agreement.add("tree", failed_there) == []
    assert agreement.add("other", Result(None, True, "")) == []
    assert agreement.add("tree", Result(None, True, "")) == [failed_there]
    assert agreement.add("tree", Result(None, False, "")) == []


@slow
def test_a_host_without_agents_runs_gates_with_what_its_settings_send(world, box, no_local_slot):
    command = 'echo "in $HOME with $TOKEN, ${SECRET:-nothing} and $(cat .env)"'
    configure(
        world, box, command, 'max_agents = 0\nenv = ["TOKEN"]\ncopy_files = true', '[worktree.env]\ncopy = [".env"]'
    )
    world.write({".env": "A=1\n"})
    finished(world, "a")
    free = no_local_slot()
    assert world.json("land", "a", env={"TOKEN": "sent", "SECRET": "leak"})["landed"] == ["a"]
    assert f"in {box.home} with sent, nothing and A=1" in logs(world)
    assert scratch_worktrees(box) and not box.processes("__broker")
    free()
    world.paw("purge", "--force")
    assert not scratch_worktrees(box)


@slow
def test_a_host_that_fails_everything_gets_nobody_blamed(world, box):
    configure(world, box, "only-here && test ! -e d")
    world.program("only-here", "sleep 1")
    finished(world, "a", "b", "c", "d")
    done = world.paw("land", "a", "b", "c", "d", code=1)
    assert world.git("ls-tree", "--name-only", "main").split() == ["README.md", "a", "b", "c"]
    said = done.stdout + done.stderr
    assert "go on without box" in said and "flaky" not in said


@slow
def test_a_host_that_passes_everything_does_not_overrule_this_machine(world, box):
    configure(world, box, "check")
    world.program("check", "sleep 1; test ! -e a")
    box.program("check", "true")
    finished(world, "a")
    assert [one["branch"] for one in world.json("land", "a", code=1)["rejected"]] == ["a"]


@slow
@pytest.mark.parametrize("ending", ["interrupt", "link", "worker"])
def test_output_comes_as_it_is_written_and_a_run_ends_with_its_command_or_link(world, box, no_local_slot, ending):
    configure(world, box, "check")
    world.program("check", "true")
    box.program("check", f"(setsid sleep 600 & echo $$ $! >{box.home}/pids); echo so far; exec sleep 600")
    finished(world, "a")
    free = no_local_slot()
    landing = in_background(world, "land", "a")
    wait_for(lambda: "so far" in logs(world))
    if ending == "link":
        (box.base / "down").touch()
        [link] = Box.processes(world, "__link")
        link.kill()
    elif ending == "worker":
        box.cut()
    else:
        landing.send_signal(signal.SIGINT)
    wait_for(lambda: not any(alive(int(pid)) for pid in (box.home / "pids").read_text().split()), 15)
    free()
    said, _ = landing.communicate(timeout=60)
    assert (world.repo / "a").exists() == (ending != "interrupt"), said


@slow
def test_a_host_that_never_answers_is_left_out(world, box):
    configure(world, box, "test ! -e b")
    Path(box.prefix).write_text("#!/bin/sh\nexec sleep 600\n")
    finished(world, "a", "b")
    done = world.paw("land", "a", "b", code=1)
    assert (world.repo / "a").exists()
    assert "go on without box: it did not answer" in done.stdout + done.stderr


@slow
def test_a_run_outlasts_the_hosts_last_agent_and_host_remove_clears_up(world, box, no_local_slot):
    configure(world, box, f"echo begun; until test -e {box.home}/go; do sleep 0.1; done", host="")
    finished(world, "a")
    box.add("far")
    no_local_slot()
    verifying = in_background(world, "verify", "a")
    wait_for(lambda: "\nbegun" in logs(world))
    world.paw("remove", "far")
    wait_for(lambda: not box.processes("__broker"))
    (box.home / "go").touch()
    said, _ = verifying.communicate(timeout=60)
    assert verifying.returncode == 0 and "without box" not in said, said
    world.paw("host", "remove", "box")
    assert not list(box.home.glob(".local/share/git-paw*/**/README.md"))


@slow
def test_a_host_sandboxes_its_gates(world, box, no_local_slot):
    if world.run("sh", "-c", "bwrap --unshare-all --ro-bind / / true", code=None).returncode:
        pytest.skip("bubblewrap does not work here")
    configure(world, box, "true")
    finished(world, "a")
    configure(world, box, 'echo "confined: $GIT_PAW_SANDBOX"', more="[sandbox]\nenabled = true\n[land]\nahead = false")
    no_local_slot()
    world.paw("verify", "a")
    assert "confined: 1" in logs(world)


@slow
def test_verify_tests_branches_side_by_side(world, box):
    configure(world, box, "test ! -e a")
    finished(world, "a", "b")
    done = world.paw("verify", code=1)
    assert "Failed a" in done.stdout and "Failed b" not in done.stdout
    assert "[box:1] Gates on main + b:" in done.stderr


@slow
def test_purge_names_a_host_that_is_out_of_reach_and_its_worktrees_go_when_it_is_back(world, box, no_local_slot):
    configure(world, box, "true")
    finished(world, "a")
    free = no_local_slot()
    world.paw("verify", "a")
    free()
    box.cut()
    assert "worktrees stay on box" in world.paw("purge", "--force").stderr
    assert scratch_worktrees(box)
    box.mend()
    world.paw("host", "add", "box")
    wait_for(lambda: not scratch_worktrees(box))
