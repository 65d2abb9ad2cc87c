"""Commands killed at each of the points where they run git or tmux."""

import itertools
import os
import shutil

import pytest

from tests.world import wait_for

STRIDE = 1 if os.environ.get("GIT_PAW_THOROUGH") else 4


@pytest.fixture
def dying(world):
    """dying(n, *args) runs git-paw and kills it as its nth git or tmux call ends. False if it finished first."""
    world.configure("", broker=False)
    world.program("dummy", 'echo "$*" >>"$DUMMY_RECORDS/${PWD##*/}"; exec cat')
    (traps := world.base / "traps").mkdir()
    # In files, since the command that starts the tmux server is given few variables.
    calls, limit = world.base / "calls", world.base / "limit"
    for name in ("git", "tmux"):
        world.program(
            name,
            f'PATH=${{PATH#*:}}; {shutil.which(name)} "$@"; status=$?; echo >>{calls}\n'
            f'[ "$(wc -l <{calls})" -lt "$(cat {limit})" ] || [ -n "$TMUX_PANE" ] || kill -9 $PPID; exit $status',
        ).rename(traps / name)

    def run(fatal, *args):
        calls.write_text("")
        limit.write_text(str(fatal))
        env = {"PATH": f"{traps}:{world.env['PATH']}"}
        code = world.paw(*args, env=env, code=None).returncode
        assert code in (0, -9)
        return code == -9

    return run


def prompts(world, name):
    path = world.records / f"shop-{name}"
    return [line for line in path.read_text().splitlines() if line] if path.exists() else []


@pytest.mark.slow
@pytest.mark.parametrize("command", ["start", "add"])
def test_a_killed_launch_is_finished_by_the_next(world, dying, command):
    for step in itertools.count(3, STRIDE):
        names = [f"a{step}", f"b{step}"]
        both = ["start", "--branches", ",".join(names), "--prompt", "go"]
        if command == "add":
            world.paw("add", names[0], "--prompt", "go")
        killed = dying(step, *(both if command == "start" else ["add", names[1], "--prompt", "go"]))
        world.paw(*both)
        if names[1] not in world.agents():  # it was killed before it had decided anything
            world.paw("add", names[1], "--prompt", "go")
        for name in names:
            assert wait_for(lambda name=name: prompts(world, name)) == ["-- go"]
            assert world.git("status", "--porcelain", cwd=world.base / f"shop-{name}") == ""
        assert len(world.tmux("list-panes", "-a").splitlines()) == 2
        world.paw("purge", "--force")
        assert world.git("branch") == "* main" and not list(world.base.glob("shop-*"))
        if not killed:
            break
    assert step > 8


@pytest.mark.slow
def test_a_killed_purge_loses_nothing(world, dying):
    for step in itertools.count(3, STRIDE):
        [tree] = world.start(name := f"a{step}")
        world.commit({"done": name}, tree)
        world.write({"wip": name}, tree)
        killed = dying(step, "purge", "--force")
        world.paw("purge", "--force")
        assert world.json("status") == {"session": None} and not tree.exists()
        world.paw("undo", name)
        assert (tree / "wip").read_text() == (tree / "done").read_text() == name
        if not killed:
            break
    assert step > 8
