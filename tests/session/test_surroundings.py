"""Launching where the repository, the shell or tmux is not as plain as it might be."""

import os
import shutil
from pathlib import Path

import pytest

from tests.world import World, alive, wait_for


@pytest.mark.parametrize("name", ["client work/we'b $h#op é 100%;", "my.app:v2"])
def test_odd_repository_paths(tmp_path, name):
    world = World(tmp_path / "o'dd #{home}", name)
    try:
        world.configure("[logging]\nenabled = true")
        [tree] = world.start("fix/#1;$x", args=["--prompt", "go"])
        assert world.launches(tree)[0]["cwd"] == str(tree)
        world.paw("tell", "fix/#1;$x", "word", "--wait")
        assert world.inputs(tree) == ["[git-paw] word"]
        wait_for(lambda: "dummy is ready" in world.paw("replay", "fix/#1;$x").stdout)
        assert world.tmux("display", "-p", "-t", world.agents()["fix/#1;$x"]["pane_id"], "#T") == "fix/#1;$x"
        world.paw("remove", "fix/#1;$x")
        world.paw("stop")
        assert not tree.exists() and not world.tmux("ls", code=None)
    finally:
        world.close()


def test_the_users_tmux_server_and_settings_are_neither_used_nor_changed(world):
    stub = world.program("oddsh", 'case "$*" in *"\\$("* | *"2>"*) exit 1 ;; esac; sleep 3; read -r dropped; exec sh')
    conf = f"set -g base-index 1\nsetw -g pane-base-index 1\nbind g display hi\nset -g default-shell '{stub}'\n"
    world.write({".tmux.conf": conf + "set -g destroy-unattached off\nset -g remain-on-exit on\n"}, world.home)
    world.tmux("new-session", "-d", "-s", "paw-shop", "cat", "-", env={"COLOUR": "old", "GONE": "1"})

    def settings():
        return [world.tmux(*ask) for ask in (["list-keys"], ["show", "-g"], ["show", "-gw"], ["show-hooks", "-g"])]

    before = settings()
    (late := world.base / "late").mkdir()
    shutil.move(world.bin / "dummy", late)
    big = "x'$`\\\n" * 7000
    env = {"COLOUR": "new", "BIG": big, "CLAUDECODE": "1", "SHELL": str(stub), "PATH": f"{late}:{world.env['PATH']}"}
    a, b = world.start("api", "api-v2", args=["--prompt=-" + big + ";"], env=env)
    [launch] = world.launches(a)
    assert launch["args"][-1].endswith("\n-" + big + ";")
    assert (launch["env"]["COLOUR"], launch["env"]["BIG"]) == ("new", big)
    assert not {"GONE", "CLAUDECODE"} & set(launch["env"])
    assert world.json("status")["session"] == "paw-shop-2"
    world.paw("tell", "api", "first", "--wait")
    world.tmux("kill-pane", "-t", world.agents()["api"]["pane_id"])
    world.paw("tell", "api", "lost", code=1)
    world.paw("remove", "api")
    world.paw("tell", "api-v2", "second", "--wait")
    assert (world.inputs(a), world.inputs(b)) == (["[git-paw] first"], ["[git-paw] second"])
    world.paw("purge", "--force")
    assert settings() == before and world.tmux("ls", "-F", "#S") == "paw-shop"


def test_fish_as_the_login_shell_and_a_prompt_too_long_for_an_argument(world):
    world.configure("", broker=False)
    world.write({"long.md": "word " * 40_000, "short.md": "\ufeffone $(two)\r\nthree"}, world.home)
    env = {"SHELL": shutil.which("fish")}
    world.paw("add", "a", "--prompt-file", world.home / "short.md", env=env)
    world.paw("add", "b", "--prompt-file", world.home / "long.md", env=env)
    assert world.launches(world.base / "shop-a")[0]["args"] == ["--", "one $(two)\nthree"]
    assert ".git-paw/messages/task.md" in world.launches(tree := world.base / "shop-b")[0]["args"][1]
    assert (tree / ".git-paw/messages/task.md").read_text() == "word " * 40_000


def test_six_agents_from_a_tiny_terminal_whose_shell_is_slow_and_drops_input(world):
    slow = "sleep 3; read -r -t 1 dropped\n"
    world.write({".bashrc": slow, ".bash_profile": slow}, world.home)
    command = "git paw start --no-supervisor --cli dummy --branches a,b,c,d,e,f --prompt go"
    world.terminal(command, 40, 10, env={"SHELL": shutil.which("bash")})
    wait_for(lambda: world.tmux("list-clients", "-F", "#{client_width}", code=None) == "40")
    for name in "abcdef":
        world.wait_state(name, "idle")
        assert [launch["args"][-1][-3:] for launch in world.launches(world.base / f"shop-{name}")] == ["\ngo"]
    assert set(world.tmux("list-panes", "-a", "-F", "#{pane_width} #{window_panes}").split("\n")) == {"40 1"}


def test_a_bare_repository_with_sibling_worktrees_is_one_project(world):
    home = world.base / "p"
    world.git("clone", "-q", "--bare", world.repo, home / ".bare")
    (home / ".git").write_text("gitdir: ./.bare\n")
    world.git("worktree", "add", "-q", "main", cwd=home)
    world.paw("start", "--branches", "a", cwd=home / "main")
    world.paw("add", "b", cwd=home)
    status = world.json("status", cwd=home / "p-a")
    assert status["session"] == "paw-p" and len(status["worktrees"]) == 2
    world.paw("purge", "--force", cwd=home)
    assert sorted(os.listdir(home)) == [".bare", ".git", "main"]


@pytest.mark.parametrize("name", ["topic/x", "origin/topic/x"])
def test_a_remote_only_branch_is_tracked(world, name):
    world.configure("", broker=False)
    world.git("switch", "-qc", "topic/x")
    tip = world.commit({"theirs": "1"})
    world.git("switch", "-q", "main")
    world.git("clone", "-q", world.repo, clone := world.base / "clone")
    world.paw("start", "--branches", name, cwd=clone)
    assert world.git("rev-parse", "topic/x", cwd=clone) == tip
    assert world.git("rev-parse", "--abbrev-ref", "topic/x@{upstream}", cwd=clone) == "origin/topic/x"


@pytest.mark.slow
def test_a_remote_only_branch_that_was_queued_starts_with_its_commits(world):
    world.git("switch", "-qc", "topic")
    tip = world.commit({"theirs": "1"})
    world.git("switch", "-q", "main")
    world.git("clone", "-q", world.repo, world.base / "clone")
    world.repo = world.base / "clone"
    [first] = world.start("first")
    world.paw("add", "topic", "--after", "first")
    world.commit({"first": "1"}, first)
    assert world.json("land", "first", "--no-gates")["started"] == ["topic"]
    assert world.git("merge-base", "topic", tip) == tip


@pytest.mark.slow
def test_a_fork_that_was_queued_starts_with_its_sources_commits(world):
    world.paw("start", "--branches", "source,other", "--max-agents", "2")
    tip = world.commit({"work": "1"}, world.agents()["source"]["worktree_path"])
    world.paw("fork", "source", "copy")
    assert world.agents()["copy"]["state"] == "queued"
    world.paw("remove", "other")
    world.wait_state("copy", "idle")
    assert world.git("rev-parse", "copy") == tip


@pytest.mark.slow
def test_a_queued_fork_starts_with_all_the_work_of_a_source_that_was_removed(world):
    world.paw("start", "--branches", "source", "--max-agents", "1")
    source = world.agents()["source"]["worktree_path"]
    world.paw("fork", "source", "copy")
    tip = world.commit({"work": "1"}, source)
    world.write({"work": "2", "new": "1"}, Path(source))
    world.paw("remove", "source", "--force")
    world.wait_state("copy", "idle")
    copy = world.agents()["copy"]["worktree_path"]
    assert world.git("rev-parse", "copy") == tip
    assert world.git("status", "--porcelain", cwd=copy).split() == ["M", "work", "??", "new"]


def test_stopping_an_agent_ends_its_strays_and_nothing_else(world):
    world.configure("", broker=False)
    strays = (
        "(setsid sh -c 'echo $$ >detached; exec sleep 300' &);"
        "(sh -c 'trap \"\" HUP; echo $$ >deaf; exec env -i sleep 300' &)"
    )
    trees = world.start("a", "b", env={"DUMMY_START": strays})
    files = [tree / name for tree in trees for name in ("detached", "deaf")]
    wait_for(lambda: all(file.exists() and file.read_text() for file in files))
    pids = [int(file.read_text()) for file in files]
    outsider = int(world.tmux("new-session", "-dP", "-F", "#{pane_pid}", "-c", trees[0], "sleep 300"))
    world.paw("stop", "a")
    assert [alive(pid) for pid in pids] == [False, False, True, True]
    world.paw("stop")
    assert not any(map(alive, pids)) and alive(outsider)


@pytest.mark.parametrize("place", ["a window of the person's", "an agent's pane"])
def test_purge_typed_inside_the_session_finishes(world, place):
    world.configure("", broker=False)
    [tree] = world.start("a", env={"SHELL": shutil.which("bash")})
    screen = world.terminal("git paw attach; cat")
    wait_for(lambda: world.tmux("list-clients"))
    if place == "an agent's pane":
        world.paw("tell", "a", "--raw", "/exit")
        world.wait_state("a", "exited")
        wait_for(lambda: "To resume it" in world.screen("a"))
    else:
        world.tmux("new-window", "-t", "paw-shop:", "bash")
    world.tmux("send-keys", "-t", "paw-shop:", f"cd {world.repo}; git paw purge --force", "Enter")
    wait_for(lambda: world.json("status") == {"session": None})
    if place == "an agent's pane":
        wait_for(lambda: not world.tmux("ls", code=None))
    else:
        wait_for(lambda: "Purged session 'paw-shop'" in screen())
    assert not tree.exists()


def test_from_inside_tmux_the_client_goes_in_and_comes_back(world):
    world.tmux("new-session", "-d", "-s", "home", "-x", 80, "-y", 23, "-c", world.repo, ";", "split-window", "-h")
    world.terminal("tmux attach -t home")

    def client():
        return world.tmux("list-clients", "-F", "#{client_session}")

    wait_for(lambda: client() == "home")
    arrangement = world.tmux("display", "-p", "-t", "home:", "#{window_layout}")
    command = f"PATH='{world.env['PATH']}' git paw start --no-supervisor --cli dummy --branches a,b,c,d,e,f"
    world.tmux("send-keys", "-t", "home:.0", command, "Enter")
    wait_for(lambda: client() == "paw-shop", explain=lambda: world.tmux("capture-pane", "-p", "-t", "home:.0"))
    assert all(world.launches(world.base / f"shop-{name}") for name in "abcdef")
    world.paw("pause")
    assert client() == "home"
    assert world.tmux("display", "-p", "-t", "home:", "#{window_layout}") == arrangement
