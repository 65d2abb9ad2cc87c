import shlex
import signal
import subprocess

import pytest

from tests.world import PAW, wait_for


def test_the_whole_story_needs_no_cli_identity_or_repository(world, traces):
    (world.home / ".gitconfig").unlink()
    world.config_file.write_text("not even = a config")
    story = world.paw("demo", "--background", cwd="/").stdout
    moments = ["scripted", "cart.sh (line 2)", "FAIL: total 100", "breaking together", "Landed feat/", "(0 gate runs)"]
    places = [story.index(moment) for moment in [*moments, "git paw purge"]]
    assert places == sorted(places)
    assert not traces() and not (world.home / ".local").exists()


@pytest.mark.slow
def test_a_step_that_does_not_happen_fails_it(world, traces):
    world.program("sh", 'case $1 in test.sh) exit 0 ;; esac; exec /bin/sh "$@"')
    assert "feat/discount should have failed" in world.paw("demo", "--background", code=1).stderr
    assert not traces()


def test_ctrl_c_cleans_up(world, traces):
    with subprocess.Popen([*PAW, "demo"], env=world.env, stdout=subprocess.PIPE) as demo:
        assert any(line.startswith(b"2/6") for line in demo.stdout)
        demo.send_signal(signal.SIGINT)
        assert demo.wait(30) == 2
    assert not traces()


@pytest.mark.slow
def test_watched_from_inside_a_small_tmux_and_left_early(world, traces):
    script = f'{shlex.join(PAW)} demo; echo "exit $?"; stty -a; exec cat'
    world.tmux("new-session", "-d", "-s", "mine", "-x", "80", "-y", "24", script)

    def shows(*texts):
        screen = lambda: world.tmux("capture-pane", "-p", "-t", "mine")  # noqa: E731
        wait_for(lambda: all(text in screen() for text in texts), explain=screen)

    shows("1/6", "Scripted demo agent")
    shows("2/6", "conflicts with feat/shipping", "1 conflict:")
    world.tmux("send-keys", "-t", "mine", "C-c")
    shows("it has been removed", "exit 2", " icanon")
    assert not traces() and world.tmux("ls", "-F", "#S") == "mine"
