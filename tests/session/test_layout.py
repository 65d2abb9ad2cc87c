import pytest
from hypothesis import given
from hypothesis import strategies as st

from paw.panes import grid
from tests.world import wait_for


def panes(world):
    shape = "#{window_index} #{@paw_part} #{pane_width} #{pane_height}"
    rows = (line.split() for line in world.tmux("list-panes", "-a", "-F", shape).split("\n"))
    return [(int(window), part, int(width), int(height)) for window, part, width, height in rows]


def view_at(world, width, height):
    """Attach a plain tmux client of this size, and wait for the panes to follow."""
    world.run("tmux", "-L", "terminal", "kill-server", code=None)
    wait_for(lambda: not world.tmux("list-clients"))
    world.terminal("tmux attach", width, height)
    wait_for(lambda: world.tmux("show", "-v", "@paw_tiling").endswith(f" {width}x{height - 1}"))
    return panes(world)


def test_the_grid_spills_into_windows_and_follows_the_terminal(world):
    world.program("dummy", "exec cat")
    names = [f"n-{number}" for number in range(7)]
    world.start(*names)
    order = ["dashboard", *names, "broker"]
    assert [(window, part) for window, part, *_ in panes(world)] == [(int(part == "broker"), part) for part in order]
    for size, windows in (((200, 50), 3), ((80, 24), 9), ((40, 10), 9), ((250, 70), 2)):
        seen = view_at(world, *size)
        assert [part for _, part, *_ in seen] == order
        assert len({window for window, *_ in seen}) == windows
        for _, _, width, height in seen[1:-1]:
            assert width >= min(60, size[0]) and height >= min(15, size[1] - 2)
    world.paw("remove", "n-2")
    world.paw("add", "n-9")
    assert [part for window, part, *_ in panes(world) if window == 0] == ["dashboard", *names[:2], *names[3:], "n-9"]


@pytest.mark.parametrize(("setting", "windows"), [("windows", ["a", "b"]), ("grid", ["agents"])])
def test_layout_modes_and_mouse(world, setting, windows):
    world.configure(f'mouse = false\n[layout]\nmode = "{setting}"', broker=False)
    world.start("a", "b")
    assert world.tmux("list-windows", "-F", "#W").split() == windows
    assert world.tmux("show", "-v", "mouse") == "off"


@given(st.integers(0, 25), st.booleans(), st.integers(20, 500), st.integers(5, 150))
def test_every_agent_has_a_place(agents, dashboard, width, height):
    counts = grid.windows_for(agents, dashboard, (width, height), "grid")
    assert sum(counts) == agents and all(counts[dashboard:])
