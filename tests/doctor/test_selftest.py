import shutil
import subprocess

import pytest

from tests.world import PAW, wait_for


@pytest.mark.slow
def test_it_passes_after_a_killed_run_and_leaves_nothing_of_either(world, traces):
    with subprocess.Popen([*PAW, "selftest"], cwd=world.repo, env=world.env, stderr=subprocess.PIPE) as killed:
        assert killed.stderr.readline() == b"  start: ok\n"
        killed.kill()
    [old] = world.repo.glob(".git-paw/tmp/*")
    sockets = (old / "sockets").resolve()
    assert world.paw("selftest").stdout == "selftest passed\n"
    assert not sockets.exists() and not list(world.repo.glob(".git-paw/tmp/*"))
    wait_for(lambda: traces() == [world.repo / ".git-paw"])
    assert not (world.home / ".local").exists() and world.tmux("ls", code=1) == ""


def test_a_failure_names_its_step(world, traces):
    world.program("tmux", "echo tmux 2.9")
    assert "selftest failed at step 'start'" in world.paw("selftest", code=1).stderr
    assert not traces()


def test_it_is_skipped_without_tmux(world):
    (world.bin / "git").symlink_to(shutil.which("git"))
    assert world.paw("selftest", env={"PATH": str(world.bin)}).stdout == "selftest skipped: tmux not available\n"
