"""A day's work with agents on a host, over one real connection."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import paw
from tests.e2e.test_build import build, copy_checkout
from tests.world import PAW, ROOT, wait_for

pytestmark = pytest.mark.ssh


def test_more_agents_and_commands_than_sshd_has_sessions_share_one_connection(world, box):
    branches = [f"far{number}" for number in range(12)]
    trees = world.start(*branches, args=["--host", "box"])
    quiet = {"cwd": world.repo, "env": world.env, "stdout": subprocess.DEVNULL}
    commands = [subprocess.Popen([*PAW, "tell", branch, "hello"], **quiet) for branch in branches]
    assert {command.wait() for command in commands} == {0}
    for tree in trees:
        assert "hello" in box.inputs(tree)[0]
    world.paw("exec", "far0", "--", "true")
    world.paw("host", "list")
    assert box.connections() == 1

    # Each of these holds a session, and ssh opens a further connection when sshd refuses one.
    piped = quiet | {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    visits = [subprocess.Popen([*PAW, "exec", "far0", "--", "sh", "-c", "echo up; cat"], **piped) for _ in range(10)]
    assert {visit.stdout.readline() for visit in visits} == {b"up\n"}
    assert {visit.communicate(b"bye")[0] for visit in visits} == {b"bye"}
    assert box.connections() == 2


def test_attach_exec_and_follow(world, box):
    far = box.add("far")
    world.wait_state("far", "idle")
    scripts = set(Path("/tmp").glob("git-paw-????????"))
    assert world.paw("exec", "far", "--", "sh", "-c", "pwd; test -t 0 || exit 7", code=7).stdout == f"{far}\n"

    options = {"cwd": world.repo, "env": world.env, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*PAW, "logs", "-f", "far"], **options) as follower:
        assert any("dummy is ready" in line for line in follower.stdout)
        world.paw("tell", "far", "hello")
        assert any("hello" in line for line in follower.stdout)
        follower.terminate()
    wait_for(lambda: not box.processes("--follow"))

    with subprocess.Popen([*PAW, "exec", "far", "--", "sleep", "600"], **options) as sleeper:
        wait_for(lambda: ["sleep", "600"] in box.command_lines("600"))
        sleeper.terminate()
    wait_for(lambda: not box.processes("600"))

    asking = "git paw exec far -- sh -c 'stty size; read word; test $word = it'"
    world.write({"visit.sh": f"{asking} && git paw attach far"}, world.base)
    screen = world.terminal(f"sh {world.base}/visit.sh", 120, 40)
    wait_for(lambda: "40 120" in screen(), explain=screen)
    world.tmux("-L", "terminal", "send-keys", "it", "Enter")
    wait_for(lambda: "dummy is ready" in screen(), explain=screen)
    world.tmux("-L", "terminal", "send-keys", "by hand")
    wait_for(lambda: "by hand" in world.paw("logs", "far").stdout, explain=screen)
    world.tmux("-L", "terminal", "send-keys", "C-b", "d")
    assert not [path for path in set(Path("/tmp").glob("git-paw-????????")) - scripts if path.is_file()]
    assert box.connections() == 1


def test_a_silent_partition_ends_and_a_reboot_is_recovered(world, ssh):
    world.env["GIT_PAW_SILENCE_SECONDS"] = "4"
    box = ssh.server()
    world.paw("host", "add", "box")
    far = box.add("far")
    world.wait_state("far", "idle")
    box.cut()
    world.wait_state("far", "unreachable")
    assert "out of reach" in world.paw("tell", "far", "during").stdout
    box.write({"new.txt": "new\n"}, far)
    box.git("add", ".", cwd=far)
    box.git("commit", "-m", "Add a file", cwd=far)
    wait_for(lambda: not ssh.masters())

    box.mend()
    world.wait_state("far", "idle", 60)
    wait_for(lambda: world.git("show", "far:new.txt", code=None) == "new")
    world.paw("tell", "far", "after", "--wait")
    assert " ".join(box.inputs(far, 2)).replace("[git-paw]", "").split() == ["during", "after"]
    assert len(box.launches(far)) == 1

    box.reboot()
    world.wait_state("far", "stopped", 60)
    world.paw("start")
    box.launches(far, 2)


@pytest.mark.parametrize("version", ["99.0.0", paw.__version__])
def test_a_newer_build_on_the_hub_takes_over_under_running_agents(world, box, version):
    far = box.add("far")
    world.wait_state("far", "idle")
    [old] = box.home.glob(".cache/git-paw/*/launch")
    checkout = world.base / "newer"
    copy_checkout(checkout)
    (checkout / ".cache").mkdir()
    (checkout / ".cache/wheels").symlink_to(ROOT / ".cache/wheels")
    (checkout / "paw/__init__.py").write_text(f'"""Newer."""\n__version__ = "{version}"\n')
    newer = build(world.base / "git-paw-newer", root=checkout)

    assert "dummy is ready" in world.run(newer, "logs", "far").stdout
    [new] = set(box.home.glob(".cache/git-paw/*/launch")) - {old}

    def builds_of(command):
        return [Path(words[-2]).parent for words in box.command_lines(command)]

    wait_for(lambda: builds_of("__host") == [new.parent])
    if version != paw.__version__:  # as on the hub, a broker is replaced for a new version
        wait_for(lambda: builds_of("__broker") == [new.parent])
    world.run(newer, "tell", "far", "hello", "--wait")
    assert len(box.inputs(far)) == len(box.launches(far)) == 1
    assert box.connections() == 1


def test_a_hub_that_runs_from_a_checkout_downloads_what_its_host_needs(world, ssh):
    box = ssh.server()
    pip_settings = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
    checkout = [sys.executable, "-P", "-m", "paw"]
    world.run(*checkout, "host", "add", "box", env=pip_settings)
    [agent] = json.loads(world.run(*checkout, "add", "far", "--host", "box", "--json").stdout)["agents"]
    box.launches(agent["worktree_path"])
    assert "dummy is ready" in wait_for(lambda: world.run(*checkout, "logs", "far").stdout.strip())
    assert f"{box.home}/.cache/git-paw/" in box.processes("__broker")[0].cmdline()[-2]
