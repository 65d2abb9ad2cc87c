"""The ways back to the dashboard and on to an agent, and the panes' sizes, as a person at a terminal meets them."""

import pytest

from tests.world import wait_for

pytestmark = pytest.mark.slow


def focused(world):
    return world.tmux("display", "-p", "-t", "=paw-shop:", "#{@paw_part}#{?window_zoomed_flag, zoomed,}")


def press(world, key, leads_to):
    world.tmux("-L", "terminal", "send-keys", "C-b", key)
    wait_for(lambda: focused(world) == leads_to, explain=lambda: focused(world))


def tiled_for(world, size):
    wait_for(lambda: world.tmux("show", "-v", "-t", "=paw-shop:", "@paw_tiling").endswith(size))


def test_the_way_back_leaves_the_agents_pane_and_the_layout_follows_the_terminal(world):
    world.start("n-1", "n-2")
    world.terminal("git paw attach n-2", 160, 45)
    wait_for(lambda: world.tmux("list-clients"))
    assert focused(world) == "n-2"
    assert "@paw" not in world.tmux("list-keys")
    press(world, "z", "n-2 zoomed")
    world.paw("add", "n-3")
    assert focused(world) == "n-2 zoomed"
    press(world, "0", "dashboard")

    world.tmux("-L", "small", "new-session", "-d", "cat", ";", "resize-window", "-x", 100, "-y", 30)
    world.tmux("-L", "small", "respawn-pane", "-k", "env -u TMUX tmux attach")
    tiled_for(world, "100x29")
    world.tmux("-L", "small", "send-keys", "C-b", "d")
    tiled_for(world, "160x44")
    world.tmux("-L", "terminal", "resize-window", "-x", 100, "-y", 30)
    tiled_for(world, "100x29")
    for line in world.tmux("list-panes", "-a", "-F", "#{@paw_part} #{pane_width} #{pane_height}").split("\n"):
        part, width, height = line.split()
        assert int(width) == 100 and (part == "dashboard" or 15 <= int(height) < 30)


def test_keys_go_round_the_agents_in_need_and_purge_takes_them_out(world):
    world.tmux("new-session", "-d", "-s", "mine", "cat", ";", "bind-key", "y", "display", "mine")
    before = world.tmux("list-keys")
    world.configure('[layout]\ndashboard_key = "g"\nnext_key = "y"')
    assert "already uses 'y'" in world.paw("start", "--branches", "n-1,n-2,n-3").stderr
    world.configure('[layout]\ndashboard_key = "g"\nnext_key = "a"')
    world.paw("start")
    screen = world.terminal("git paw attach n-2", 100, 30)
    wait_for(lambda: world.tmux("list-clients"))
    world.tmux("-L", "terminal", "send-keys", "C-b", "a")
    wait_for(lambda: "No agent needs you" in screen(), explain=screen)

    for branch in ("n-3", "n-1"):
        tree = world.agents()[branch]["worktree_path"]
        world.run(".git-paw/scripts/broker.sh", "question", "Which?", cwd=tree)
        world.wait_state(branch, "waiting")
    for branch in ("n-3", "n-1", "n-3"):
        press(world, "a", branch)
    press(world, "g", "dashboard")
    assert "@paw" not in world.tmux("show-options", "-t", "=mine:")
    world.paw("purge", "--force")
    assert world.tmux("list-keys") == before
