"""The person's and the orchestrator's ways to an agent on another machine."""

import json
import sys

import pytest

from paw.broker.loops import attention
from tests.world import ROOT, wait_for

DIALOG = "Bash command\n  make clean\nDo you want to proceed?\n> 1. Yes\n  2. No\n"


def configure(world, box, toml):
    world.configure(box.table() + toml)


def open_dashboard(world, width=130):
    screen = world.terminal("git paw dashboard", width, 30)

    def shows(text):
        return wait_for(lambda: text in (now := screen()) and now, explain=screen)

    def press(*keys):
        world.tmux("-L", "terminal", "send-keys", *keys)

    return shows, press


def sweep(world, *words, **options):
    return world.run(world.repo / ".git-paw/scripts/sweep.sh", *words, **options)


def with_asker(box):
    """Make the host's CLI one that shows the dialog in its worktree's file `dialog`."""
    box.program("dummy", f"exec {sys.executable} -IS {ROOT}/tests/dashboard/asker.py")


@pytest.mark.slow
def test_tables_and_doctor_name_the_host_and_say_when_it_is_out_of_reach(world, box):
    world.start("near")
    assert "HOST" not in world.paw("list").stdout + world.paw("status").stdout
    box.add("far")
    for command in ("list", "status"):
        [row] = [line for line in world.paw(command).stdout.split("\n") if line.startswith("far")]
        assert row.split()[:2] == ["far", "box"]
    assert world.paw("__complete", "git paw add x --host ").stdout.split() == ["words", "box", "auto", "local"]
    said = world.paw("doctor", code=None).stdout
    assert "connected, with 1 agent" in said and "is gone" not in said

    box.cut()
    said = world.paw("doctor", code=None).stdout
    assert "out of reach" in said and "is gone" not in said
    box.prefix.write_text("#!/bin/sh\nexec sleep 300\n")  # from now on it does not even refuse
    assert "left out" in world.paw("undo", "--list").stderr
    assert world.json("forget", "--all", "--force")["forgotten"] == []
    assert {one["branch"] for one in world.json("list", "--all-repos")["agents"]} == {"near", "far"}
    for command in ("tokens", "radar", "diff far"):
        assert "box is out of reach" in world.paw(*command.split()).stderr


@pytest.mark.slow
def test_the_dashboard_shows_answers_and_adds_on_a_host(world, box):
    with_asker(box)
    box.program("vi", 'echo "$@" > edited')
    far = box.add("far")
    shows, press = open_dashboard(world)
    assert "HOST" in shows("dummy is ready")

    box.write({"dialog": DIALOG}, far)
    shows("A answers")
    press("A")
    shows("Answer with 1 2")
    press("2")
    wait_for(lambda: (far / "keys").exists())
    assert (far / "keys").read_text() == "2"

    shows("✓ Answer far")
    press("e")
    wait_for(lambda: (far / "edited").exists())
    shows("git-paw dashboard")
    press("!")
    shows("A shell in the worktree of far on box")
    press("touch visited; exit", "Enter")
    wait_for(lambda: (far / "visited").exists())

    shows("git-paw dashboard")
    press("H")
    shows("Host (box, auto)")
    press("box", "Enter")
    shows("New task on box")
    press("Paint the shed", "Enter")
    shows("✓ add")
    assert len(box.own_agents()) == 2

    box.cut()
    assert "2 unreachable" in shows("Its agents carry on")
    press("Enter")
    wait_for(lambda: "box is out of reach" in shows("").rstrip().split("\n")[-1])
    box.mend()
    shows("dummy is ready")
    press("Enter")
    shows("on box")


@pytest.mark.slow
def test_the_orchestrator_sees_and_approves_and_the_key_goes_from_need_to_need(world, box):
    with_asker(box)
    world.start("near", args=["--supervisor"])
    far, other = box.add("far"), box.add("other")
    for worktree in (far, other):
        box.write({"dialog": DIALOG}, worktree)
        world.wait_state(worktree.name.rpartition("-")[2], "waiting")
    assert [one["branch"] for one in world.json("approvals", "--pending")["pending"]] == ["far", "other"]

    def jump():
        world.paw("__jump", world.repo, "next", "nobody")
        return box.tmux("display-message", "-p", "#{pane_current_path}")

    assert jump() == str(far)
    wait_for(lambda: jump() == str(other))  # a pane that was just resized is read again
    wait_for(lambda: jump() == str(far))
    wait_for(lambda: "waiting" in world.tmux("list-panes", "-a", "-F", "#{@paw_mark}"))

    assert "make clean" in sweep(world, "capture", "far").stdout
    assert "=== pane agent-far on box ===\n" in sweep(world, "snapshot").stdout
    assert f"far: 1 uncommitted files (box:{far})" in sweep(world, "worktrees-status").stdout
    assert "option 1" in sweep(world, "approve", "far").stdout
    assert (far / "keys").read_text() == "1"
    world.paw("tell", "other", "--raw", "--no-newline", "2")
    wait_for(lambda: (other / "keys").exists())

    box.cut()
    assert "box is out of reach" in sweep(world, "snapshot").stdout
    assert "box is out of reach" in sweep(world, "capture", "far", code=1).stderr
    assert "not-stuck: agent-far (unreachable)" in sweep(world, "detect-stuck").stdout
    assert "(unreachable)" in sweep(world, "status").stdout


@pytest.mark.slow
def test_logs_are_replayed_and_triggers_and_scenarios_work_there(world, box):
    triggers = """
[logging]
enabled = true
[[trigger]]
name = "on-change"
watch = { repo = "%s", paths = ["*.txt"], debounce = "1s" }
action = { type = "command", command = "echo {changed_files} > fired" }
[[trigger]]
name = "helper"
schedule = { every = "24h" }
action = { type = "session", prompt = "Help", host = "box" }
"""
    configure(world, box, triggers % world.repo)
    scenario = 'version = 1\n[scenario]\nname = "team"\n[[sessions]]\nname = "far"\nhost = "%s"\n'
    world.write({"team.toml": scenario % "nowhere"})
    assert "sessions[1].host" in world.paw("scenario", "start", "team.toml", code=1).stderr
    world.write({"team.toml": scenario % "box"})
    world.paw("scenario", "start", "team.toml")
    far = box.home / box.own_agents()["team/far"]["worktree_path"]
    wait_for(lambda: "dummy is ready" in world.paw("replay", "team/far", code=None).stdout)
    assert world.json("replay", "--list")["sessions"][0]["branches"] == ["team/far"]

    box.write({"new.txt": "new\n"}, far)
    fired = far / "fired"
    wait_for(lambda: fired.exists() and fired.read_text() == "new.txt\n")
    world.paw("trigger", "run", "helper")
    wait_for(lambda: len(box.own_agents()) == 2)


@pytest.mark.slow
def test_a_pause_and_a_moved_repository_leave_it_where_it_is(world, box):
    far = box.add("far")
    world.wait_state("far", "idle")
    world.paw("pause")
    assert "queued" in world.paw("tell", "far", "after the pause").stdout
    world.paw("start")
    assert "after the pause" in box.inputs(far)[0]

    world.repo = world.repo.rename(world.repo.with_name("moved"))
    world.paw("start")
    world.wait_state("far", "idle")
    assert world.agents()["far"]["worktree_path"] == str(far)
    box.commit({"new.txt": "new\n"}, far)
    assert world.json("land", "far")["landed"] == ["far"]


@pytest.mark.slow
def test_a_long_absence_and_an_exit_are_announced_once(world, box):
    heard = world.base / "heard"
    command = f'echo "$GIT_PAW_NOTIFY_STATUS: $GIT_PAW_NOTIFY_MESSAGE" >> {heard}'
    configure(world, box, f"[notifications]\non_stopped = true\ncommand = {json.dumps(command)}\n")
    box.add("far")
    box.add("brief")
    world.paw("tell", "brief", "--raw", "/exit")
    wait_for(lambda: heard.exists() and "exited: brief exited with status 0" in heard.read_text())
    world.paw("stop", "brief")

    box.cut()
    steps = f"""
import {attention.__name__} as attention
from paw.state.project import Project
loop = attention.Attention(Project.find())
assert 100 < loop.step() <= attention.ABSENCE_SECONDS
attention.ABSENCE_SECONDS = 0
loop.step()
attention.Attention(Project.find()).step()
"""
    world.run(sys.executable, "-c", steps)
    [_, absence] = heard.read_text().splitlines()
    assert absence.startswith("unreachable: far is on box, which is out of reach")


@pytest.mark.slow
def test_a_wave_waits_for_an_unreachable_agent(world, box):
    world.paw("start", "--supervisor", "--branches", "far", "--host", "box", "-p", "Work")
    box.cut()
    env = {"GIT_PAW_DRIVE_HEARTBEAT_MS": "3000"}
    said = world.paw("start", "--unattended", env=env, code=None)
    text = said.stdout + said.stderr
    assert "far: unreachable (box is out of reach)" in text
    assert "Nothing has advanced for 3s; box is out of reach" in text
    assert "Needs a person" not in text
